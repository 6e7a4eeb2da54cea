"""Where the money of a period went: to which tasks, and to which reviewers."""

from collections.abc import Iterator
from datetime import UTC, datetime

from sqlalchemy import func, select

from orchestrator.domain.events import AgentRan
from orchestrator.domain.runs import Usage
from orchestrator.store.database import Database
from orchestrator.store.tables import events, runs


def by_subject(database: Database, since: float) -> dict[str, Usage]:
    """By each subject's key. Together they are what budgets count."""
    sums = (func.sum(runs.c.cost_usd), func.count().filter(~runs.c.is_priced))
    query = select(runs.c.subject, *sums).where(runs.c.counted_at >= since).group_by(runs.c.subject)
    with database.reading() as connection:
        return {key: Usage(known_cost_usd=cost, unpriced_runs=n) for key, cost, n in connection.execute(query)}


def reviewer_runs(database: Database, since: float) -> Iterator[tuple[str, AgentRan]]:
    """The runs of tasks' reviewers, each after a key of its step. A repaired reply is a second run of one step."""
    start = datetime.fromtimestamp(since, UTC).isoformat(timespec="milliseconds")
    which = (events.c.kind == AgentRan.__name__, events.c.at >= start, events.c.subject.startswith("task-"))
    with database.reading() as connection:
        for row in connection.execute(select(events.c.subject, events.c.once, events.c.payload).where(*which)):
            if (run := AgentRan.model_validate_json(row.payload)).role == "reviewer":
                yield f"{row.subject}/{(row.once or '').partition('/')[0]}", run
