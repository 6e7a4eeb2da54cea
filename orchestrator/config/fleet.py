"""The [store] and [fleet] tables, with which several machines share the work."""

from typing import Annotated

from pydantic import Field

from orchestrator.config.values import Name, Seconds, Table, matching

_Url = Annotated[str, matching(r"postgres(ql)?://\S*", 'give an address such as "postgresql://db.example/agent_flow"')]
_GitRemote = Annotated[str, matching(r"[^\s\0-][^\0\n]*", 'give the name or address of a git remote, such as "origin"')]
_MAX_HEARTBEAT_SECONDS = 5


class StoreConfig(Table):
    url: _Url | None = None


class FleetConfig(Table):
    remote: _GitRemote = "origin"
    takeover: Annotated[Seconds, Field(ge=1)] = 300
    name: Name | None = None
    """This worker's name."""
    slots: Annotated[int, Field(ge=0, strict=True)] = 4
    """How many tasks this worker takes at once."""

    @property
    def heartbeat_interval(self) -> float:
        """The seconds between a worker's heartbeats."""
        return min(self.takeover / 5, _MAX_HEARTBEAT_SECONDS)

    @property
    def stale_after(self) -> float:
        """The seconds without a heartbeat after which a worker gets no new work and stops being the leader.

        This is much shorter than `takeover`, because no work is lost if the worker turns out to be alive.
        """
        return 3 * self.heartbeat_interval

    @property
    def outage_grace(self) -> float:
        """The seconds that a host waits after reconnecting before it declares any worker dead.

        After a database outage every worker's heartbeat is old, so all of them need time to send a new one.
        """
        return 6 * self.heartbeat_interval
