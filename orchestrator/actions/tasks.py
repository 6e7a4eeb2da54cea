"""The operator's actions on tasks. Each is one write to the store, so it needs no supervisor."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import get_args

from orchestrator.actions.attachments import attach
from orchestrator.actions.line_comments import LineComment, as_feedback
from orchestrator.actions.queue import accept_split, issue_document
from orchestrator.actions.reconcile import keep_stray_work
from orchestrator.actions.rules import dismiss_always
from orchestrator.core.state_machine import decide
from orchestrator.domain import events
from orchestrator.domain.attachments import Attachment, NewFile
from orchestrator.domain.errors import Refused, SetupError
from orchestrator.domain.escalations import Option
from orchestrator.domain.links import left_links
from orchestrator.domain.specs import MAX_TEXT_BYTES
from orchestrator.domain.task_text import read_task
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import is_blank, listing, one_line, unix_lines
from orchestrator.project.project import Project
from orchestrator.workspace import diffs
from orchestrator.workspace.merges import merge_trees

MAX_MESSAGE_BYTES = MAX_TEXT_BYTES // 8


def approve(
    project: Project, task_id: int, head: str | None = None, message: str | None = None, *, if_routine: bool = False
) -> Task:
    """Approve the commit named, which may be abbreviated, or else the one that the task is at."""
    task = project.store.task(task_id)
    is_current = head is None or (task.head or "").startswith(commit_id(head))
    message = None if message is None else _own_commit_message(project, task, message)
    event = events.Approved(head=task.head if is_current else head, message=message, if_routine=if_routine)
    return record_approval(project, task, event)


def _own_commit_message(project: Project, task: Task, typed: str) -> str | None:
    """None if it is the one that the task has. The merge checks it in full, with any hooks, in the sandbox."""
    if is_blank(typed) or "\0" in typed:
        raise SetupError("usage", "A commit message must be text, and not empty.")
    if task.commit_message and typed.strip() == task.commit_message.text.strip():
        return None
    subject, _, body = unix_lines(checked_message(typed)).partition("\n")
    message = "\n\n".join(filter(None, (subject.strip(), body.strip("\n"))))
    if task.commit_message and message == task.commit_message.text:
        return None
    with suppress(SetupError):  # Whoever merges reports a broken config.
        if project.config_for(task.base_branch).merge.policy == "never":
            raise Refused("not_applicable", "The merge policy is `never`, so no commit is made that could have it.")
    return message


def record_approval(project: Project, task: Task, event: events.Approved) -> Task:
    if project.daemon.find() is None:
        # This process will do the merge, so report a broken config before anything is recorded.
        project.config_for(task.base_branch)
    unshared = project.host.has_unshared_commits(task)
    found = keep_stray_work(project, task) if task.phase in ("veto", "approval") else ()
    task = project.advance(task.id, event.but(actor=project.operator, has_unshared_commits=unshared, newly_kept=found))
    return project.store.merge_queue.with_positions([task])[0]


def rework(
    project: Project, task_id: int, message: str, head: str | None = None, comments: Sequence[LineComment] = ()
) -> Task:
    """With a `head`, it is refused if the task has moved on."""
    if comments and head is None:
        raise SetupError("usage", "Comments need the `head` that their lines are in.")
    message = "" if comments and is_blank(message) else checked_message(message)
    task = project.store.task(task_id)
    event = events.Reworked(
        actor=project.operator,
        message=message,
        head=None if head is None else commit_id(head),
        has_unshared_commits=project.host.has_unshared_commits(task),
    )
    if comments:
        decide(task, event)  # Only then is it certain that their lines are those of the task's commit.
        event = event.but(comments=as_feedback(project, task, comments))
    return project.advance(task_id, event)


def resolve(
    project: Project,
    task_id: int,
    option: str,
    message: str = "",
    head: str | None = None,
    epoch: int | None = None,
    *,
    predates_question: bool = False,
) -> Task:
    """Answer the task's escalation. With a `head` or an `epoch`, the answer is refused if the task has moved on."""
    chosen = next((known for known in get_args(Option) if known == option.lower()), None)
    if chosen is None:
        raise SetupError("usage", f"The options are {', '.join(get_args(Option))}, not {option!r}.")
    task = project.store.task(task_id)
    event = events.Resolved(
        actor=project.operator,
        option=chosen,
        message=message and checked_message(message),
        head=None if head is None else commit_id(head),
        epoch=epoch,
        predates_question=predates_question,
    )
    answer = (task.escalation and task.escalation.kind, chosen)
    # If the operator has raised the cap, the task is no longer overspent. Otherwise a retry grants one more budget.
    if answer == ("budget", "retry") and project.limits().overspent(task):
        event = event.but(budget_from=project.store.reader.usage_of(task_id))
    if answer == ("split", "accept"):
        return accept_split(project, task, event)
    if chosen == "cancel" and task.parts and task.escalation:
        decide(task, event)  # An answer that is refused must not cancel the parts.
        return cancel(project, task_id)
    return project.dependencies.update(project.advance(task_id, event))


