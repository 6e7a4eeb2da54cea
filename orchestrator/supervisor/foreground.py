"""Drives one task from a command, where Ctrl-C means stop."""

import signal
from collections.abc import Callable

import anyio
from anyio.abc import TaskStatus

from orchestrator.actions.journal import Entry
from orchestrator.actions.project import Project
from orchestrator.domain.errors import FlowError
from orchestrator.domain.tasks import Task
from orchestrator.supervisor.driver import Driver


class Stopped(FlowError):
    exit_code = 130


def in_foreground(project: Project, task_id: int, show: Callable[[Entry], None], *, paid: bool = True) -> Task:
    """Without `paid`, no agent is started."""

    async def stop_on_signal(driver: Driver, *, task_status: TaskStatus[None]) -> None:
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
            task_status.started()
            async for _ in signals:
                driver.interrupt()

    async def main() -> Task:
        driver = Driver(project, task_id, show)
        async with anyio.create_task_group() as group:
            await group.start(stop_on_signal, driver)
            task = await (driver.drive() if paid else driver.conclude())
            group.cancel_scope.cancel()
        if driver.interrupted and task.pending:
            advice = f"`agent-flow resume {task_id}` goes on from here."
            raise Stopped("interrupted", f"Stopped task {task_id}. Its work is kept, and {advice}")
        return task

    try:
        return anyio.run(main)
    except ExceptionGroup as group:
        error: BaseException = group
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, FlowError | OSError):
            raise error from None
        raise
