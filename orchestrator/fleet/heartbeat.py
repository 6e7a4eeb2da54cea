"""A worker's heartbeat, which also renews the leases on its steps and takes the lead if nobody has it."""

import os
import socket
import threading
from collections.abc import Collection

from orchestrator import clock
from orchestrator.config.settings import Config
from orchestrator.core.state_machine import Stale
from orchestrator.domain.errors import Refused
from orchestrator.fleet.host import FleetHost, WorkerInfo
from orchestrator.harnesses.installed import detect
from orchestrator.project.daemon_status import DaemonInfo
from orchestrator.project.project import Project
from orchestrator.supervisor.job import StepKey

_DETECT_EVERY_SECONDS = 60


class Heartbeat:
    def __init__(self, project: Project, fleet: FleetHost) -> None:
        self.project, self.fleet = project, fleet
        self.leads = self._has_left = False
        self._lock = threading.Lock()
        self._detected: tuple[Config, float, tuple[str, ...]] | None = None
        self.session = fleet.worker_table.join(fleet.site, self._info())
        self._last = self._in_touch_since = clock.monotonic()

    def beat(self, steps: Collection[StepKey]) -> None:
        self.fleet.placements.renew(self.fleet.site, steps)
        with self._lock:
            if not self._has_left:
                self._announce()

    def leave(self, *, may_be_back: bool) -> None:
        """It is sent nothing more and does not lead. Its steps are still renewed."""
        with self._lock:
            self._has_left, self.leads = True, False
            self.fleet.worker_table.leave(self.session, self.fleet.config.stale_after if may_be_back else None)

    def _announce(self) -> None:
        config = self.fleet.config
        try:
            self.leads = self.fleet.worker_table.beat(self.session, self._info(), config.stale_after)
        except Stale:
            file = self.project.repository.git_dir / "agent-flow" / "id"
            advice = f"If one clone is a copy of the other, delete {file} in it."
            raise Refused("worker_replaced", f"Another worker has joined with this clone's id. {advice}") from None
        now = clock.monotonic()
        if now - self._last > config.stale_after:
            self._in_touch_since = now
        self._last = now

    @property
    def is_current(self) -> bool:
        return clock.monotonic() - self._last < self.fleet.config.stale_after

    @property
    def may_take_over(self) -> bool:
        """Just after an outage of the store every worker seems silent, so none is given up for a while."""
        return self.is_current and self._last - self._in_touch_since >= self.fleet.config.outage_grace

    def _info(self) -> str:
        config, low = self.fleet.config, self.project.limits().low_disk
        daemon = self.project.daemon.local() or DaemonInfo(
            pid=os.getpid(), host=socket.gethostname(), since=clock.now()
        )
        name, problem = config.name or daemon.host, low and low.delay.reason
        info = WorkerInfo(name=name, harnesses=self._harnesses(), slots=config.slots, daemon=daemon, problem=problem)
        return info.model_dump_json()

    def _harnesses(self) -> tuple[str, ...]:
        config, now, last = self.project.config(), clock.monotonic(), self._detected
        if last is None or last[0] is not config or now > last[1] + _DETECT_EVERY_SECONDS:
            usable = tuple(name for name, has_key in detect(config, self.project.settings).items() if has_key)
            self._detected = last = (config, now, usable)
        return last[2]
