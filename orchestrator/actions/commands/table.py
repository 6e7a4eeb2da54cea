"""The table of operator commands. Each class is one entry: its arguments, its action and the form of its result.

An entry is all that the API and `--remote` need. The command line also needs a file in `cli/commands/`, for the flags
and the terminal's output. Commands that only work on the daemon's own machine, such as `run` and `take`, are not here.
"""

from collections.abc import Callable
from dataclasses import asdict, replace
from hashlib import sha256
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import Field

from orchestrator.actions import attachments, independent_tests, pause, queue, rules, stats, tasks
from orchestrator.actions.commands.base import Binary, CommentSyntax, Entry, OperatorCommand
from orchestrator.actions.commands.uploads import Upload
from orchestrator.actions.line_comments import LineComment
from orchestrator.actions.related import with_related
from orchestrator.actions.reorder import reorder
from orchestrator.actions.showing import for_showing
from orchestrator.actions.status import Overview, overview, waiting_json
from orchestrator.domain import runs, waiting
from orchestrator.domain.errors import Refused, SetupError
from orchestrator.domain.suppressions import Suppression
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import one_line
from orchestrator.project.project import Project
from orchestrator.project.task_log import LogEntry
from orchestrator.store.audit import Audit
from orchestrator.store.inbox import Waiting
from orchestrator.views.documents import Json, task_json

Number = Annotated[int, Field(ge=0, lt=2**31)]
Limit = Annotated[int, Field(ge=1, le=1000)]
C = TypeVar("C", bound=type[OperatorCommand[Any]])

COMMANDS: dict[str, type[OperatorCommand[Any]]] = {}
"""Every command by its name, in the order of this file."""


def _entry(
    name: str, route: str | None, *, writes: bool, http_status: int = 200, comment: CommentSyntax | None = None
) -> Callable[[C], C]:
    def register(command: C) -> C:
        command.entry = Entry(name, route, writes, http_status, comment)
        COMMANDS[name] = command
        return command

    return register


class TaskCommand(OperatorCommand[Task]):
    """A command on one task. Its result is that task, as it then stands."""

    task_id: int

    def run_to_show(self, project: Project) -> Task:
        return with_related(project.store, for_showing(project, [self.run(project)])[0])

    @staticmethod
    def document(result: Task) -> Json:
        return task_json(result)


# Changing tasks


@_entry("add", "tasks", writes=True, http_status=201)
class Add(OperatorCommand[Task]):
    text: str
    labels: tuple[str, ...] = ()
    priority: int = 0
    after: tuple[int, ...] = ()
    base: str | None = None
    attachments: tuple[Upload, ...] = ()
    key: str | None = None
    """Any text that is new. The same request with the same key gives the same task, so it is safe to repeat."""

    def run(self, project: Project) -> Task:
        origin = f"request {sha256(ascii((project.operator, self)).encode()).hexdigest()}" if self.key else None
        return queue.add(
            project,
            self.text,
            self.labels,
            priority=self.priority,
            after=self.after,
            base=self.base,
            files=[upload.file for upload in self.attachments],
            origin=origin,
        )

    @staticmethod
    def document(result: Task) -> Json:
        return task_json(result)


@_entry("approve", "tasks/{id}/approve", writes=True, comment=CommentSyntax("SHA", word="head"))
class Approve(TaskCommand):
    head: str
    message: str | None = None
    if_routine: bool = False

    def run(self, project: Project) -> Task:
        return tasks.approve(project, self.task_id, self.head, self.message, if_routine=self.if_routine)


@_entry("rework", "tasks/{id}/rework", writes=True, comment=CommentSyntax("TEXT", text="message"))
class Rework(TaskCommand):
    message: str
    head: str | None = None
    comments: tuple[LineComment, ...] = ()

    def run(self, project: Project) -> Task:
        return tasks.rework(project, self.task_id, self.message, self.head, self.comments)


