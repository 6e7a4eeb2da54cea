"""Prompts and raw output, on their way between a fleet's hosts."""

from pathlib import Path

from orchestrator.fleet.logs import Logs
from orchestrator.project.secrets import Secrets
from orchestrator.workspace.files import write_beneath

MAX_BYTES = 1024 * 1024
"""Of a longer file only the end travels. The whole stays on the host that ran the step."""


def read_outputs(secrets: Secrets, step: Path, name: str) -> dict[str, bytes]:
    """The streams of each run in a step's folder, with paths that begin with `name`."""
    found = {}
    for path in (path for stream in ("stdin", "stdout", "stderr") for path in step.glob(f"*/{stream}")):
        if size := path.stat().st_size:
            with path.open("rb") as file:
                file.seek(max(size - MAX_BYTES, 0))
                found[f"{name}/{path.relative_to(step)}"] = secrets.mask_bytes(file.read(MAX_BYTES))
    return found


def copy_outputs(logs: Logs, task_id: int, folder: Path) -> Path:
    for name, content in logs.outputs(task_id):
        if not Path(name).is_absolute() and ".." not in Path(name).parts:
            write_beneath(folder, name, content)
    return folder
