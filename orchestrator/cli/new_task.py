"""What `add` and `run` share: the options that describe a new task, and how it is queued."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.domain.errors import SetupError

if TYPE_CHECKING:
    from orchestrator.domain.attachments import NewFile
    from orchestrator.domain.tasks import Task
    from orchestrator.project.project import Project

Text = Annotated[str | None, typer.Argument(metavar="TASK", help="What should change.", show_default=False)]
File = Annotated[Path | None, typer.Option("--file", "-f", help="Read the task from a file, or from stdin with -.")]
Issue = Annotated[int | None, typer.Option(metavar="N", min=1, help="Take this issue from the forge.")]
Labels = Annotated[list[str] | None, typer.Option("--label", help="A label. `security` brings in more reviewers.")]
Priority = Annotated[int, typer.Option(help="Higher starts sooner.")]
After = Annotated[list[int] | None, typer.Option(metavar="ID", help="Start only when this task is done.")]
Base = Annotated[str | None, typer.Option(metavar="BRANCH", help="Change this branch, and not the usual base.")]
Attach = Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Give the agents this file, such as a log.")]
FixesBase = Annotated[bool, typer.Option("--fixes-base", help="Its job is to mend a gate that fails on the base.")]


def text_or_issue(text: str | None, file: Path | None, issue: int | None) -> str | int:
    """The task's text, or its issue's number."""
    from orchestrator.config.files import read_task_file

    given = [way for way in (text, file, issue) if way is not None]
    if len(given) != 1:
        raise SetupError("usage", "Give the task either as text, with --file or with --issue.")
    return read_task_file(given[0]) if isinstance(given[0], Path) else given[0]


def attached_files(named: list[Path] | None, task_file: Path | None, wanted: str | int) -> list[NewFile]:
    """Those of --attach, and the images that a task file refers to."""
    from orchestrator.config.attached_files import images_beside, read_files

    images = images_beside(task_file, str(wanted)) if task_file and str(task_file) != "-" else {}
    return read_files([*((path, ()) for path in named or ()), *images.items()])


def all_labels(given: list[str] | None, fixes_base: bool) -> list[str]:
    from orchestrator.domain.tasks import FIXES_BASE

    return [*(given or ()), *[FIXES_BASE] * fixes_base]


def queue_here(
    project: Project,
    wanted: str | int,
    labels: Sequence[str],
    priority: int,
    after: Sequence[int],
    base: str | None,
    files: Sequence[NewFile],
) -> Task:
    """Add a task to the repository here, from its text or from the number of an issue."""
    from orchestrator.actions import queue
    from orchestrator.forge_sync import issues

    if isinstance(wanted, int):
        return issues.add_issue(project, wanted, labels, priority=priority, after=after, base=base, files=files)
    return queue.add(project, wanted, labels, priority=priority, after=after, base=base, files=files)