@_entry("resolve", "tasks/{id}/resolve", writes=True, comment=CommentSyntax("OPTION TEXT", "option", "message"))
class Resolve(TaskCommand):
    option: str
    message: str = ""
    head: str | None = None
    epoch: int | None = None

    def run(self, project: Project) -> Task:
        return tasks.resolve(project, self.task_id, self.option, self.message, self.head, self.epoch)


@_entry("dismiss", "tasks/{id}/dismiss", writes=True, comment=CommentSyntax("F1 TEXT", "finding", "message", "always"))
class Dismiss(TaskCommand):
    message: str
    finding: str
    always: bool = False
    head: str | None = None

    def run(self, project: Project) -> Task:
        return tasks.dismiss(project, self.task_id, self.finding, self.message, self.always, self.head)


@_entry("hold", "tasks/{id}/hold", writes=True, comment=CommentSyntax())
class Hold(TaskCommand):
    def run(self, project: Project) -> Task:
        return tasks.hold(project, self.task_id)


@_entry("cancel", "tasks/{id}/cancel", writes=True, comment=CommentSyntax())
class Cancel(TaskCommand):
    def run(self, project: Project) -> Task:
        return tasks.cancel(project, self.task_id)


@_entry("edit", "tasks/{id}/edit", writes=True)
class EditTask(TaskCommand):
    text: str | None = None
    manual: tuple[str, ...] = ()
    attachments: tuple[Upload, ...] = ()
    revision: str | None = None

    def run(self, project: Project) -> Task:
        if self.text is None and not self.manual:
            raise SetupError("usage", "Give `text`, `manual` or both.")
        files = [upload.file for upload in self.attachments]
        return tasks.edit(project, self.task_id, self.text, self.manual, files, self.revision)


@_entry("attach", "tasks/{id}/attach", writes=True)
class Attach(TaskCommand):
    attachments: tuple[Upload, ...]

    def run(self, project: Project) -> Task:
        return attachments.attach(project, self.task_id, [upload.file for upload in self.attachments])


@_entry("add-tests", "tasks/{id}/add-tests", writes=True)
class AddTests(TaskCommand):
    def run(self, project: Project) -> Task:
        return independent_tests.add(project, self.task_id)


@_entry("schedule", "tasks/{id}/schedule", writes=True)
class Schedule(TaskCommand):
    priority: int | None = None
    after: tuple[int, ...] | None = None

    def run(self, project: Project) -> Task:
        return queue.schedule(project, self.task_id, self.priority, self.after)


@_entry("reorder", "tasks/{id}/reorder", writes=True)
class Reorder(TaskCommand):
    before: int

    def run(self, project: Project) -> Task:
        return reorder(project, self.task_id, self.before)


# Reading one task


@_entry("show", "tasks/{id}", writes=False)
class Show(TaskCommand):
    def run(self, project: Project) -> Task:
        return project.store.task(self.task_id)


class TaskDiff(NamedTuple):
    id: int
    base: str
    head: str
    patch: Binary


@_entry("diff", "tasks/{id}/diff", writes=False)
class Diff(OperatorCommand[TaskDiff]):
    task_id: int
    resolution: bool = False

    def run(self, project: Project) -> TaskDiff:
        task = project.store.task(self.task_id)
        patch = tasks.diff(project, task, resolution=self.resolution)
        return TaskDiff(task.id, task.current_change.base, task.current_change.head, patch)

    @staticmethod
    def document(result: TaskDiff) -> Json:
        text = result.patch.decode(errors="replace")
        return {"id": result.id, "base": result.base, "head": result.head, "diff": text}


