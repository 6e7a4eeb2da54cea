"""What `status` reads from the store.

These queries are plain SQL that SQLite and PostgreSQL both take, so that `status` need not load SQLAlchemy. Loading it
would be a third of the command's time.
"""

from dataclasses import dataclass

from orchestrator.domain.runs import Pause, Usage
from orchestrator.domain.subjects import SubjectId, subject_key
from orchestrator.domain.tasks import Task
from orchestrator.store.merge_queue import MergeQueue
from orchestrator.store.query import Querying

_TASKS = "SELECT document FROM subjects WHERE kind = 'task' ORDER BY number"
_USAGE = "SELECT sum(tokens), sum(cost_usd), count(*) FILTER (WHERE NOT is_priced) FROM runs WHERE "
_FAILING_TARGETS = """
SELECT target, count(*), max(error) FROM outbox
WHERE state IN ('pending', 'failed') AND error IS NOT NULL GROUP BY target
"""


@dataclass(frozen=True)
class FailingTarget:
    """Where notifications cannot be sent."""

    target: str
    undelivered: int
    error: str


class StoreReader:
    def __init__(self, querying: Querying) -> None:
        self._querying = querying
        self.merge_queue = MergeQueue(querying)

    def tasks(self) -> list[Task]:
        with self._querying() as query:
            tasks = [Task.model_validate_json(document) for (document,) in query(_TASKS, {})]
        return self.merge_queue.with_positions(tasks)

    def pauses(self) -> dict[str | None, Pause]:
        """By harness. The operator's pause of everything is under None."""
        with self._querying() as query:
            found = [Pause.model_validate_json(pause) for (pause,) in query("SELECT pause FROM pauses", {})]
        return {pause.harness: pause for pause in found}

    def usage_since(self, moment: float) -> Usage:
        return self._usage("counted_at >= :moment", moment=moment)

    def usage_of(self, subject_id: SubjectId) -> Usage:
        return self._usage("subject = :subject", subject=subject_key(subject_id))

    def _usage(self, condition: str, **values: object) -> Usage:
        with self._querying() as query:
            [(tokens, cost, unpriced)] = query(_USAGE + condition, values)
        return Usage(input_tokens=tokens or 0, known_cost_usd=cost or 0, unpriced_runs=unpriced)

    def failing_targets(self) -> list[FailingTarget]:
        with self._querying() as query:
            return [FailingTarget(*row) for row in query(_FAILING_TARGETS, {})]
