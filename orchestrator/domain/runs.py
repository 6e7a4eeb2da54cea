"""What running an agent costs, and how it can fail."""

from typing import Literal

from orchestrator.domain.model import Model

Role = Literal["planner", "implementer", "tester", "reviewer", "verifier", "gardener"]
FailureKind = Literal[
    "auth", "limit", "transient", "context", "timeout", "crash", "malformed", "environment", "budget", "too_large"
]  # fmt: skip


class Failure(Model):
    kind: FailureKind
    message: str
    resets_at: float | None = None
    """When a limit ends, in seconds since the epoch, if the provider said."""


class Usage(Model):
    input_tokens: int = 0
    cached_tokens: int = 0
    """The part of the input that came from the provider's cache."""
    output_tokens: int = 0
    known_cost_usd: float = 0.0
    unpriced_runs: int = 0

    @classmethod
    def of(cls, inputs: int = 0, outputs: int = 0, cost_usd: float | None = None, cached: int = 0) -> "Usage":
        """One run's usage."""
        return cls(
            input_tokens=inputs,
            cached_tokens=cached,
            output_tokens=outputs,
            known_cost_usd=cost_usd or 0.0,
            unpriced_runs=int(cost_usd is None),
        )

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost_usd(self) -> float | None:
        """None as soon as one run's cost is unknown: a partial sum would read as the total."""
        return None if self.unpriced_runs else round(self.known_cost_usd, 6)

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: value + getattr(other, name) for name, value in self})


class Quota(Model):
    """One window of a subscription, as its CLI reports it."""

    used: float
    """From 0 to 1."""
    resets_at: float


PauseKind = Literal["operator", "limit", "auth", "outage", "reserve"]


class Pause(Model):
    harness: str | None
    """None means that every harness is paused."""
    kind: PauseKind
    reason: str
    since: float
    until: float | None = None
    """When a single run may try the provider again."""


class Activity(Model):
    """The one event type that every harness emits while it works."""

    kind: Literal["says", "tool", "notice"]
    text: str


class Refusal(Model):
    """A host that the sandbox kept a step from reaching."""

    target: str
    who: str
    remedy: str
    """The line of config that would allow it."""