@_entry("patch", "tasks/{id}/patch", writes=False)
class Patch(OperatorCommand[bytes]):
    """The exact bytes of the diff. With a `head`, it is refused if the task is at another commit."""

    task_id: int
    head: str | None = None
    resolution: bool = False

    def run(self, project: Project) -> Binary:
        task = project.store.task(self.task_id)
        if self.head not in (None, task.head):
            raise Refused("stale_head", f"Task {task.id} has moved on to another commit. Look at it again.")
        return tasks.diff(project, task, resolution=self.resolution)

    @staticmethod
    def document(result: bytes) -> bytes:
        return result


@_entry("tests", "tasks/{id}/tests", writes=False)
class ShowTests(OperatorCommand[independent_tests.ShownTests]):
    task_id: int

    def run(self, project: Project) -> independent_tests.ShownTests:
        return independent_tests.show(project, self.task_id)

    @staticmethod
    def document(result: independent_tests.ShownTests) -> Json:
        return result.model_dump(mode="json")


class PageOfLog(NamedTuple):
    entries: list[LogEntry]
    position: int
    """Where the next call should go on from."""


@_entry("logs", "tasks/{id}/logs", writes=False)
class ReadLog(OperatorCommand[PageOfLog]):
    task_id: int
    position: Number = 0

    def run(self, project: Project) -> PageOfLog:
        log = project.host.task_log(project.store.task(self.task_id).id)
        log.position = self.position
        entries = list(log.unread())
        return PageOfLog(entries, log.position)

    @staticmethod
    def document(result: PageOfLog) -> Json:
        return {"entries": [entry.model_dump() for entry in result.entries], "position": result.position}


@_entry("artifacts", "tasks/{id}/artifacts", writes=False)
class ListArtifacts(OperatorCommand[list[str]]):
    task_id: int

    def run(self, project: Project) -> list[str]:
        return project.store.artifact_names(project.store.task(self.task_id).id)

    @staticmethod
    def document(result: list[str]) -> Json:
        return {"artifacts": result}


@_entry("artifact", "tasks/{id}/artifacts/{name:path}", writes=False)
class ReadArtifact(OperatorCommand[bytes]):
    task_id: int
    name: str

    def run(self, project: Project) -> Binary:
        content = project.store.artifact(project.store.task(self.task_id).id, self.name)
        if content is None:
            raise SetupError("not_found", f"Task {self.task_id} has no artifact {one_line(self.name)!r}.")
        return content

    @staticmethod
    def document(result: bytes) -> bytes:
        return result


# Reading many tasks


@_entry("status", None, writes=False)
class Status(OperatorCommand[Overview]):
    """Every task, with the state of the daemon. The API offers the two apart, as `summary` and the paged `tasks`."""

    def run(self, project: Project) -> Overview:
        return overview(project)

    @staticmethod
    def document(result: Overview) -> Json:
        return result.as_json()


class Totals(NamedTuple):
    overview: Overview
    """With no tasks in it."""
    counts: dict[str, int]
    inbox: int
    operator: str


@_entry("summary", "status", writes=False)
class Summary(OperatorCommand[Totals]):
    """The state of the daemon, and how many tasks there are of each status."""

    def run(self, project: Project) -> Totals:
        store = project.store
        return Totals(overview(project, []), store.listing.counts(), store.inbox.count(), project.operator)

    @staticmethod
    def document(result: Totals) -> Json:
        daemon_state = {key: value for key, value in result.overview.as_json().items() if key != "tasks"}
        return daemon_state | {"counts": result.counts, "inbox": result.inbox, "you": result.operator}


class PageOfTasks(NamedTuple):
    tasks: list[Task]
    next: int | None
    """What to pass as `after` for the next page, if there is one."""


@_entry("tasks", "tasks", writes=False)
class ListTasks(OperatorCommand[PageOfTasks]):
    status: waiting.Status | None = None
    after: Number = 0
    limit: Limit = 500

    def run(self, project: Project) -> PageOfTasks:
        found = for_showing(project, project.store.listing.numbered(self.after, self.limit + 1, self.status))
        return PageOfTasks(found[: self.limit], found[self.limit - 1].id if len(found) > self.limit else None)

    @staticmethod
    def document(result: PageOfTasks) -> Json:
        return {"tasks": list(map(task_json, result.tasks)), "next": result.next}


