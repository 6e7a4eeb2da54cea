"""What agent runs have used, those still running included. Budgets are read from here."""

import time

from sqlalchemy import ColumnElement, func, select

from orchestrator.domain.runs import Usage
from orchestrator.store.database import Database
from orchestrator.store.keys import rows_of, subject
from orchestrator.store.tables import runs


class Meter:
    def __init__(self, database: Database) -> None:
        self.database = database

    def begin(self, task_id: int, key: str, harness: str) -> None:
        now = time.time()
        values = {"harness": harness, "started_at": now, "counted_at": now, "tokens": 0, "cost_usd": 0}
        with self.database.writing() as connection:
            connection.execute(runs.delete().where(rows_of(runs, task_id, key=key)))
            connection.execute(runs.insert().values(subject=subject(task_id), key=key, **values))

    def count(self, task_id: int, key: str, usage: Usage) -> None:
        """A run's usage so far. It belongs to the day on which it last grew."""
        same = (runs.c.tokens == usage.tokens) & runs.c.cost_usd.is_not_distinct_from(usage.cost_usd)
        values = {"counted_at": time.time(), "tokens": usage.tokens, "cost_usd": usage.cost_usd}
        with self.database.writing() as connection:
            connection.execute(runs.update().where(rows_of(runs, task_id, key=key), ~same).values(values))

    def of_task(self, task_id: int) -> Usage:
        return self._total(rows_of(runs, task_id))

    def since(self, moment: float) -> Usage:
        return self._total(runs.c.counted_at >= moment)

    def _total(self, which: ColumnElement[bool]) -> Usage:
        query = select(func.sum(runs.c.tokens), func.sum(runs.c.cost_usd), func.count() - func.count(runs.c.cost_usd))
        with self.database.reading() as connection:
            tokens, cost, unpriced = connection.execute(query.where(which)).one()
        return Usage(input_tokens=tokens or 0, known_cost_usd=cost or 0, unpriced_runs=unpriced)

    def nth_latest_start(self, harness: str, n: int) -> float | None:
        query = select(runs.c.started_at).where(runs.c.harness == harness).order_by(runs.c.started_at.desc())
        with self.database.reading() as connection:
            start: float | None = connection.scalar(query.offset(n - 1).limit(1))
        return start
