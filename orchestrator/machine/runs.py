"""A copy of what each repository's recent agent runs have used, for the limits that hold over all of them."""

from dataclasses import dataclass

from orchestrator import clock
from orchestrator.domain.runs import Usage
from orchestrator.domain.subjects import SubjectId, subject_key
from orchestrator.machine.database import MachineDatabase

_KEPT_SECONDS = 35 * 86400
"""Longer than the window of a monthly allowance of runs."""
_THIS_RUN = "repository = ? AND subject = ? AND key = ?"


@dataclass(frozen=True)
class SharedRuns:
    database: MachineDatabase
    repository: str

    def begin(self, subject_id: SubjectId, key: str, credential: str | None) -> None:
        now = clock.now()
        with self.database.writing() as connection:
            connection.execute("DELETE FROM runs WHERE counted_at < ?", (now - _KEPT_SECONDS,))
            connection.execute(
                "REPLACE INTO runs (repository, subject, key, credential, started_at, counted_at)"
                " VALUES (?, ?, ?, ?, ?, ?)",
                (self.repository, subject_key(subject_id), key, credential, now, now),
            )

    def count(self, subject_id: SubjectId, key: str, tokens: int, cost_usd: float, *, is_priced: bool) -> None:
        with self.database.writing() as connection:
            connection.execute(
                f"UPDATE runs SET tokens = ?, cost_usd = ?, is_priced = ?, counted_at = ? WHERE {_THIS_RUN}",
                (tokens, cost_usd, is_priced, clock.now(), self.repository, subject_key(subject_id), key),
            )

    def forget(self, subject_id: SubjectId, key: str) -> None:
        with self.database.writing() as connection:
            connection.execute(f"DELETE FROM runs WHERE {_THIS_RUN}", (self.repository, subject_key(subject_id), key))

    def since(self, moment: float) -> Usage:
        query = "SELECT total(tokens), total(cost_usd), total(NOT is_priced) FROM runs WHERE counted_at >= ?"
        with self.database.reading() as connection:
            tokens, cost, unpriced = connection.execute(query, (moment,)).fetchone()
        return Usage(input_tokens=int(tokens), known_cost_usd=cost, unpriced_runs=int(unpriced))

    def starts_elsewhere(self, credential: str, since: float) -> list[float]:
        query = "SELECT started_at FROM runs WHERE credential = ? AND started_at > ? AND repository != ?"
        with self.database.reading() as connection:
            return [start for (start,) in connection.execute(query, (credential, since, self.repository))]
