"""Looking at every listed repository at once. One that cannot be read hides no other."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from orchestrator import clock
from orchestrator.config.loading import load_machine_config
from orchestrator.config.machine import MachineConfig
from orchestrator.domain.errors import FlowError, SetupError
from orchestrator.domain.runs import Usage
from orchestrator.machine.machine import Machine
from orchestrator.machine.repositories import Listed, machine_folder
from orchestrator.project.limits import reached
from orchestrator.project.project import Project
from orchestrator.store.inbox import Waiting
from orchestrator.views.documents import Json

T = TypeVar("T")


@dataclass(frozen=True)
class Reading(Generic[T]):
    """What one repository gave, or else why it could not be read."""

    entry: Listed
    result: T | None = None
    error: FlowError | None = None

    def as_json(self) -> Json:
        error = self.error and {"code": self.error.code, "message": self.error.message}
        return {"name": self.entry.name, "path": self.entry.path, "error": error}


def read_each(
    entries: Iterable[Listed], open_listed: Callable[[Listed], Project], read: Callable[[Project], T]
) -> list[Reading[T]]:
    def one(entry: Listed) -> Reading[T]:
        try:
            return Reading(entry, read(open_listed(entry)))
        except FlowError as error:
            return Reading(entry, error=error)
        except OSError as error:
            return Reading(entry, error=SetupError("system", str(error)))

    return list(map(one, entries))


def is_served(project: Project) -> bool:
    project.store.is_empty()  # Raises if the store is damaged. A daemon stays on then, and only keeps trying.
    return project.daemon.find() is not None


def oldest_first(inboxes: Mapping[str, Iterable[Waiting]]) -> list[tuple[str, Waiting]]:
    """One inbox from several, each given by its repository's name."""
    return sorted(((name, each) for name, waiting in inboxes.items() for each in waiting), key=lambda e: e[1].since)


@dataclass(frozen=True)
class MachineSpending:
    today: Usage
    """In every repository, listed or not."""
    limits: MachineConfig

    @property
    def reached(self) -> str | None:
        """The limit that lets no agent start until tomorrow."""
        return reached("machine.day", self.today, self.limits.day_usd, self.limits.day_tokens)

    def as_json(self) -> Json:
        today = self.today
        used = {"tokens": today.tokens, "cost_usd": today.cost_usd, "known_cost_usd": today.known_cost_usd}
        return {"today": used, **self.limits.model_dump()}


def machine_spending() -> MachineSpending:
    midnight = clock.local_now().replace(hour=0, minute=0, second=0, microsecond=0)
    today = Machine(machine_folder()).runs.since(midnight.timestamp())
    return MachineSpending(today, load_machine_config("machine").machine)
