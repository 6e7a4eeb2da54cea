"""Providers' pauses, by the credential that was refused."""

from dataclasses import dataclass

from orchestrator.domain.runs import Pause
from orchestrator.machine.database import MachineDatabase


@dataclass(frozen=True)
class SharedPause:
    credential: str
    pause: Pause
    repository: str
    """The one that met the refusal."""
    ended_at: float | None = None
    """An ended pause is kept, since it tells other repositories that their own record of it is out of date."""


@dataclass(frozen=True)
class SharedPauses:
    database: MachineDatabase
    repository: str

    def all(self) -> list[SharedPause]:
        with self.database.reading() as connection:
            found = connection.execute("SELECT credential, pause, repository, ended_at FROM pauses").fetchall()
        return [SharedPause(row[0], Pause.model_validate_json(row[1]), *row[2:]) for row in found]

    def save(self, shared: SharedPause) -> None:
        pause = shared.pause
        with self.database.writing() as connection:
            connection.execute(
                "REPLACE INTO pauses VALUES (?, ?, ?, ?, ?)",
                (shared.credential, pause.harness, shared.repository, pause.model_dump_json(), shared.ended_at),
            )
