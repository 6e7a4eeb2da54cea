"""Commands that create tasks and drive them."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.common import Json, TaskId, drive, here, report
from orchestrator.cli.output import say
from orchestrator.domain.errors import SetupError

if TYPE_CHECKING:
    from orchestrator.actions.project import Project

app = typer.Typer()
_PANEL = "Run"
Text = Annotated[str | None, typer.Argument(metavar="TASK", help="What should change.", show_default=False)]
File = Annotated[Path | None, typer.Option("--file", "-f", help="Read the task from a file, or from stdin with -.")]
Labels = Annotated[list[str] | None, typer.Option("--label", help="A label. `security` brings in more reviewers.")]
Priority = Annotated[int, typer.Option(help="Higher starts sooner.")]
After = Annotated[list[int] | None, typer.Option(metavar="ID", help="Start only when this task is done.")]
_EXIT_CODES = {"escalated": 3, "cancelled": 1}


@app.command(rich_help_panel=_PANEL)
def run(
    text: Text = None, file: File = None, labels: Labels = None, priority: Priority = 0, as_json: Json = False
) -> None:
    """Add a task and drive it until it needs you. Beside a daemon, hand it over and follow it."""
    from orchestrator.actions import queueing

    brief, project = _task_text(text, file), here()
    _get_ready(project)
    task = queueing.add(project, brief, labels or (), priority=priority)
    if not as_json:
        say(f"Task {task.id}: {task.brief.title}")
    _drive_and_report(project, task.id, as_json)


@app.command(rich_help_panel=_PANEL)
def add(
    text: Text = None,
    file: File = None,
    labels: Labels = None,
    priority: Priority = 0,
    after: After = None,
    as_json: Json = False,
) -> None:
    """Queue a task."""
    from orchestrator.actions import queueing

    report(queueing.add(here(), _task_text(text, file), labels or (), priority=priority, after=after or ()), as_json)


@app.command(rich_help_panel=_PANEL)
def schedule(
    task_id: TaskId,
    priority: Annotated[int | None, typer.Option(help="Higher starts sooner.")] = None,
    after: After = None,
    now: Annotated[bool, typer.Option("--now", help="Wait for no other task.")] = False,
    as_json: Json = False,
) -> None:
    """Change a task's priority, or what it comes after."""
    from orchestrator.actions import queueing

    if (now and after) or not (now or after or priority is not None):
        raise SetupError("usage", "Give --priority, or one of --after and --now.")
    report(queueing.schedule(here(), task_id, priority, () if now else after or None), as_json)


@app.command(rich_help_panel=_PANEL)
def resume(task_id: TaskId, as_json: Json = False) -> None:
    """Drive a task on from where it stands."""
    project = here()
    if project.store.task(task_id).phase in ("queued", "implementing", "checking", "reviewing"):
        _get_ready(project)
    _drive_and_report(project, task_id, as_json)


def _get_ready(project: Project) -> None:
    """A daemon has made its own checks, with its own keys."""
    from orchestrator.actions import doctor, pausing

    if project.daemon.find() is None:
        doctor.require_ready(project)
        pausing.retry_logins(project)


def _drive_and_report(project: Project, task_id: int, as_json: bool) -> None:
    from orchestrator.cli.rendering import print_pauses

    task = drive(project, task_id, as_json)
    if not as_json:
        say()
    report(task, as_json)
    if task.waiting_for == "provider" and not as_json:
        print_pauses(project.store.pauses.all().values())
    raise typer.Exit(3 if task.delay else _EXIT_CODES.get(task.status, 0))


def _task_text(text: str | None, file: Path | None) -> str:
    from orchestrator.config.files import read_text
    from orchestrator.domain.briefs import MAX_TEXT_BYTES

    if file is None and text is not None:
        return text
    if file is None or text is not None:
        raise SetupError("usage", "Give the task either as text or with --file.")
    return read_text(file, MAX_TEXT_BYTES, "unreadable_task")
