"""Folders that a command needs only while it runs. `gc` removes those of a command that was killed."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, get_args

from orchestrator.sandbox.runs import Run
from orchestrator.workspace.files import locked, remove

Purpose = Literal["trial", "review"]


@contextmanager
def scratch_folder(state: Path, purpose: Purpose) -> Iterator[Path]:
    with locked(state / f"{purpose}.lock", shared=True):
        folder = Path(tempfile.mkdtemp(dir=state, prefix=f"{purpose}-"))
        try:
            yield folder
        finally:
            remove(folder)


def remove_abandoned(state: Path) -> None:
    for purpose in get_args(Purpose):
        with suppress(BlockingIOError), locked(state / f"{purpose}.lock", wait=False):
            for folder in state.glob(f"{purpose}-*"):
                for run in (Run(lock.parent) for lock in folder.glob("runs/*/lock")):
                    run.stop()
                    run.wait()
                remove(folder)
