"""The in-process dispatcher: runs a task's steps as they fall due, until it needs a person."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup

from orchestrator.actions.journal import Entry
from orchestrator.actions.project import Project
from orchestrator.core.machine import Stale
from orchestrator.domain.errors import Refused
from orchestrator.domain.events import Started
from orchestrator.domain.steps import CleanUp, Merge, Step
from orchestrator.domain.tasks import Task
from orchestrator.steps.context import Context
from orchestrator.supervisor.jobs import run_step
from orchestrator.workspace.files import locked

_LOOK_AGAIN_SECONDS = 0.25
"""How soon a command from another terminal is noticed."""
_AT_ONCE = 8
"""Steps of one task, or as many as it has reviewers if that is more."""


class Driver:
    def __init__(self, project: Project, task_id: int, show: Callable[[Entry], None] = lambda entry: None) -> None:
        self.project, self.task_id, self.show = project, task_id, show
        self.interrupted = False
        self._running: dict[str, Context] = {}
        self._step_ended = anyio.Event()

    async def drive(self) -> Task:
        """Run until the task is closed, waits for a person, or is interrupted."""
        async with self._sole_driver(wait=False):
            if (await self._load()).phase == "queued":
                with suppress(Stale):
                    await to_thread.run_sync(self.project.advance, self.task_id, Started())
            return await self._dispatch(lambda step: True)

    async def conclude(self) -> Task:
        """Run only what costs no money: the merge and the clean-up."""

        def is_free(step: Step) -> bool:
            return isinstance(step.work, Merge | CleanUp)

        async with self._sole_driver(wait=True):
            return await self._dispatch(is_free)

    def interrupt(self) -> None:
        """Stop the agents. Their steps stay pending, so a later driver goes on from there."""
        self.interrupted = True
        for context in self._running.values():
            context.stop.set()
        self._step_ended.set()

    @asynccontextmanager
    async def _sole_driver(self, *, wait: bool) -> AsyncIterator[None]:
        await self._load()
        with ExitStack() as stack:
            while not self.interrupted:
                try:
                    stack.enter_context(locked(self.project.folder(self.task_id) / "driver.lock", wait=False))
                    break
                except BlockingIOError:
                    if not wait:
                        advice = f"`agent-flow logs {self.task_id} -f` follows it."
                        raise Refused(
                            "already_running", f"Task {self.task_id} is running elsewhere. {advice}"
                        ) from None
                    await anyio.sleep(0.05)
            yield

    async def _load(self) -> Task:
        return await to_thread.run_sync(self.project.store.task, self.task_id)

    async def _dispatch(self, wanted: Callable[[Step], bool]) -> Task:
        async with anyio.create_task_group() as group:
            try:
                while not self.interrupted:
                    self._step_ended = anyio.Event()
                    # Taken before the load: a step that ends in between must not look pending and idle.
                    running = dict(self._running)
                    task = await self._load()
                    steps = [step for step in task.pending if wanted(step)]
                    if not steps and not running:
                        break
                    self._reconcile(group, task, steps, running)
                    with anyio.move_on_after(_LOOK_AGAIN_SECONDS):
                        await self._step_ended.wait()
            finally:
                for context in self._running.values():
                    context.stop.set()
        task = await self._load()
        if self.interrupted:
            # Somebody is at the keyboard, and may have stopped the run to correct the config.
            await to_thread.run_sync(self.project.store.thaw_config, task)
        return task

    def _reconcile(self, group: TaskGroup, task: Task, steps: list[Step], running: dict[str, Context]) -> None:
        leaving = running.keys() - {step.key for step in task.pending}
        for key in leaving:
            running[key].stop.set()
        if leaving or self.interrupted:
            return
        due = [step for step in steps if step.key not in running and step.not_before <= time.time()]
        for step in due[: max(_AT_ONCE, len(task.rules.reviewers)) - len(running)]:
            self._running[step.key] = context = Context(self.project, task, step, self._report)
            group.start_soon(self._run, context)

    async def _run(self, context: Context) -> None:
        try:
            await to_thread.run_sync(run_step, context)
        finally:
            del self._running[context.step.key]
            self._step_ended.set()

    def _report(self, entry: Entry) -> None:
        self.project.journal(self.task_id).append(entry)
        self.show(entry)
