"""How another task bears on this one."""

from typing import Literal

from orchestrator.domain.model import Model
from orchestrator.domain.waiting import Status

Relation = Literal["whole", "part", "earlier", "dependant"]
"""The other is the task that this was split from, a part of this, one that this comes after, or one waiting for it."""


class RelatedTask(Model):
    relation: Relation
    id: int
    title: str
    status: Status

    @property
    def is_open(self) -> bool:
        return self.status not in ("done", "cancelled")
