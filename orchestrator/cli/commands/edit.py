"""The `edit` command."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.new_task import attached_files
from orchestrator.cli.options import Json, TaskId, Url
from orchestrator.cli.outcome import report_task
from orchestrator.domain.errors import FlowError, Refused, SetupError


def edit(
    task_id: TaskId,
    text: Annotated[str | None, typer.Argument(metavar="TASK", help="Its new text.", show_default=False)] = None,
    file: Annotated[Path | None, typer.Option("--file", "-f", help="Read that from a file, or stdin with -.")] = None,
    manual: Annotated[list[str] | None, typer.Option(metavar="C2", help="Only a person can check this one.")] = None,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """Change a task's text and criteria, which voids its verdict. With no arguments, opens your editor."""
    from orchestrator.actions.commands.table import EditTask, Show
    from orchestrator.actions.commands.uploads import Upload
    from orchestrator.config.files import read_task_file
    from orchestrator.domain.task_text import with_criteria

    client = connect(remote)
    if text is not None and file:
        raise SetupError("usage", "Give the new text either as an argument or with --file.")
    needs_editor = text is None and not (file or manual)
    shown = client.run(Show(task_id=task_id)).spec if needs_editor else None
    draft, revision = (_edit_draft(with_criteria(shown)), shown.revision) if shown else (None, None)
    source = file or draft
    try:
        text = read_task_file(source) if source else text
        criteria = tuple(name for names in manual or () for name in names.split(","))
        images = tuple(map(Upload.of, attached_files(None, file, text or "")))
        task = client.run(EditTask(task_id=task_id, text=text, manual=criteria, attachments=images, revision=revision))
    except FlowError as error:
        if draft:
            raise type(error)(error.code, f"{error.message} Your text is in {draft}.") from None
        raise
    if draft:
        draft.unlink()
    report_task(task, as_json)


def _edit_draft(text: str) -> Path:
    """Open the text in the operator's editor, and return the file that they saved."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("vi" if sys.stdin.isatty() else None)
    if editor is None:
        raise SetupError("usage", "Give the new text, --file or --manual, or set EDITOR.")
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="task-", suffix=".md", delete=False) as file:
        file.write(text)
    if subprocess.run(["/bin/sh", "-c", f'{editor} "$1"', "editor", file.name]).returncode:
        raise SetupError("usage", f"The editor failed, so nothing was changed. Its file is {file.name}.")
    draft = Path(file.name)
    with draft.open("rb") as saved:
        is_unchanged = saved.read(4 * len(text) + 1024).split() == text.encode().split()
    if is_unchanged:
        draft.unlink()
        raise Refused("not_applicable", "The text is as it was, so nothing was changed.")
    return draft
