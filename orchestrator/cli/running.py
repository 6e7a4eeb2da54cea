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
_EXIT_CODES = {"escalated": 3, "cancelled": 1}


@app.command(rich_help_panel=_PANEL)
def run(text: Text = None, file: File = None, labels: Labels = None, as_json: Json = False) -> None:
    """Add a task and drive it until it needs you."""
    from orchestrator.actions import doctor, tasks

    brief, project = _task_text(text, file), here()
    doctor.require_ready(project)
    task = tasks.add(project, brief, labels or ())
    if not as_json:
        say(f"Task {task.id}: {task.brief.title}")
    _drive_and_report(project, task.id, as_json)


@app.command(rich_help_panel=_PANEL)
def add(text: Text = None, file: File = None, labels: Labels = None, as_json: Json = False) -> None:
    """Queue a task without running it."""
    from orchestrator.actions import tasks

    report(tasks.add(here(), _task_text(text, file), labels or ()), as_json)


@app.command(rich_help_panel=_PANEL)
def resume(task_id: TaskId, as_json: Json = False) -> None:
    """Drive a task on from where it stands."""
    from orchestrator.actions import doctor

    project = here()
    if project.store.task(task_id).phase in ("queued", "implementing", "checking", "reviewing"):
        doctor.require_ready(project)
    _drive_and_report(project, task_id, as_json)


def _drive_and_report(project: Project, task_id: int, as_json: bool) -> None:
    task = drive(project, task_id, as_json)
    if not as_json:
        say()
    report(task, as_json)
    raise typer.Exit(_EXIT_CODES.get(task.status, 0))


def _task_text(text: str | None, file: Path | None) -> str:
    from orchestrator.config.files import read_text
    from orchestrator.domain.briefs import MAX_TEXT_BYTES

    if file is None and text is not None:
        return text
    if file is None or text is not None:
        raise SetupError("usage", "Give the task either as text or with --file.")
    return read_text(file, MAX_TEXT_BYTES, "unreadable_task")
