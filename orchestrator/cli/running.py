"""Commands that create tasks and drive them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.common import Json, TaskId, Url, drive, here, reach, report
from orchestrator.cli.output import say
from orchestrator.domain.errors import SetupError

if TYPE_CHECKING:
    from orchestrator.domain.tasks import Task
    from orchestrator.project.project import Project

app = typer.Typer()
_PANEL = "Run"
Text = Annotated[str | None, typer.Argument(metavar="TASK", help="What should change.", show_default=False)]
File = Annotated[Path | None, typer.Option("--file", "-f", help="Read the task from a file, or from stdin with -.")]
Issue = Annotated[int | None, typer.Option(metavar="N", min=1, help="Take this issue from the forge.")]
Labels = Annotated[list[str] | None, typer.Option("--label", help="A label. `security` brings in more reviewers.")]
Priority = Annotated[int, typer.Option(help="Higher starts sooner.")]
After = Annotated[list[int] | None, typer.Option(metavar="ID", help="Start only when this task is done.")]
FixesBase = Annotated[bool, typer.Option("--fixes-base", help="Its job is to mend a gate that fails on the base.")]
_EXIT_CODES = {"escalated": 3, "cancelled": 1}


@app.command(rich_help_panel=_PANEL)
def run(
    text: Text = None,
    file: File = None,
    issue: Issue = None,
    labels: Labels = None,
    priority: Priority = 0,
    fixes_base: FixesBase = False,
    as_json: Json = False,
) -> None:
    """Add a task and drive it until it needs you. Beside a daemon, hand it over and follow it."""
    wanted, project = _wanted(text, file, issue), here()
    _get_ready(project)
    task = _queue(project, wanted, _labels(labels, fixes_base), priority, ())
    if not as_json:
        say(f"Task {task.id}: {task.spec.title}")
    _drive_and_report(project, task.id, as_json)


@app.command(rich_help_panel=_PANEL)
def add(
    text: Text = None,
    file: File = None,
    issue: Issue = None,
    labels: Labels = None,
    priority: Priority = 0,
    after: After = None,
    fixes_base: FixesBase = False,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """Queue a task."""
    wanted, labels = _wanted(text, file, issue), _labels(labels, fixes_base)
    if isinstance(wanted, str):
        report(reach(remote).add(wanted, labels, priority, after or ()), as_json)
    elif remote is None:
        report(_queue(here(), wanted, labels, priority, after or ()), as_json)
    else:
        raise SetupError("usage", "--issue is not available with --remote. Label the issue, and the daemon takes it.")


@app.command(rich_help_panel=_PANEL)
def schedule(
    task_id: TaskId,
    priority: Annotated[int | None, typer.Option(help="Higher starts sooner.")] = None,
    after: After = None,
    now: Annotated[bool, typer.Option("--now", help="Wait for no other task.")] = False,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """Change a task's priority, or what it comes after."""
    from orchestrator.actions import queue

    if (now and after) or not (now or after or priority is not None):
        raise SetupError("usage", "Give --priority, or one of --after and --now.")
    report(reach(remote).act(queue.schedule, task_id, priority, () if now else after or None), as_json)


@app.command(rich_help_panel=_PANEL)
def resume(task_id: TaskId, as_json: Json = False) -> None:
    """Drive a task on from where it stands."""
    project = here()
    task = project.store.task(task_id)
    if task.phase in ("queued", "ci") or task.red_base or any(step.is_paid for step in task.pending):
        _get_ready(project)
    _drive_and_report(project, task_id, as_json)


def _get_ready(project: Project) -> None:
    """A daemon has made its own checks, with its own keys."""
    from orchestrator.actions import doctor

    if project.daemon.find() is None:
        doctor.require_ready(project)
        project.provider_pauses.retry_logins()


def _drive_and_report(project: Project, task_id: int, as_json: bool) -> None:
    from orchestrator.cli.render.task import print_pauses

    task = drive(project, task_id, as_json)
    if not as_json:
        say()
    report(task, as_json)
    if task.waiting_for == "provider" and not as_json:
        print_pauses(project.store.pauses.all().values())
    raise typer.Exit(3 if task.delay or task.phase in ("ci", "taken") else _EXIT_CODES.get(task.status, 0))


def _labels(given: list[str] | None, fixes_base: bool) -> list[str]:
    from orchestrator.domain.tasks import FIXES_BASE

    return [*(given or ()), *[FIXES_BASE] * fixes_base]


def _queue(project: Project, wanted: str | int, labels: Sequence[str], priority: int, after: Sequence[int]) -> Task:
    from orchestrator.actions import queue
    from orchestrator.forge_sync import issues

    if isinstance(wanted, int):
        return issues.add_issue(project, wanted, labels, priority=priority, after=after)
    return queue.add(project, wanted, labels, priority=priority, after=after)


def _wanted(text: str | None, file: Path | None, issue: int | None) -> str | int:
    """The task's text, or its issue's number."""
    from orchestrator.config.files import read_text
    from orchestrator.domain.task_text import MAX_TEXT_BYTES

    given = [way for way in (text, file, issue) if way is not None]
    if len(given) != 1:
        raise SetupError("usage", "Give the task either as text, with --file or with --issue.")
    return read_text(given[0], MAX_TEXT_BYTES, "unreadable_task") if isinstance(given[0], Path) else given[0]
