"""One repository's access to what it shares with the others."""

from contextlib import AbstractContextManager
from pathlib import Path

from orchestrator.machine.database import open_database
from orchestrator.machine.pauses import SharedPauses
from orchestrator.machine.runs import SharedRuns
from orchestrator.workspace.files import locked, notify_fifo

FOLDER = "machine"
"""It lies beside the repositories' state folders, where no sandbox can see it."""


class Machine:
    def __init__(self, state: Path) -> None:
        self.repository, self._states = state.name, state.parent
        self.folder = state.parent / FOLDER
        self.database = open_database(self.folder / "machine.sqlite")
        self.runs = SharedRuns(self.database, self.repository)
        self.pauses = SharedPauses(self.database, self.repository)

    def admitting(self) -> AbstractContextManager[object]:
        """A lock under which one run at a time is checked against the limits and recorded."""
        return locked(self.folder / "admission.lock")

    def wake(self, repository: str = "*") -> None:
        """Wake that repository's daemon, or all of them. A command that runs in the foreground looks by itself."""
        for fifo in self._states.glob(f"{repository}/daemon.wake"):
            notify_fifo(fifo)
