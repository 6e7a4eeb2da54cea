"""Rewrites each stored task, review and step in today's shape. The event log is not touched, so its hashes still hold.

It also renames the column that holds them. A process of an earlier version that still has the store open then fails on
every read and write of a subject, instead of adding one in the old shape.
"""

import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Json = dict[str, Any]

_SUBJECTS = sa.table("subjects", *map(sa.column, ("key", "kind", "number", "document", "has_dependencies")))
_STEPS = sa.table("steps", *map(sa.column, ("subject", "key", "payload")))

_CLOSED = ("to_take_in", "override", "merge_problem")
_FIELDS_OF_STATE = {
    "queued": (),
    "planning": (),
    "implementing": ("to_take_in", "merge_problem"),
    "checking": ("head",),
    "reviewing": ("commit",),
    "publishing": ("commit",),
    "ci": ("commit", "approval", "merge_problem"),
    "triage": ("override", "to_take_in"),
    "veto": ("commit", "closes_at"),
    "approval": ("commit", "merge_problem"),
    "merging": ("commit", "approval"),
    "escalated": ("escalation", "to_take_in", "override", "approval", "merge_problem"),
    "taken": ("takeover", "catch_up"),
    "done": (*_CLOSED, "approval", "merged"),
    "cancelled": _CLOSED,
}
_MOVED_TO_STATE = ("escalation", "override", "approval", "merge_problem", "merged", "catch_up", "takeover")
_ABOUT_THE_REVIEW = ("max_rounds", "non_converging", "disputed_finding", "spec_error", "arch_error", "review_blocked")


def upgrade() -> None:
    op.execute("ALTER TABLE subjects RENAME COLUMN state TO document")
    op.add_column("subjects", sa.Column("has_dependencies", sa.Boolean, nullable=False, server_default=sa.false()))
    connection = op.get_bind()
    keys = sa.select(_SUBJECTS.c.key).where(_SUBJECTS.c.kind.in_(("task", "review")))
    for key in connection.scalars(keys).all():
        this_subject = _SUBJECTS.c.key == key
        row = connection.execute(sa.select(_SUBJECTS).where(this_subject)).one()
        old = json.loads(row.document)
        new = convert_task(old) if row.kind == "task" else _convert_review(old)
        values = {"document": _dump(new), "number": abs(row.number), "has_dependencies": bool(new.get("after"))}
        connection.execute(_SUBJECTS.update().where(this_subject).values(values))
        for step in connection.execute(sa.select(_STEPS).where(_STEPS.c.subject == key)).all():
            payload = json.loads(step.payload)
            if _convert_work(payload["work"], on_forge=new.get("destination") == "pull_request"):
                this_step = sa.and_(_STEPS.c.subject == key, _STEPS.c.key == step.key)
                connection.execute(_STEPS.update().where(this_step).values(payload=_dump(payload)))


def _dump(document: Json) -> str:
    return json.dumps(document, separators=(",", ":"), ensure_ascii=False)


def _rename(document: Json, **names: str) -> None:
    for old, new in names.items():
        if old in document:
            document[new] = document.pop(old)


def _convert_subject(subject: Json, on_forge: bool) -> None:
    _rename(subject, brief="spec")
    _rename(subject.get("panel") or {}, seats="assignments")
    for step in subject.get("pending", ()):
        _convert_work(step["work"], on_forge)


def _convert_review(review: Json) -> Json:
    """A review used to be a task with a negative id."""
    _convert_subject(review, on_forge=False)
    return review | {"id": {"number": -review["id"]}}


def convert_task(task: Json) -> Json:
    on_forge = task.get("source") is not None
    _convert_subject(task, on_forge)
    _rename(task, hands="takeover", setbacks="failed_rounds")
    task["destination"] = "pull_request" if on_forge else "branch"
    task["source"] = task.get("source") or {}

    phase, change = task.pop("phase"), task.get("change") or {}
    values = {name: task.pop(name, None) for name in _MOVED_TO_STATE}
    values |= {
        "head": change.get("head"),
        "commit": {"head": change.get("head"), "tree": change.get("tree"), "override": values["override"]},
        "to_take_in": {"catch_up": values["catch_up"], "takeover": values["takeover"]},
        "closes_at": task["pending"][0]["not_before"] if phase == "veto" else None,
        "approval": values["approval"] and _convert_approval(values["approval"], on_forge),
        "escalation": values["escalation"] and _convert_escalation(values["escalation"], task, on_forge),
    }
    return task | {"state": {"phase": phase} | {name: values[name] for name in _FIELDS_OF_STATE[phase]}}


def _convert_work(work: Json, on_forge: bool) -> bool:
    """Returns whether it had to be changed."""
    _rename(work, seat="assignment")
    if work["kind"] == "merge":
        work["approval"] = _convert_approval(work["approval"], on_forge)
    return work["kind"] in ("review", "merge")


def _convert_approval(approval: Json, on_forge: bool) -> Json:
    """Only the approver's name was stored, so the kind is told from it, just as the earlier versions did."""
    approver = {"kind": "operator", "name": approval["by"]}
    if approval["by"] == "merge policy":
        approver = {"kind": "policy"}
    elif on_forge and (found := re.fullmatch(r"(.*) \((github|gitea)\)", approval["by"])):
        approver = {"kind": "maintainer", "account": found[1], "forge": found[2]}
    return {"approver": approver, "head": approval["head"]}


def _convert_escalation(escalation: Json, task: Json, on_forge: bool) -> Json:
    """Splits the summary into parts that join up to the same text, except that a question is restored whole."""
    for work in escalation.get("redo", ()):
        _convert_work(work, on_forge)
    problem, *lines = escalation.pop("summary").split("\n")
    escalation |= _take_history(lines, task.get("failed_rounds", []))
    if escalation["kind"] in _ABOUT_THE_REVIEW:
        escalation |= _take_objections(lines)
    for opening, report in (("The implementer asks:", task.get("claims")), ("The planner asks:", task.get("plan"))):
        # An edit can have dropped the plan. The shortened question is then all that is left.
        if escalation["kind"] == "needs_human" and problem.startswith(opening):
            shortened, problem = problem.removeprefix(opening).strip(), opening
            escalation["question"] = (report.get("question") or report["summary"]) if report else shortened
    return escalation | {"problem": problem, "details": lines}


def _take_history(lines: list[str], failed_rounds: list[Json]) -> Json:
    """Removes the history from the end of `lines`. It showed the last five failed rounds."""
    shown, earlier = failed_rounds[-5:], len(failed_rounds[:-5])
    start = len(lines) - len(shown) - bool(earlier) - 1
    if not shown or start < 0 or lines[start] != "So far:":
        return {}
    details = [line.partition(": ")[2] for line in lines[-len(shown) :]]
    del lines[start:]
    history = [failed | {"detail": detail} for failed, detail in zip(shown, details, strict=True)]
    return {"history": history, "earlier_rounds": earlier}


def _take_objections(lines: list[str]) -> Json:
    """Removes the indented lines from the end of `lines`: objections, each with its statements indented below it."""
    start = next((index for index, line in enumerate(lines) if line.startswith("  ")), len(lines))
    objections: list[Json] = []
    more = 0
    for line in lines[start:]:
        if objections and line.startswith("    "):
            by, _, text = line[4:].partition(": ")
            objections[-1]["statements"].append({"by": by, "text": text})
        elif found := re.fullmatch(r"  and (\d+) more", line):
            more = int(found[1])
        else:
            objections.append({"text": line.removeprefix("  "), "statements": []})
    del lines[start:]
    return {"objections": objections, "more_objections": more}
