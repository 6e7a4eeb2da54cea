"""Rewrites each task's and review's stored state, and the steps, in today's shape. The event log is not touched."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Json = dict[str, Any]

_SUBJECTS = sa.table("subjects", *map(sa.column, ("key", "kind", "number", "state")))
_STEPS = sa.table("steps", *map(sa.column, ("subject", "key", "payload")))


def upgrade() -> None:
    connection = op.get_bind()
    subjects = sa.select(_SUBJECTS.c.key).where(_SUBJECTS.c.kind.in_(("task", "review")))
    for key in connection.scalars(subjects).all():
        ours = _SUBJECTS.c.key == key
        row = connection.execute(sa.select(_SUBJECTS).where(ours)).one()
        state = (_task if row.kind == "task" else _review)(_subject(json.loads(row.state)))
        connection.execute(_SUBJECTS.update().where(ours).values(state=_dump(state), number=abs(row.number)))
    for row in connection.execute(sa.select(_STEPS).where(_STEPS.c.payload.contains('"seat"'))).all():
        step = json.loads(row.payload)
        _work(step["work"])
        ours = sa.and_(_STEPS.c.subject == row.subject, _STEPS.c.key == row.key)
        connection.execute(_STEPS.update().where(ours).values(payload=_dump(step)))


def _dump(document: Json) -> str:
    return json.dumps(document, separators=(",", ":"), ensure_ascii=False)


def _rename(document: Json, **names: str) -> None:
    for old, new in names.items():
        if old in document:
            document[new] = document.pop(old)


def _work(work: Json) -> None:
    _rename(work, seat="assignment")


def _subject(state: Json) -> Json:
    _rename(state, brief="spec")
    _rename(state.get("panel") or {}, seats="assignments")
    for step in state.get("pending", ()):
        _work(step["work"])
    return state


def _task(state: Json) -> Json:
    _rename(state, hands="takeover", setbacks="failed_rounds")
    state["destination"] = "branch" if state.get("source") is None else "pull_request"
    state["source"] = state.get("source") or {}
    for work in (state.get("escalation") or {}).get("redo", ()):
        _work(work)
    return state


def _review(state: Json) -> Json:
    return state | {"id": {"number": -state["id"]}}
