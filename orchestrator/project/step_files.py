"""The files that steps keep in the state folder, so that a step can be run again and go on where it was.

    tasks/<id>/ or reviews/<id>/
        steps/<key>/
            step.lock              held by whoever runs the step, and by its git processes
            <name>.done            the result of something that is done once
            <run>/, agent-<n>/     one folder for each program (see sandbox/runs.py)
            scratch/               checkouts, homes and packets, removed when the step ends
            moves                  in a fleet, how often the step had changed hosts when it began here
        desk/                      the implementer's checkout and HOME
            start.json             where the round's work began
            occupied               present once an agent may have worked here
            setup.done             the key of the last setup that passed
    landing.json                   a merge into the local base that is under way

Released versions wrote these names, so changing one needs a migration.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from orchestrator.project import paths
from orchestrator.sandbox.runs import Run
from orchestrator.workspace.files import write_atomically


@dataclass(frozen=True)
class StepFiles:
    folder: Path

    @property
    def key(self) -> str:
        return self.folder.name

    @property
    def has_begun(self) -> bool:
        return self.folder.exists()

    @property
    def lock(self) -> Path:
        return self.folder / "step.lock"

    @property
    def scratch(self) -> Path:
        return self.folder / "scratch"

    @property
    def moves(self) -> Path:
        return self.folder / "moves"

    def once(self, name: str, work: Callable[[], str | None]) -> str:
        """Do something only the first time through the step, since an agent may be at work by the second."""
        if (earlier := self.result_of(name)) is not None:
            return earlier
        write_atomically(self._marker(name), result := work() or "")
        return result

    def result_of(self, name: str) -> str | None:
        """None if it has not been done."""
        marker = self._marker(name)
        return marker.read_text() if marker.exists() else None

    def _marker(self, name: str) -> Path:
        return self.folder / f"{name}.done"

    def run(self, name: str) -> Run:
        return Run(self.folder / name)

    def runs(self) -> list[Run]:
        """All that have been started."""
        return [Run(lock.parent) for lock in self.folder.glob("*/lock") if lock.parent != self.scratch]

    def agent_run(self, attempt: int) -> Run:
        return self.run(f"agent-{attempt}")

    def account_once(self, attempt: int, account: Callable[[], str | None]) -> str:
        return self.once(f"accounted-{attempt}", account)

    def accounted(self) -> list[str]:
        """What `account_once` gave for each agent run so far."""
        return [marker.read_text() for marker in self.folder.glob("accounted-*.done")]

    @property
    def has_unaccounted_runs(self) -> bool:
        return len(list(self.folder.glob("agent-*/stdout"))) > len(self.accounted())


@dataclass(frozen=True)
class ImplementerFiles:
    folder: Path

    @property
    def start(self) -> Path:
        return self.folder / "start.json"

    @property
    def occupied(self) -> Path:
        return self.folder / "occupied"

    @property
    def setup_key(self) -> Path:
        return self.folder / "setup.done"

    @property
    def home(self) -> Path:
        return self.folder / "home"

    @property
    def index(self) -> Path:
        return self.folder / "index"


@dataclass(frozen=True)
class SubjectFiles:
    folder: Path

    @property
    def implementer(self) -> ImplementerFiles:
        return ImplementerFiles(self.folder / "desk")

    @property
    def steps_folder(self) -> Path:
        return self.folder / paths.STEPS

    def step(self, key: str) -> StepFiles:
        return StepFiles(self.steps_folder / key)

    def steps(self) -> list[StepFiles]:
        """All that have begun."""
        return [StepFiles(path) for path in self.steps_folder.glob("*") if path.is_dir()]


def landing_marker(state: Path) -> Path:
    return state / "landing.json"