def edit(
    project: Project,
    task_id: int,
    text: str | None,
    manual: Sequence[str] = (),
    files: Sequence[NewFile] = (),
    revision: str | None = None,
) -> Task:
    """Replace the task's text and criteria, if `text` is given. Mark the `manual` criteria as for a person to check."""
    task = project.store.task(task_id)
    spec = old = task.spec
    if text is not None:
        reasons = {left.link: left.why for left in old.left_links if left.link in text or left.link not in old.text}
        spec = read_task(text, old.labels)
        spec = spec.but(left_links=left_links(spec.text, (*task.attachments, *map(Attachment.of, files)), reasons))
    # A mark that went missing by accident would let the task merge unchecked.
    marked = {criterion.text for criterion in old.criteria if criterion.manual}
    names = {"C" + name.strip().upper().removeprefix("C") for name in manual}
    if unknown := sorted(names - (known := {criterion.id for criterion in spec.criteria})):
        raise SetupError("usage", f"There is no criterion {listing(unknown)}. There are {len(known)}, from C1.")
    criteria = tuple(c.but(manual=c.manual or c.id in names or c.text in marked) for c in spec.criteria)
    event = events.Edited(actor=project.operator, spec=spec.but(criteria=criteria), revision=revision)
    if files:  # They go first, since the edit starts the agents that need them. An edit that is refused adds none.
        decide(task, event)
        attach(project, task_id, files)
    task = project.advance(task_id, event)
    project.artifacts.save(task.id, "issue.md", issue_document(task))
    return task


def dismiss(
    project: Project, task_id: int, finding: str, message: str, always: bool = False, head: str | None = None
) -> Task:
    event = events.Dismissed(
        actor=project.operator,
        finding=finding_id(finding),
        message=checked_message(message),
        head=None if head is None else commit_id(head),
    )
    return dismiss_always(project, project.store.task(task_id), event) if always else project.advance(task_id, event)


def finding_id(typed: str) -> str:
    return "F" + typed.strip().upper().removeprefix("F")


def hold(project: Project, task_id: int) -> Task:
    return _with_its_parts(project, task_id, events.Held(actor=project.operator))


def cancel(project: Project, task_id: int) -> Task:
    return _with_its_parts(project, task_id, events.Cancelled(actor=project.operator))


def _with_its_parts(project: Project, task_id: int, event: events.StopEvent) -> Task:
    """The parts come first, so that a command which is interrupted can be given again."""
    task = project.store.task(task_id)
    parts = () if task.is_closed else task.parts
    for part in parts:
        with suppress(Refused):  # It has ended, or its merge has begun.
            project.advance(part, event)
    merging = tuple(part for part in parts if project.store.task(part).merge_has_begun)
    return project.advance(task_id, event.but(merging_parts=merging))


def diff(project: Project, task: Task, *, resolution: bool = False) -> bytes:
    if task.change is None:
        raise Refused("no_change", f"Task {task.id} has no change yet: it is {task.status}.")
    project.host.fetch_branch(task)
    old = before_resolution(project, task) if resolution else task.change.base
    return diffs.patch(project.private_git, old, task.change.head)


def before_resolution(project: Project, task: Task) -> str:
    """A commit of git's own merge of what was approved with the task's present base, conflict markers and all."""
    if (approved := task.resolves) is None:
        problem = f"Task {task.id} has not been repaired since a person approved it, so there is no resolution."
        raise Refused("no_resolution", problem)
    return on_present_base(project, task, approved.base, approved.head)


def on_present_base(project: Project, task: Task, old_base: str, old_head: str) -> str:
    """An earlier commit of the task, as git would merge it with the present base. All that differs from it is new."""
    git, base = project.private_git, task.current_change.base

    def merge() -> str:
        return git.commit(merge_trees(git, old_base, old_head, base).tree, [base], "Before the resolution")

    return git.cached((on_present_base, old_base, old_head, base), merge)


def commit_id(head: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{4,64}", head):
        raise SetupError("usage", f"A head is a commit id of at least 4 hex digits, not {one_line(head, 80)!r}.")
    return head.lower()


def checked_message(text: str) -> str:
    data = text.strip().encode(errors="replace")
    if is_blank(text):
        raise SetupError("usage", "The message is empty. The agents need to know why.")
    if len(data) > MAX_MESSAGE_BYTES:
        raise SetupError("usage", f"A message may have {MAX_MESSAGE_BYTES // 1024} KiB at most.")
    return data.decode()
