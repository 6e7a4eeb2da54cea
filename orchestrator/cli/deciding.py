"""The human gate: commands that decide something about a task."""

from typing import Annotated

import typer

from orchestrator.cli import completion
from orchestrator.cli.commands.rules import described
from orchestrator.cli.common import Json, TaskId, Url, await_end, reach, report
from orchestrator.cli.output import print_json, say
from orchestrator.domain.errors import SetupError

app = typer.Typer()
_PANEL = "Decide"
Message = Annotated[str, typer.Option("--message", "-m", help="For the agents. It binds every later round.")]
Head = Annotated[str | None, typer.Option(metavar="SHA", help="Refuse unless the task is at this commit.")]


@app.command(rich_help_panel=_PANEL)
def inbox(remote: Url = None, as_json: Json = False) -> None:
    """Walk through the tasks that wait for you, oldest first."""
    from orchestrator.actions.status import waiting_view
    from orchestrator.cli.interactive.inbox import walk

    if as_json:
        waiting = reach(remote).waiting()
        print_json({"tasks": list(map(waiting_view, waiting)), "total": len(waiting)})
    else:
        walk(reach(remote))


@app.command(rich_help_panel=_PANEL)
def approve(
    task_ids: Annotated[
        list[int], typer.Argument(metavar="ID...", help="One task, or several.", autocompletion=completion.tasks)
    ],
    heads: Annotated[
        list[str] | None,
        typer.Option("--head", metavar="SHA", help="Refuse unless the task is at this commit. One for each task."),
    ] = None,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """Approve each task's commit and merge it."""
    from orchestrator.cli.commands.approve import approve_all

    if heads and len(heads) != len(task_ids):
        raise SetupError("usage", "Give --head once for each task, in the same order, or not at all.")
    approve_all(reach(remote), task_ids, heads, as_json)


@app.command(rich_help_panel=_PANEL)
def rework(task_id: TaskId, message: Message, remote: Url = None, as_json: Json = False) -> None:
    """Send a task back, with fresh rounds."""
    from orchestrator.actions import tasks

    report(reach(remote).act(tasks.rework, task_id, message), as_json)


@app.command(rich_help_panel=_PANEL)
def resolve(
    task_id: TaskId,
    option: Annotated[
        str, typer.Argument(help="retry, accept or cancel.", show_default=False, autocompletion=completion.options)
    ],
    message: Message = "",
    head: Head = None,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """Answer an escalation."""
    from orchestrator.actions import tasks

    controls = reach(remote)
    task = controls.act(tasks.resolve, task_id, option, message, head)
    report(await_end(controls, task_id, as_json) if task.is_closed else task, as_json)


@app.command(rich_help_panel=_PANEL)
def dismiss(
    task_id: TaskId,
    finding: Annotated[
        str, typer.Argument(help="Its id, such as F1.", show_default=False, autocompletion=completion.findings)
    ],
    message: Message,
    always: Annotated[bool, typer.Option("--always", help="Make it a standing rule, for every change.")] = False,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """Overrule a finding for good."""
    from orchestrator.actions import tasks
    from orchestrator.views.documents import task_view

    controls = reach(remote)
    task = controls.act(tasks.dismiss, task_id, finding, message, always)
    if not always:
        report(task, as_json)
        return
    made_from = (task.id, tasks.finding_id(finding))
    rule = next((rule for rule in controls.rules() if (rule["task"], rule["finding"]) == made_from), None)
    if as_json:
        print_json(task_view(task) | {"rule": rule})
        return
    if rule:
        say(f"A standing rule, until `agent-flow rules remove {rule['id']}`:\n{described(rule)}\n")
    report(task, as_json)


@app.command(rich_help_panel=_PANEL)
def hold(task_id: TaskId, remote: Url = None, as_json: Json = False) -> None:
    """Keep a task from merging by itself. It will wait for your approval."""
    from orchestrator.actions import tasks

    report(reach(remote).act(tasks.hold, task_id), as_json)


@app.command(rich_help_panel=_PANEL)
def cancel(task_id: TaskId, remote: Url = None, as_json: Json = False) -> None:
    """Stop a task's agents and close it. Its work stays in git."""
    from orchestrator.actions import tasks

    controls = reach(remote)
    for part in controls.act(tasks.cancel, task_id).parts:
        controls.finish(part, as_json)
    report(await_end(controls, task_id, as_json), as_json)
