"""Which runs leave a CLI's session that the next run can resume."""

from dataclasses import dataclass, field

from orchestrator.domain.runs import Usage
from orchestrator.harnesses.base import AgentResult

PROVIDERS_FAULTS = ("transient", "limit", "auth")


@dataclass(frozen=True)
class Session:
    harness: str
    id: str | None = None
    """None for one that has yet to begin."""
    used: Usage = field(default_factory=Usage)
    """What its runs reported, with no price of ours. Some CLIs report running totals, from which this is taken off."""

    def on(self, harness: str) -> "Session":
        """No harness can resume another's."""
        return self if harness == self.harness else Session(harness)

    def after(self, result: AgentResult, *, has_worked: bool) -> "Session":
        """After any other failure than the provider's, its contents and totals are unknown, so a new one begins."""
        reply = result.reply
        is_whole = isinstance(reply, str) or (reply.kind in PROVIDERS_FAULTS and (has_worked or self.id))
        if is_whole and result.session:
            return Session(self.harness, result.session, self.used + result.usage)
        return Session(self.harness)
