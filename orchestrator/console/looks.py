"""What "since I last looked" is counted from. When in doubt it is an earlier commit, which shows more."""

from collections.abc import Iterable, Sequence

from orchestrator.console.routing import Call, Fields, Routes
from orchestrator.domain import events
from orchestrator.store.last_seen import SeenCommit
from orchestrator.views.documents import Json
from orchestrator.views.task import TaskView

ROUTES = Routes()
"""This is a POST, but it changes only what its own operator is shown."""
_DECISIONS = events.Approved | events.Reworked | events.Resolved | events.Dismissed | events.TestsAdded


class ShownHead(Fields):
    head: str


@ROUTES.post("/tasks/{id}/seen")
def seen(call: Call) -> Json:
    """A commit that merely passed by on a page, between rounds or beside a question, has not been looked at."""
    if call.task.head == call.body(ShownHead).head and TaskView(call.task).is_about_the_code:
        call.project.store.last_seen.note(call.task.id, call.project.operator, call.task.current_change)
    return {}


def last_look(shown: Sequence[SeenCommit], history: Iterable[events.Event], operator: str) -> SeenCommit | None:
    """Of the commits `shown`, latest first, the last that the operator decided on, or else the last of all."""
    by_head, decided, head = {commit.head: commit for commit in shown}, None, ""
    for event in history:
        if isinstance(event, events.Implemented):
            head = event.change.head
        elif isinstance(event, _DECISIONS) and event.actor == operator:
            decided = by_head.get(head, decided)
    return decided or next(iter(shown), None)
