"""The `attach` command."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Json, TaskId, Url
from orchestrator.cli.outcome import report_task


def attach(
    task_id: TaskId,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", show_default=False)],
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """Give files, such as a screenshot or a log, to the agents that work on a task from now on."""
    from orchestrator.actions.commands.table import Attach
    from orchestrator.actions.commands.uploads import Upload
    from orchestrator.config.attached_files import read_files

    uploads = tuple(map(Upload.of, read_files((path, ()) for path in files)))
    report_task(connect(remote).run(Attach(task_id=task_id, attachments=uploads)), as_json)
