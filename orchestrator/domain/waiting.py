"""How far a task has come and what it waits for, as operators and scripts are told."""

from typing import Literal

from orchestrator.domain.model import Model

Status = Literal["queued", "in_progress", "in_review", "escalated", "done", "cancelled"]
WaitingFor = Literal[
    "approval", "ci", "veto", "merge", "dependency", "provider", "forge", "budget", "operator", "handback", "worker",
    "signing",
]  # fmt: skip


class Delay(Model):
    """Why work that is ready has not started."""

    waiting_for: WaitingFor | None
    reason: str
