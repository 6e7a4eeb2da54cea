"""Finds tasks by their words and labels, and puts them in order."""

from dataclasses import dataclass
from typing import Literal

from orchestrator.domain.model import Model
from orchestrator.domain.waiting import Status

Order = Literal["newest", "changed", "priority"]


class _Spec(Model):
    title: str
    text: str
    labels: tuple[str, ...] = ()


class Searchable(Model):
    """The few fields of a stored task that a search reads. Parsing only these is several times quicker."""

    id: int
    priority: int = 0
    spec: _Spec


@dataclass(frozen=True)
class Search:
    words: str = ""
    """Each must be in the task's title, text or labels, in any case. A number also finds the task that has it."""
    label: str = ""
    status: Status | None = None
    order: Order | None = None
    """By default, queued tasks are in the order of starting, others by their last change, and all by newest."""

    @property
    def reads_tasks(self) -> bool:
        return bool(self.words.strip() or self.label or self.order == "priority")

    def finds(self, task: Searchable) -> bool:
        labels = [label.casefold() for label in task.spec.labels]
        if self.label and self.label.casefold() not in labels:
            return False
        text = "\n".join((task.spec.title.casefold(), task.spec.text.casefold(), *labels))
        return all(word in text or word.removeprefix("#") == str(task.id) for word in self.words.casefold().split())
