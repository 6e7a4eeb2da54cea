"""Commands for the first five minutes."""

import tempfile
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.common import Json, drive, here
from orchestrator.cli.output import print_json, say
from orchestrator.domain.errors import Refused

app = typer.Typer()
_PANEL = "Set up"


@app.command(rich_help_panel=_PANEL)
def init(
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    as_json: Json = False,
) -> None:
    """Write agent-flow.toml from what is detected."""
    from orchestrator.actions.init import initialize

    found = initialize(here(), force=force)
    if as_json:
        print_json(asdict(found))
        return
    say(f"Wrote {found.path}")
    say(f"  base         {found.base}")
    say(f"  implementer  {found.implementer or 'none found; install claude, codex, gemini or pi'}")
    say(f"  reviewer     {found.reviewer or 'none found'}")
    say(f"  setup        {found.setup or 'none'}")
    say(f"  tests        {found.test or 'none found; add a gate'}")
    if lacking := [name for name in found.without_credential if name in (found.implementer, found.reviewer)]:
        say(f"No key or login was found for {' or '.join(lacking)}. Set one, and `init --force` chooses again.")
    say("Next: agent-flow doctor")


@app.command(rich_help_panel=_PANEL)
def doctor(
    quick: Annotated[bool, typer.Option("--quick", help="Do not run the setup and the gates.")] = False,
    as_json: Json = False,
) -> None:
    """Check the config, the sandbox and the harnesses, and try the gates on the base. It calls no model."""
    from orchestrator.actions.doctor import examine

    checks = []
    for check in examine(here(), quick=quick):
        checks.append(check)
        if not as_json:
            say(f"{check.status:8} {check.name}: " + check.detail.replace("\n", "\n" + " " * 9))
    ok = all(check.status != "failed" for check in checks)
    if as_json:
        print_json({"ok": ok, "checks": [asdict(check) for check in checks]})
    raise typer.Exit(int(not ok))


@app.command(rich_help_panel=_PANEL)
def demo(
    keep: Annotated[Path | None, typer.Option(metavar="DIR", help="Work in this new folder, and leave it.")] = None,
    console: Annotated[bool, typer.Option("--console", help="Leave a filled console running, until Ctrl-C.")] = False,
    as_json: Json = False,
) -> None:
    """Watch a whole run, with scripted agents and no account."""
    from orchestrator.actions import queue, tasks
    from orchestrator.cli.render.task import print_summary
    from orchestrator.demo.repository import TASK, staged
    from orchestrator.views.documents import task_view

    def tell(text: str) -> None:
        say(text, error=as_json)

    with ExitStack() as stack:
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="agent-flow-demo-")))
        if console:
            from orchestrator.cli.commands.demo import tour

            tour(folder, as_json)
            return
        project, sandboxed = stack.enter_context(staged(folder))
        tell("The agents' answers in this demo are scripted: no model is called and nothing is paid for.")
        tell("The repository, its bug, the tests, the checks on each reply and the merge are real.")
        tell(
            "Every step runs in a bubblewrap sandbox."
            if sandboxed
            else "There is no working bubblewrap here, so the demo runs without a sandbox."
        )
        task = queue.add(project, TASK)
        tell(f'\n$ agent-flow run "{task.spec.title}"')
        task = drive(project, task.id, as_json)
        if task.phase != "approval":
            raise Refused("demo_failed", task.escalation.summary if task.escalation else f"The task is {task.status}.")
        tell(f"\n$ agent-flow diff {task.id}\n{tasks.diff(project, task).decode()}\n$ agent-flow approve {task.id}")
        tasks.approve(project, task.id)
        task = drive(project, task.id, as_json, paid=False)
        if as_json:
            print_json(task_view(task) | {"scripted": True, "sandboxed": sandboxed})
        else:
            print_summary(task)
            tell(f"\n$ git log -1\n{project.repository.git('log', '-1', '--no-color', '--no-show-signature')}")
            tell("\nNext, in a repository of yours: agent-flow init && agent-flow doctor")
        raise typer.Exit(int(task.phase != "done"))