class PageOfInbox(NamedTuple):
    waiting: list[Waiting]
    total: int


@_entry("inbox", "inbox", writes=False)
class ListInbox(OperatorCommand[PageOfInbox]):
    """The tasks that wait for a person, oldest first. A `limit` of None gives them all."""

    skip: Number = 0
    limit: Limit | None = 500

    def run(self, project: Project) -> PageOfInbox:
        inbox = project.store.inbox
        waits = inbox.oldest(self.limit, self.skip)
        shown = for_showing(project, [wait.task for wait in waits])
        return PageOfInbox([replace(wait, task=task) for wait, task in zip(waits, shown, strict=True)], inbox.count())

    @staticmethod
    def document(result: PageOfInbox) -> Json:
        return {"tasks": list(map(waiting_json, result.waiting)), "total": result.total}


@_entry("stats", "stats", writes=False)
class ComputeStats(OperatorCommand[stats.Stats]):
    days: int = 30

    def run(self, project: Project) -> stats.Stats:
        return stats.compute_stats(project, self.days)

    @staticmethod
    def document(result: stats.Stats) -> Json:
        return result.model_dump(mode="json")


# The audit log


@_entry("events", "events", writes=False)
class Events(OperatorCommand[list[Json]]):
    def run(self, project: Project) -> list[Json]:
        return project.store.events()

    @staticmethod
    def document(result: list[Json]) -> Json:
        return {"events": result}


@_entry("task-events", "tasks/{id}/events", writes=False)
class TaskEvents(Events):
    task_id: int

    def run(self, project: Project) -> list[Json]:
        return project.store.events(project.store.task(self.task_id).id)


@_entry("audit", "audit", writes=False)
class VerifyAudit(OperatorCommand[Audit]):
    def run(self, project: Project) -> Audit:
        return project.store.audit()

    @staticmethod
    def document(result: Audit) -> Json:
        return {"ok": not result.problems, **asdict(result)}


# Standing rules


@_entry("rules", "rules", writes=False)
class ListRules(OperatorCommand[list[Suppression]]):
    def run(self, project: Project) -> list[Suppression]:
        return list(project.store.suppressions.all())

    @staticmethod
    def document(result: list[Suppression]) -> Json:
        return {"rules": list(map(rules.rule_json, result))}


@_entry("remove-rule", "rules/remove", writes=True)
class RemoveRule(OperatorCommand[Suppression]):
    rule: str

    def run(self, project: Project) -> Suppression:
        return rules.remove(project, self.rule)

    @staticmethod
    def document(result: Suppression) -> Json:
        return {"removed": rules.rule_json(result)}


# Pauses


@_entry("pause", "pause", writes=True)
class StartPause(OperatorCommand[list[runs.Pause]]):
    """Its result is every pause that is now in force."""

    harness: str | None = None

    def run(self, project: Project) -> list[runs.Pause]:
        pause.pause(project, self.harness)
        return list(project.provider_pauses.all().values())

    @staticmethod
    def document(result: list[runs.Pause]) -> Json:
        return {"pauses": [entry.model_dump() for entry in result]}


class EndedPauses(NamedTuple):
    ended: list[runs.Pause]
    remaining: list[runs.Pause]


@_entry("unpause", "unpause", writes=True)
class EndPause(OperatorCommand[EndedPauses]):
    harness: str | None = None

    def run(self, project: Project) -> EndedPauses:
        ended = pause.unpause(project, self.harness)
        return EndedPauses(ended, list(project.provider_pauses.all().values()))

    @staticmethod
    def document(result: EndedPauses) -> Json:
        return StartPause.document(result.remaining) | {"ended": [entry.model_dump() for entry in result.ended]}
