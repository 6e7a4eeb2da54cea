"""Puts work that is not in a task's change under a ref of its own, and records that on the task."""

from contextlib import suppress

from orchestrator.core.state_machine import Stale
from orchestrator.domain.events import WorkKept
from orchestrator.domain.kept_work import KeptWork
from orchestrator.domain.tasks import Task
from orchestrator.project.recorder import EventRecorder
from orchestrator.workspace.repository import Repository
from orchestrator.workspace.task_refs import KEPT, TaskRefs


class Keeper:
    def __init__(self, task: Task, repository: Repository, recorder: EventRecorder) -> None:
        self.refs, self._recorder = TaskRefs(repository, task), recorder
        self.kept = task.kept
        """The task's, with what has been kept since it was read."""

    @property
    def commits(self) -> list[str]:
        return [work.commit for work in self.kept]

    def has(self, source: str) -> bool:
        return any(work.ref == self.refs.ref(_name(source)) for work in self.kept)

    def keep(
        self,
        commit: str,
        what: str,
        why: str,
        *,
        may_belong: bool,
        source: str | None = None,
        made_on: str | None = None,
    ) -> None:
        """`source` identifies what the commit is a copy of, if it is one. Nothing is kept twice."""
        if self.has(source or commit):
            return
        name = _name(source or commit)
        self.refs.pin(name, commit)
        work = KeptWork(
            ref=self.refs.ref(name), commit=commit, what=what, why=why, may_belong=may_belong, made_on=made_on
        )
        self.kept = (*self.kept, work)
        with suppress(Stale):  # A fleet's host that has lost its step may record nothing. The ref still holds it.
            self._recorder.advance(self.refs.task.id, WorkKept(work=work))


def _name(source: str) -> str:
    return KEPT + source[:12]
