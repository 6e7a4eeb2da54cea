"""What agent runs have used, those still running included. Budgets are read from here."""

from sqlalchemy import Connection, exists, select

from orchestrator import clock
from orchestrator.domain.runs import Usage
from orchestrator.domain.subjects import SubjectId, subject_key
from orchestrator.store import rows
from orchestrator.store.database import Database
from orchestrator.store.keys import rows_of
from orchestrator.store.tables import events, runs

_RECENT_RUNS = 20


class UsageTable:
    def __init__(self, database: Database) -> None:
        self.database = database

    def begin(self, subject_id: SubjectId, key: str, harness: str) -> None:
        now = clock.now()
        values = {
            "harness": harness,
            "started_at": now,
            "counted_at": now,
            "tokens": 0,
            "cost_usd": 0,
            "is_priced": True,
        }
        with self.database.writing() as connection:
            rows.delete(connection, runs, subject=subject_key(subject_id), key=key)
            rows.insert(connection, runs, subject=subject_key(subject_id), key=key, **values)

    def forget(self, subject_id: SubjectId, key: str) -> None:
        with self.database.writing() as connection:
            rows.delete(connection, runs, subject=subject_key(subject_id), key=key)

    def count(self, subject_id: SubjectId, key: str, harness: str, usage: Usage, guess: float = 0.0) -> float:
        """A run's usage so far. It belongs to the day on which it was last counted.

        Claude gives a cost only at the end, and none if it is stopped. Such a run would be invisible
        to a cap, so its tokens are counted at what this harness's tokens have lately cost, or else as `guess`.
        Returns the dollars that were counted.
        """
        with self.database.writing() as connection:
            if (cost := usage.cost_usd) is None:
                cost = usage.tokens * _dollars_per_token(connection, harness) if usage.tokens else 0.0
                cost = cost or guess
            values = {"tokens": usage.tokens, "cost_usd": cost, "is_priced": usage.cost_usd is not None}
            rows.update(
                connection, runs, values | {"counted_at": clock.now()}, subject=subject_key(subject_id), key=key
            )
        return cost

    def unaccounted(self, subject_id: SubjectId, step: str) -> dict[str, tuple[str, Usage]]:
        """The step's runs that began but were never logged, each with its harness and its usage so far."""
        recorded = select(events.c.once).where(rows_of(events, subject_id), events.c.once.is_not(None))
        of_step = runs.c.key.startswith(f"{step}/", autoescape=True)
        query = select(runs).where(rows_of(runs, subject_id), of_step, runs.c.key.not_in(recorded))
        with self.database.reading() as connection:
            return {
                run.key: (run.harness, Usage(input_tokens=run.tokens, known_cost_usd=run.cost_usd, unpriced_runs=1))
                for run in connection.execute(query)
            }

    def was_last_priced(self, harness: str) -> bool | None:
        """Whether the cost of its latest finished run is known. None if it has finished none."""
        is_logged = exists().where(events.c.subject == runs.c.subject, events.c.once == runs.c.key)
        query = select(runs.c.is_priced).where(runs.c.harness == harness, is_logged)
        with self.database.reading() as connection:
            is_priced: bool | None = connection.scalar(query.order_by(runs.c.started_at.desc()).limit(1))
        return is_priced

    def starts(self, harness: str, since: float) -> list[float]:
        query = select(runs.c.started_at).where(runs.c.harness == harness, runs.c.started_at > since)
        with self.database.reading() as connection:
            return list(connection.scalars(query))


def _dollars_per_token(connection: Connection, harness: str) -> float:
    priced = select(runs.c.cost_usd, runs.c.tokens).where(
        runs.c.harness == harness, runs.c.is_priced, runs.c.tokens > 0
    )
    recent = connection.execute(priced.order_by(runs.c.started_at.desc()).limit(_RECENT_RUNS)).all()
    return float(sum(run.cost_usd for run in recent) / sum(run.tokens for run in recent)) if recent else 0.0
