"""The table of commands, and the one place where errors become messages and exit codes."""

from collections.abc import Callable, Collection, Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from orchestrator.cli.options import Url
from orchestrator.cli.output import configure_logging, print_json, say
from orchestrator.domain.errors import FlowError, SetupError, explained

_PANELS = {
    "Set up": ["init", "doctor", "demo"],
    "Run": ["run", "add", "schedule", "resume"],
    "Look": ["status", "stats", "show", "diff", "tests", "logs", "audit"],
    "Decide": [
        "inbox", "approve", "rework", "resolve", "dismiss", "hold", "cancel", "edit", "attach", "add-tests", "take",
        "handback",
        "rules",
    ],
    "Review": ["review", "apply-review", "eval"],
    "Serve": ["serve", "repos", "worker", "pause", "unpause", "gc", "store", "console", "notify", "operator", "mcp"],
    "Replies": ["schema", "validate"],
}  # fmt: skip
"""Every command, in the order and under the headings of `--help`.

Each is in the file of its name in `commands/`: a function of that name, or `app` for a group of commands.
"""


class _Command(TyperCommand):
    def format_help(self, context: Any, formatter: Any) -> None:
        _prepare_help(self, context)
        super().format_help(context, formatter)


class _Group(TyperGroup):
    def format_help(self, context: Any, formatter: Any) -> None:
        _prepare_help(self, context)
        super().format_help(context, formatter)


def _prepare_help(command: TyperCommand | TyperGroup, context: typer.Context) -> None:
    from orchestrator.cli.help import prepare

    prepare(command, context)


def build(only: Collection[str] = ()) -> typer.Typer:
    """With all the commands, or with `only` these, which is quicker."""
    app = typer.Typer(
        cls=_Group,
        help="Turns tasks into reviewed, approved, merged changes.",
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_options)
    for panel, names in _PANELS.items():
        for name in (name.replace("-", "_") for name in names if name in only or not only):
            module = import_module(f"orchestrator.cli.commands.{name}")
            if hasattr(module, "app"):
                for command in module.app.registered_commands:
                    command.cls = _Command
                app.add_typer(module.app, cls=_Group, rich_help_panel=panel)
            else:
                # Typer lists an app's own commands before its groups. In an unnamed group, a command keeps its place.
                unnamed = typer.Typer()
                unnamed.command(cls=_Command, rich_help_panel=panel)(getattr(module, name))
                app.add_typer(unnamed)
    return app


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
    configure_logging("debug" if verbose else "warning", lazily=context.invoked_subcommand == "status")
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


def run(args: Sequence[str]) -> int:
    """Run a command line in this process, and return its exit code."""
    app = build([name for name in args[:1] if any(name in names for names in _PANELS.values())])
    return exit_code_of(lambda: app(args, prog_name="agent-flow", standalone_mode=False), args)


def exit_code_of(command: Callable[[], int | None], args: Sequence[str]) -> int:
    """Run the command, and report any error in the form that its arguments ask for."""
    try:
        return command() or 0
    except FlowError as error:
        failure = explained(error)
    except typer.Abort:
        return 130
    except typer.TyperException as error:
        failure = SetupError("usage", f"{error.format_message()} See `agent-flow --help`.")
    except BrokenPipeError:
        raise
    except OSError as error:
        failure = explained(error)
    if "--json" in args:
        print_json({"error": {"code": failure.code, "message": failure.message}})
    else:
        say(failure.message if failure.exit_code == 130 else f"error: {failure.message}", error=True)
    return failure.exit_code
