"""Procrastinate, which carries each placed step to its worker and times each worker's periodic tidying.

Every site has a queue of its own. docs/architecture.md says why leases, and not jobs, decide who has a step.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import anyio
import psycopg
from procrastinate import App, PsycopgConnector, SyncPsycopgConnector
from procrastinate.exceptions import AppNotOpen, ConnectorException
from procrastinate.jobs import Status
from procrastinate.schema import SchemaManager
from sqlalchemy import Connection, inspect

from orchestrator import clock
from orchestrator.fleet.host import FleetHost
from orchestrator.logs import log
from orchestrator.supervisor.job import StepKey

_JOB = "run_step"
_MAX_JOBS = 1000
"""The leader keeps to the real limits."""
_PATIENCE_SECONDS = 5
_DATABASE_TROUBLE = (ConnectorException, AppNotOpen, psycopg.Error)


@dataclass(frozen=True)
class JobHandlers:
    run_step: Callable[[StepKey], Awaitable[None]]
    start_tidying: Callable[[], object]
    """Once a minute. It only starts the work, since a job is cancelled abruptly and its errors are not shown."""
    on_open: Callable[[], Awaitable[None]]


class JobQueue:
    def __init__(self, fleet: FleetHost) -> None:
        self.fleet = fleet
        self._sender = App(connector=SyncPsycopgConnector())
        logging.getLogger("procrastinate").setLevel(logging.CRITICAL)
        logging.getLogger("psycopg").setLevel(logging.CRITICAL)
        with fleet.database.writing() as connection:
            if not inspect(connection).has_table("procrastinate_jobs"):
                connection.exec_driver_sql(SchemaManager.get_schema(), execution_options={"no_parameters": True})

    def enqueue(self, site: str, key: StepKey, connection: Connection) -> None:
        """In the caller's transaction, so there is never a placement without its job."""
        own, (task_id, step) = connection.connection.driver_connection, key
        assert isinstance(task_id, int), "a standalone review runs where its commits are"
        self._sender.configure_task(_JOB, queue=site, connection=own).defer(task=task_id, step=step)

    async def serve(self, handlers: JobHandlers) -> None:
        """Until it is cancelled. Procrastinate's worker stops at any trouble with the database, so it is restarted."""
        asyncio.get_running_loop().set_exception_handler(_on_unseen_error)
        while True:
            # A task of its own: it expects to be cancelled once, and anyio would do so at every await.
            worker = asyncio.create_task(self._work(handlers))
            try:
                await asyncio.wait([worker])
            finally:
                worker.cancel()
                with anyio.CancelScope(shield=True):
                    await asyncio.wait([worker], timeout=_PATIENCE_SECONDS)
            with suppress(*_DATABASE_TROUBLE):
                worker.result()
            log.debug("the job queue is opened again")
            await clock.sleep(self.fleet.config.heartbeat_interval)

    async def _work(self, handlers: JobHandlers) -> None:
        config = self.fleet.config
        pool = {"conninfo": self.fleet.database.conninfo, "min_size": 1, "max_size": 2, "timeout": _PATIENCE_SECONDS}
        app = App(connector=PsycopgConnector(**pool))  # type: ignore[arg-type]

        @app.task(name=_JOB)
        async def run_step(task: int, step: str) -> None:
            await handlers.run_step((task, step))

        @app.periodic(cron="* * * * *", periodic_id=self.fleet.site)
        @app.task(name="tidy", queue=self.fleet.site)
        async def tidy(timestamp: int) -> None:
            handlers.start_tidying()

        try:
            await app.open_async()
            for job in await app.job_manager.get_stalled_jobs(seconds_since_heartbeat=config.takeover):
                await app.job_manager.finish_job(job, Status.FAILED, delete_job=True)  # The leader sends a new one.
            await handlers.on_open()
            await app.run_worker_async(
                queues=[self.fleet.site],
                concurrency=_MAX_JOBS,
                delete_jobs="always",
                fetch_job_polling_interval=config.heartbeat_interval,
                stalled_worker_timeout=max(config.takeover, 60),
                shutdown_graceful_timeout=0,
                install_signal_handlers=False,
            )
        finally:
            await app.close_async()


def _on_unseen_error(loop: asyncio.AbstractEventLoop, report: dict[str, Any]) -> None:
    """Procrastinate leaves one behind when it cannot mark a job as done. Nothing depends on that mark."""
    if isinstance(report.get("exception"), _DATABASE_TROUBLE):
        log.debug("a job's end was not noted", error=repr(report["exception"]))
    else:
        loop.default_exception_handler(report)
