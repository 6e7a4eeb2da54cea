"""The phases of a task, and the coarser status that operators and scripts are shown for each."""

from typing import Literal

from orchestrator.domain.waiting import Status, WaitingFor

Phase = Literal[
    "queued", "planning", "implementing", "checking", "reviewing", "publishing", "ci", "triage", "veto", "approval",
    "merging", "escalated", "taken", "done", "cancelled",
]  # fmt: skip

SHOWN_AS: dict[Phase, tuple[Status, WaitingFor | None]] = {
    "queued": ("queued", None),
    "planning": ("in_progress", None),
    "implementing": ("in_progress", None),
    "checking": ("in_progress", None),
    "reviewing": ("in_review", None),
    "publishing": ("in_review", None),
    "ci": ("in_review", "ci"),
    "triage": ("in_review", None),
    "veto": ("in_review", "veto"),
    "approval": ("in_review", "approval"),
    "merging": ("in_review", "merge"),
    "escalated": ("escalated", "operator"),
    "taken": ("in_progress", "handback"),
    "done": ("done", None),
    "cancelled": ("cancelled", None),
}
