"""The operator's actions on tasks. Each is one write to the store, so it needs no supervisor."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import get_args

from orchestrator.actions.queue import add_parts, issue_document
from orchestrator.actions.rules import dismiss_always
from orchestrator.domain import events
from orchestrator.domain.approvals import Maintainer
from orchestrator.domain.errors import Refused, SetupError
from orchestrator.domain.escalations import Option
from orchestrator.domain.task_text import MAX_TEXT_BYTES, read_task
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing, one_line
from orchestrator.project.project import Project
from orchestrator.workspace import diffs

MAX_MESSAGE_BYTES = MAX_TEXT_BYTES // 8
PART_IS_MERGING = "part_is_merging"


def approve(project: Project, task_id: int, head: str | None = None, maintainer: Maintainer | None = None) -> Task:
    """Approve the commit named, or else the one that the task is at."""
    if project.daemon.find() is None:
        project.config()
    current = _with_no_stray_commits(project, task_id).head
    named = current if head is None or _names(head, current) else head
    return project.advance(task_id, events.Approved(actor=project.operator, head=named, maintainer=maintainer))


def rework(project: Project, task_id: int, message: str) -> Task:
    event = events.Reworked(actor=project.operator, message=checked_message(message))
    return project.advance(_with_no_stray_commits(project, task_id).id, event)


def _with_no_stray_commits(project: Project, task_id: int) -> Task:
    task = project.store.task(task_id)
    project.host.refuse_unshared_commits(task)
    return task


def resolve(
    project: Project, task_id: int, option: str, message: str = "", head: str | None = None, epoch: int | None = None
) -> Task:
    """With a `head` or an `epoch`, only if the task is still at that. Every answer begins a new epoch."""
    chosen = next((known for known in get_args(Option) if known == option.lower()), None)
    if chosen is None:
        raise SetupError("usage", f"The options are {', '.join(get_args(Option))}, not {option!r}.")
    task = project.store.task(task_id)
    if head is not None and not _names(head, task.head):
        raise Refused("stale_head", f"Task {task.id} is no longer at {head[:12]}. Read its question again.")
    if epoch not in (None, task.epoch):
        raise Refused("stale_head", f"Task {task.id} has moved on since that was asked. Read its question again.")
    # If the operator has raised the cap, that is the answer. If not, a retry is worth one more budget.
    about_budget = chosen == "retry" and task.escalation is not None and task.escalation.kind == "budget"
    is_a_split = chosen == "accept" and task.escalation is not None and task.escalation.kind == "split"
    message = message and checked_message(message)
    event = events.Resolved(
        actor=project.operator,
        option=chosen,
        message=message,
        budget_from=project.store.usage.of_subject(task_id)
        if about_budget and project.limits().overspent(task)
        else None,
        parts=add_parts(project, task, message) if is_a_split else (),
    )
    return project.advance(task_id, event)


def edit(project: Project, task_id: int, text: str | None, manual: Sequence[str] = ()) -> Task:
    """Replace its text, and with that its criteria; and mark some of them as for a person to check."""
    old = project.store.task(task_id).spec
    spec = old if text is None else read_task(text, old.labels)
    # A mark that went missing by accident would let the task merge unchecked.
    marked = {criterion.text for criterion in old.criteria if criterion.manual}
    names = {"C" + name.strip().upper().removeprefix("C") for name in manual}
    if unknown := sorted(names - (known := {criterion.id for criterion in spec.criteria})):
        raise SetupError("usage", f"There is no criterion {listing(unknown)}. There are {len(known)}, from C1.")
    criteria = tuple(c.but(manual=c.manual or c.id in names or c.text in marked) for c in spec.criteria)
    task = project.advance(task_id, events.Edited(actor=project.operator, spec=spec.but(criteria=criteria)))
    project.artifacts.save(task.id, "issue.md", issue_document(task))
    return task


def dismiss(project: Project, task_id: int, finding: str, message: str, always: bool = False) -> Task:
    event = events.Dismissed(actor=project.operator, finding=finding_id(finding), message=checked_message(message))
    return dismiss_always(project, project.store.task(task_id), event) if always else project.advance(task_id, event)


def finding_id(typed: str) -> str:
    return "F" + typed.strip().upper().removeprefix("F")


def hold(project: Project, task_id: int) -> Task:
    return _with_its_parts(project, task_id, events.Held(actor=project.operator))


def cancel(project: Project, task_id: int) -> Task:
    return _with_its_parts(project, task_id, events.Cancelled(actor=project.operator))


def _with_its_parts(project: Project, task_id: int, event: events.Event) -> Task:
    """The parts come first, so that a command which is cut short can be given again."""
    task = project.store.task(task_id)
    parts = () if task.is_closed else task.parts
    for part in parts:
        with suppress(Refused):  # It has ended, or its merge has begun.
            project.advance(part, event)
    if merging := [str(part) for part in parts if project.store.task(part).phase == "merging"]:
        problem = f"Task {listing(merging)}, a part of task {task_id}, is being merged, which cannot be stopped."
        raise Refused(PART_IS_MERGING, f"{problem} The other parts are seen to. Give the command again afterwards.")
    return project.advance(task_id, event)


def diff(project: Project, task: Task) -> bytes:
    if task.change is None:
        raise Refused("no_change", f"Task {task.id} has no change yet: it is {task.status}.")
    project.host.fetch_branch(task)
    return diffs.patch(project.private_git, task.change.base, task.change.head)


def _names(head: str, commit: str | None) -> bool:
    return (commit or "").startswith(commit_id(head))


def commit_id(head: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{4,64}", head):
        raise SetupError("usage", f"A head is a commit id of at least 4 hex digits, not {one_line(head, 80)!r}.")
    return head.lower()


def checked_message(text: str) -> str:
    data = text.strip().encode(errors="replace")
    if not data:
        raise SetupError("usage", "The message is empty. The agents need to know why.")
    if len(data) > MAX_MESSAGE_BYTES:
        raise SetupError("usage", f"A message may have {MAX_MESSAGE_BYTES // 1024} KiB at most.")
    return data.decode()
