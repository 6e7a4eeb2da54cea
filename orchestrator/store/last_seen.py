"""Which of a task's commits each operator has been shown."""

from dataclasses import dataclass

from sqlalchemy import select

from orchestrator import clock
from orchestrator.domain.changes import Change
from orchestrator.domain.subjects import subject_key
from orchestrator.store.database import Database
from orchestrator.store.keys import rows_of
from orchestrator.store.tables import looks


@dataclass(frozen=True)
class SeenCommit:
    base: str
    head: str
    at: float


class LastSeen:
    def __init__(self, database: Database) -> None:
        self.database = database

    def note(self, task_id: int, operator: str, change: Change) -> None:
        values = {"operator": operator, "head": change.head}
        with self.database.writing() as connection:
            connection.execute(looks.delete().where(rows_of(looks, task_id, **values)))
            connection.execute(
                looks.insert().values(subject=subject_key(task_id), base=change.base, at=clock.now(), **values)
            )

    def before(self, task_id: int, operator: str, head: str) -> list[SeenCommit]:
        """The commits that the operator was shown, other than this head. The latest comes first."""
        query = select(looks.c.base, looks.c.head, looks.c.at).where(rows_of(looks, task_id, operator=operator))
        with self.database.reading() as connection:
            rows = connection.execute(query.where(looks.c.head != head).order_by(looks.c.at.desc()))
            return [SeenCommit(*row) for row in rows]
