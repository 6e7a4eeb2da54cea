"""Commands for working on a task yourself."""

from typing import Annotated

import typer

from orchestrator.cli.common import Json, TaskId, here, report
from orchestrator.cli.output import print_json, say
from orchestrator.domain.errors import Refused

app = typer.Typer()
_PANEL = "Decide"


@app.command(rich_help_panel=_PANEL)
def take(task_id: TaskId, as_json: Json = False) -> None:
    """Stop a task's agents, and get a checkout of their work. It prints the folder."""
    from orchestrator.actions import takeover
    from orchestrator.domain.text import listing, one_line
    from orchestrator.supervisor.foreground import ForegroundRun
    from orchestrator.views.documents import task_view

    project = here()
    takeover.take(project, task_id)
    task = ForegroundRun(project, task_id, lambda entry: None, paid=False).attend()
    if task.phase != "taken":
        why = task.escalation.summary if task.escalation else f"It is {task.status} now."
        raise Refused("not_taken", f"Task {task.id} was not handed over. {why}")
    folder, work = takeover.check_out(project, task), task.current_takeover.work
    assert work is not None
    if as_json:
        print_json(task_view(task) | {"checkout": str(folder), **work.model_dump(include={"conflicts", "left_out"})})
        return
    say(f"Task {task.id} is yours, and its agents are stopped. Its work so far is on {task.branch}, in:", error=True)
    say(str(folder))
    for what, paths in (("Conflicts are marked in", work.conflicts), ("Left out of it", work.left_out)):
        if paths:
            say(f"{what}: {listing(map(one_line, paths), 20)}.", error=True)
    say(f"Commit there. `agent-flow handback {task.id}` sends your commits through the gates and review.", error=True)


@app.command(rich_help_panel=_PANEL)
def handback(
    task_id: TaskId,
    message: Annotated[str, typer.Option("--message", "-m", help="For the agents. It binds every later round.")] = "",
    to_agent: Annotated[bool, typer.Option("--continue", help="Have the implementer carry on from there.")] = False,
    as_json: Json = False,
) -> None:
    """Send your commits on a task that you took through the gates and review."""
    from orchestrator.actions import takeover

    report(takeover.handback(here(), task_id, message, to_agent=to_agent), as_json)
