"""Puts a notice into words, from how things stand when it is sent."""

import time
from collections.abc import Iterator

from orchestrator import clock
from orchestrator.actions.console_links import front_page_of_all, public_url
from orchestrator.domain.notifications import Notice
from orchestrator.domain.text import one_line
from orchestrator.machine.repositories import name_of
from orchestrator.notify.message import Message
from orchestrator.notify.shared_digest import SharedDigest
from orchestrator.project.machine_daemon import MachineDaemonStatus
from orchestrator.project.project import Project
from orchestrator.views.documents import task_json
from orchestrator.views.phrases import cost
from orchestrator.views.task import TaskView

_DIGEST_LINES = 10


def compose(project: Project, notice: Notice) -> Message | None:
    """The message, or None if the question has been answered or the pause has ended meanwhile."""
    daemon, name = project.daemon.find(), one_line(name_of(project.repository))
    local = daemon.console if daemon else None
    console = public_url(project, local) or local
    message = Message(
        id=f"{project.host.id}/{notice.key}",
        event=notice.kind,
        at=notice.at,
        repository=name,
        title=f"{name}: a test",
        text="Notifications from agent-flow will arrive here.",
        url=console and f"{console}/",
    )
    if notice.task is not None:
        task = project.store.task(notice.task)
        if project.store.inbox.since(task.id) != notice.at:
            return None
        view = TaskView(task)
        due = f"\nIt merges at {_when(view.merges_at)}, unless you hold it." if view.merges_at else ""
        if view.why_not_automatic:
            due = f"\nIt does not merge by itself, because {view.why_not_automatic}."
        return message.but(
            title=f"{name}: task {task.id} {_wants(view)}",
            text=f"{task.spec.title}\n{view.gist}{due}",
            url=console and f"{console}/tasks/{task.id}",
            task=task_json(task),
        )
    if notice.kind == "paused":
        if (pause := project.provider_pauses.all().get(notice.harness)) is None:
            return None
        retry = f"\nIt is tried again from {_when(pause.until)}." if pause.until else ""
        text = one_line(pause.reason, 400) + retry
        return message.but(title=f"{name}: {pause.harness} is paused", text=text, pause=pause.model_dump())
    if notice.kind == "forge":
        text = (
            f"{one_line(notice.problem or '', 400)}\nUntil it works, no issue is taken and nothing is pushed or merged."
        )
        return message.but(title=f"{name}: the forge needs a new token", text=text)
    if notice.kind == "digest":
        return message.but(title=f"{name}: daily digest", text="\n".join(_digest(project)))
    return message


def digest_of_all(message: Message, shared: SharedDigest) -> Message:
    """One repository's digest, made to tell of them all."""
    problems, parts = MachineDaemonStatus().problems(), []
    for each in shared.read(lambda project: list(_digest(project))):
        lines = each.result or [one_line(str(each.error), 400)]
        if each.result and (problem := problems.get(each.entry.name)):
            lines = [f"Not served: {one_line(problem, 400)}", *lines]
        parts.append("\n".join([f"{each.entry.name}:", *lines]))
    return message.but(
        repository="", title="All repositories: daily digest", text="\n\n".join(parts), url=front_page_of_all()
    )


def _wants(view: TaskView) -> str:
    if view.need == "escalation":
        return "needs your answer"
    if view.need == "signing":
        return "waits for your signing key"
    return "is about to merge" if view.merges_at else "waits for your approval"


def _digest(project: Project) -> Iterator[str]:
    store, yesterday = project.store, clock.now() - 86400
    done = sum(task.phase == "done" for task, _ in store.listing.touched_since(yesterday))
    counts, waiting = store.listing.counts(), store.inbox.count()
    yield f"Last 24 hours: {done} done, cost {cost(store.reader.usage_since(yesterday))}."
    yield f"Now: {waiting} for you, {counts.get('in_progress', 0)} in progress, {counts.get('queued', 0)} queued."
    for entry in store.inbox.oldest(_DIGEST_LINES):
        yield f"- Task {entry.task.id} {_wants(TaskView(entry.task))}: {entry.task.spec.title}"
    if waiting > _DIGEST_LINES:
        yield f"- and {waiting - _DIGEST_LINES} more"
    for pause in project.provider_pauses.all().values():
        yield f"Paused: {pause.harness or 'everything'} ({one_line(pause.reason)})"


def _when(moment: float) -> str:
    return time.strftime("%a %H:%M %Z", time.localtime(moment))
