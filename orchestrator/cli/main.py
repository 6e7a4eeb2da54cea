"""The `agent-flow` command, and the one place where errors become messages and exit codes."""

import errno
import os
import sys
from collections.abc import Callable
from typing import Annotated, Any, NoReturn

import typer

from orchestrator.cli.commands import (
    add,
    apply_review,
    approve,
    audit,
    cancel,
    console,
    demo,
    diff,
    dismiss,
    doctor,
    edit,
    eval,
    gc,
    handback,
    hold,
    inbox,
    init,
    logs,
    notify,
    operator,
    pause,
    resolve,
    resume,
    review,
    rework,
    rules,
    run,
    schedule,
    schema,
    serve,
    show,
    stats,
    status,
    store,
    take,
    tests,
    unpause,
    validate,
    worker,
)
from orchestrator.cli.gc_tuning import freeze_loaded_modules
from orchestrator.cli.locales import adapt_to_locale
from orchestrator.cli.options import Url
from orchestrator.cli.output import configure_logging, print_json, say
from orchestrator.domain.errors import FlowError, SetupError, disk_full

_PANELS: dict[str, list[Callable[..., None] | typer.Typer]] = {
    "Set up": [init.init, doctor.doctor, demo.demo],
    "Run": [run.run, add.add, schedule.schedule, resume.resume],
    "Look": [status.status, stats.stats, show.show, diff.diff, tests.tests, logs.logs, audit.app],
    "Decide": [
        inbox.inbox,
        approve.approve,
        rework.rework,
        resolve.resolve,
        dismiss.dismiss,
        hold.hold,
        cancel.cancel,
        edit.edit,
        tests.add_tests,
        take.take,
        handback.handback,
        rules.app,
    ],
    "Review": [review.review, apply_review.apply_review, eval.eval],
    "Serve": [
        serve.serve,
        worker.worker,
        pause.pause,
        unpause.unpause,
        gc.gc,
        store.app,
        console.console,
        notify.notify,
        operator.app,
    ],
    "Replies": [schema.schema, validate.validate],
}
"""Every command and group of commands, in the order and under the headings of `--help`."""

app = typer.Typer(
    help="Turns tasks into reviewed, approved, merged changes.",
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _register_commands() -> None:
    for panel, commands in _PANELS.items():
        for command in commands:
            if isinstance(command, typer.Typer):
                app.add_typer(command, rich_help_panel=panel)
            else:
                # Typer lists an app's own commands before its groups. In an unnamed group, a command keeps its place.
                unnamed = typer.Typer()
                unnamed.command(rich_help_panel=panel)(command)
                app.add_typer(unnamed)


_register_commands()


@app.callback(invoke_without_command=True)
def _options(
    context: typer.Context,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Log each step and event to stderr.")] = False,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    remote: Url = None,
) -> None:
    if show_version or context.invoked_subcommand is None:
        from importlib.metadata import version

        say(f"agent-flow {version('agent-flow')}" if show_version else context.get_help())
        raise typer.Exit
    configure_logging("debug" if verbose else "warning")
    if remote is not None:
        name = context.invoked_subcommand
        context.default_map = {name: _remote_defaults(getattr(context.command, "commands", {})[name], name, remote)}


def _remote_defaults(command: Any, name: str, remote: str) -> dict[str, object]:
    """Defaults that pass a leading `--remote` on to the command, or to each command of a group."""
    if subcommands := getattr(command, "commands", None):
        return {"remote": remote, **{key: _remote_defaults(each, name, remote) for key, each in subcommands.items()}}
    if not any(parameter.name == "remote" for parameter in command.params):
        raise SetupError("usage", f"`{name}` is not available with --remote. Run it on the daemon's machine.")
    return {"remote": remote}


def main() -> NoReturn:
    adapt_to_locale()
    freeze_loaded_modules()
    try:
        code = app(prog_name="agent-flow", standalone_mode=False)
        sys.stdout.flush()
    except FlowError as error:
        _fail(error)
    except typer.TyperException as error:
        _fail(SetupError("usage", f"{error.format_message()} See `agent-flow --help`."))
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Discard the rest, or Python's last flush would fail as well.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 141
    except OSError as error:
        full = error.errno == errno.ENOSPC
        _fail(SetupError("disk_full", disk_full(error.filename)) if full else SetupError("system", str(error)))
    except (KeyboardInterrupt, typer.Abort):
        code = 130
    sys.exit(code or 0)


def _fail(error: FlowError) -> NoReturn:
    if "--json" in sys.argv[1:]:
        print_json({"error": {"code": error.code, "message": error.message}})
    else:
        say(error.message if error.exit_code == 130 else f"error: {error.message}", error=True)
    sys.exit(error.exit_code)
