"""Providers' pauses, by the credential that was refused."""

from collections.abc import Mapping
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

    def daemon_credentials(self) -> dict[str, str | None]:
        """The id of each harness's credential, as this repository's latest daemon had it."""
        query = "SELECT harness, id FROM credentials WHERE repository = ?"
        with self.database.reading() as connection:
            return dict(connection.execute(query, (self.repository,)))

    def save_daemon_credentials(self, ids: Mapping[str, str | None]) -> None:
        rows = [(self.repository, harness, credential) for harness, credential in ids.items()]
        with self.database.writing() as connection:
            connection.executemany("REPLACE INTO credentials VALUES (?, ?, ?)", rows)

    def save(self, shared: SharedPause) -> None:
        pause = shared.pause
        with self.database.writing() as connection:
            connection.execute(
                "REPLACE INTO pauses VALUES (?, ?, ?, ?, ?)",
                (shared.credential, pause.harness, shared.repository, pause.model_dump_json(), shared.ended_at),
            )
