"""When a person is needed, and the notices that tell them so."""

from dataclasses import dataclass
from typing import Literal

from orchestrator.domain.model import Model
from orchestrator.domain.phases import Phase
from orchestrator.domain.tasks import Task

Need = Literal["approval", "veto", "escalation", "signing"]
_NEEDS: dict[Phase, Need] = {"approval": "approval", "veto": "veto", "escalated": "escalation"}


def need(task: Task) -> Need | None:
    """What the task asks of a person. Of all delays, only a locked key is that task's own matter."""
    return "signing" if task.waiting_for == "signing" else _NEEDS.get(task.phase)


@dataclass(frozen=True)
class WaitPeriod:
    """One time that a task waited for a person."""

    need: Need
    escalation: str | None
    began_at: float
    ended_at: float | None


class Notice(Model):
    """A notification to send. It is put into words only when it is sent, and dropped if it no longer matters."""

    key: str
    kind: Need | Literal["paused", "forge", "digest", "test"]
    at: float
    task: int | None = None
    harness: str | None = None
    problem: str | None = None
    """What is wrong with the forge's token."""
