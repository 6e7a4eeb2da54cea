"""The client for the repository here."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Concatenate

from orchestrator.actions import pause, queue, rules, tasks
from orchestrator.actions.stats import Stats, compute_stats
from orchestrator.actions.status import Overview, overview
from orchestrator.cli.clients.base import P
from orchestrator.cli.foreground import run_in_foreground
from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable
from orchestrator.domain.runs import Pause
from orchestrator.domain.tasks import Task
from orchestrator.project.project import Project
from orchestrator.project.task_log import LogEntry
from orchestrator.store.audit import Audit
from orchestrator.store.inbox import Waiting
from orchestrator.views.documents import Json


class Local:
    def __init__(self, project: Project) -> None:
        self.project, self.store = project, project.store

    def act(
        self, action: Callable[Concatenate[Project, int, P], Task], task_id: int, /, *args: P.args, **kwargs: P.kwargs
    ) -> Task:
        return action(self.project, task_id, *args, **kwargs)

    def finish(self, task_id: int, as_json: bool) -> Task:
        return run_in_foreground(self.project, task_id, as_json, paid=False)

    def add(self, text: str, labels: Sequence[str], priority: int, after: Sequence[int]) -> Task:
        return queue.add(self.project, text, labels, priority=priority, after=after)

    def has_daemon(self) -> bool:
        return self.project.daemon.find() is not None

    def note_look(self, task: Task) -> None:
        self.store.last_seen.note(task.id, self.project.operator, task.frozen)

    def task(self, task_id: int) -> Task:
        return self.store.task(task_id)

    def overview(self) -> Overview:
        return overview(self.project)

    def waiting(self) -> list[Waiting]:
        return self.store.inbox.oldest()

    def compute_stats(self, days: int) -> Stats:
        return compute_stats(self.project, days)

    def patch(self, task: Task) -> bytes:
        return tasks.diff(self.project, task)

    def logs(self, task_id: int, follow: bool) -> Iterator[LogEntry]:
        def going_on() -> bool:
            return self.task(task_id).has_work or self.project.host.is_running(task_id)

        journal = self.project.host.task_log(self.task(task_id).id)
        return journal.follow(going_on) if follow else journal.unread()

    def events(self, task_id: int | None) -> list[dict[str, object]]:
        return self.store.events(task_id and self.task(task_id).id)

    def audit(self) -> Audit:
        return self.store.audit()

    def pauses(self) -> list[Pause]:
        return list(self.store.pauses.all().values())

    def pause(self, harness: str | None) -> None:
        pause.pause(self.project, harness)

    def unpause(self, harness: str | None) -> list[Pause]:
        return pause.unpause(self.project, harness)

    def rules(self) -> list[Json]:
        return list(map(rules.rule_view, self.store.suppressions.all()))

    def remove_rule(self, name: str) -> Json:
        return rules.rule_view(rules.remove(self.project, name))

    def artifacts(self, task_id: int) -> str:
        self.project.artifacts.restore(task_id, overwrite=self.project.host.is_shared)
        with suppress(ForgeUnavailable, ForgeRefused):  # It can be shown without its branch.
            self.project.host.fetch_branch(self.task(task_id))
        return str(self.project.artifacts.folder(task_id))

    def raw_output(self, task_id: int) -> str | None:
        folder = self.project.host.raw_output(task_id)
        return str(folder) if folder.exists() else None
