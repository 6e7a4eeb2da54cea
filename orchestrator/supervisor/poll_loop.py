"""Runs the daemon's poller beside the dispatcher, so that a slow forge keeps no local work waiting."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

import anyio

from orchestrator import clock
from orchestrator.domain.errors import FlowError
from orchestrator.logs import log
from orchestrator.project.project import Project
from orchestrator.threads import abandonable

if TYPE_CHECKING:
    from orchestrator.forge_sync.poller import Poller

_LONGEST_SLEEP_SECONDS = 60
_SHORTEST_SLEEP_SECONDS = 0.1
_BETWEEN_HURRIES_SECONDS = 2
_AFTER_FAULT_SECONDS = 15


class PollLoop:
    def __init__(self, project: Project, leads: Callable[[], bool] = lambda: True) -> None:
        """In a fleet, only the leader polls."""
        self.project, self.leads = project, leads
        self._poller: Poller | None = None
        self._woken = anyio.Event()
        self._hurried, self._hurried_at = False, 0.0

    @property
    def problem(self) -> str | None:
        return poller.problem if (poller := self._poller) else None

    def wake(self) -> None:
        self._woken.set()

    def listen_for_webhooks(self, stack: ExitStack) -> None:
        config = self.project.config().forge
        if config and config.webhook_port:
            from orchestrator.supervisor.webhooks import receiving

            stack.enter_context(receiving(config, self._on_webhook))

    def hurry(self) -> None:
        """Poll as soon as may be, and not only when the interval is up."""
        self._hurried = True

    def _on_webhook(self) -> None:
        """From any thread."""
        self.hurry()
        self.project.daemon.request_poll()

    def poll(self, *, hurried: bool = False) -> None:
        if not self.leads() or self.project.config().forge is None:
            self._poller = None  # What it knows of our posts would be out of date by its next turn.
            return
        from orchestrator.forge_sync.poller import Poller  # A daemon with no forge need not load it.

        self._poller = self._poller or Poller(self.project)
        self._poller.tick(hurried=hurried)

    async def run(self) -> None:
        """Until it is cancelled. All that a poll does can be repeated, so one that is under way is abandoned."""
        while True:
            self._woken = anyio.Event()
            due = await abandonable(self._poll_once)
            await clock.sleep(_SHORTEST_SLEEP_SECONDS if due else _AFTER_FAULT_SECONDS)
            with clock.move_on_after((due or 0) - clock.now()):
                await self._woken.wait()

    def _poll_once(self) -> float | None:
        """When to poll again, or None after a fault."""
        problem, now = self.problem, clock.now()
        # Our own posts come back as deliveries, and a busy repository sends many more.
        if hurried := self._hurried and now >= self._hurried_at + _BETWEEN_HURRIES_SECONDS:
            self._hurried, self._hurried_at = False, now
        try:
            self.poll(hurried=hurried)
        except (FlowError, OSError) as error:
            log.error("cannot see to the forge for now; nothing is lost", error=str(error))
            return None
        except Exception:  # noqa: BLE001
            # An answer of a shape that we do not know must not take the daemon down.
            log.error("a poll of the forge met a fault in agent-flow", traceback=traceback.format_exc())
            return None
        if self.problem != problem:
            self.project.daemon.wake()
        due = min((self._poller and self._poller.next_poll) or float("inf"), now + _LONGEST_SLEEP_SECONDS)
        return min(due, self._hurried_at + _BETWEEN_HURRIES_SECONDS) if self._hurried else due
