"""Empties the outbox. A notice is sent at least once, and tried again for about a day."""

from collections.abc import Callable
from datetime import timedelta

import anyio
from anyio import to_thread

from orchestrator import clock
from orchestrator.domain.errors import FlowError
from orchestrator.domain.notifications import Notice
from orchestrator.logs import log
from orchestrator.notify.message import Message
from orchestrator.notify.shared_digest import SharedDigest
from orchestrator.notify.targets import NotificationTarget, targets
from orchestrator.notify.wording import compose, digest_of_all
from orchestrator.project.project import Project
from orchestrator.store.outbox import Delivery

RETRY_SECONDS = (5, 30, 120, 600, *[3600] * 24)
_LONGEST_SLEEP_SECONDS = 60


class OutboxWorker:
    def __init__(
        self, project: Project, on_duty: Callable[[], bool] = lambda: True, shared_digest: SharedDigest | None = None
    ) -> None:
        """In a fleet, only the leader is `on_duty`."""
        self.project, self.on_duty, self._shared_digest = project, on_duty, shared_digest
        self._woken = anyio.Event()
        self._finishing = self._stopped = False
        self._sending: anyio.CancelScope | None = None
        self._next_check = 0.0
        self._digested: str | None = None

    def wake(self) -> None:
        self._woken.set()

    def finish(self) -> None:
        """Have `run` return once nothing is due."""
        self._finishing = True
        self.wake()

    def stop(self) -> None:
        """Have `run` return now. What was being sent stays in the outbox."""
        self._stopped = True
        self.wake()
        if self._sending:
            self._sending.cancel()

    async def run(self) -> None:
        """Begins by retrying everything, since a restart may have supplied a variable that was missing."""
        await to_thread.run_sync(self.project.store.outbox.retry_now)
        while not self._stopped:
            self._woken, last = anyio.Event(), self._finishing
            self._next_check = clock.now() + _LONGEST_SLEEP_SECONDS
            try:
                due = await to_thread.run_sync(self._due) if self.on_duty() else []
                async with anyio.create_task_group() as group:
                    self._sending = group.cancel_scope
                    for target, delivery in () if self._stopped else due:
                        group.start_soon(self._deliver, target, delivery)
            except* (FlowError, OSError) as errors:
                log.error("cannot empty the outbox for now", error=str(errors.exceptions[0]))
                due = []
            if last and not due:
                return
            with clock.move_on_after(0 if due else self._next_check - clock.now()):
                await self._woken.wait()

    def _due(self) -> list[tuple[NotificationTarget, Delivery]]:
        """The next due delivery for each target. Taking only one keeps a slow target's backlog from delaying others."""
        config, outbox = self.project.config().notify, self.project.store.outbox
        if config.digest:
            self._post_digest(config.digest)
        known = targets(config)
        outbox.address([target.label for target in known])
        coming = [(target, delivery) for target in known if (delivery := outbox.next_for(target.label))]
        self._next_check = min([self._next_check, *(delivery.due_at for _, delivery in coming)])
        return [(target, delivery) for target, delivery in coming if delivery.due_at <= clock.now()]

    def _post_digest(self, time_of_day: str) -> None:
        now, (hour, minute) = clock.local_now(), map(int, time_of_day.split(":"))
        due = now.replace(hour=hour, minute=minute, second=0, microsecond=0)
        key = f"digest/{now:%Y-%m-%d}"
        if due <= now and key != self._digested:
            notice, outbox, shared = (
                Notice(key=key, kind="digest", at=now.timestamp()),
                self.project.store.outbox,
                self._shared_digest,
            )
            if shared and shared.may_go_through(self.project.config().notify):
                shared.post_once(key, lambda: outbox.post(notice))
            else:
                outbox.post(notice)
            self._digested = key
        self._next_check = min(self._next_check, (due + timedelta(days=due <= now)).timestamp())

    def _compose(self, notice: Notice) -> Message | None:
        message, shared = compose(self.project, notice), self._shared_digest
        if message and notice.kind == "digest" and shared and shared.may_go_through(self.project.config().notify):
            return digest_of_all(message, shared)
        return message

    async def _deliver(self, target: NotificationTarget, delivery: Delivery) -> None:
        outbox = self.project.store.outbox
        message = await to_thread.run_sync(self._compose, delivery.notice)
        problem = await target.send(message) if message else None
        if problem is None:
            await to_thread.run_sync(lambda: outbox.close(delivery, sent=message is not None))
            return
        wait = next(iter(RETRY_SECONDS[delivery.attempts :]), None)
        log.warning("notification not sent", target=target.label, problem=problem, retry_in=wait)
        await to_thread.run_sync(outbox.fail, delivery, problem, None if wait is None else clock.now() + wait)
