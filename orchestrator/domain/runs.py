"""What running an agent costs, and how it can fail."""

from typing import Literal

from orchestrator.domain.model import Model

Role = Literal["implementer", "reviewer", "verifier"]
FailureKind = Literal[
    "auth", "limit", "transient", "context", "timeout", "crash", "malformed", "environment"
]  # fmt: skip


class Failure(Model):
    kind: FailureKind
    message: str
    resets_at: float | None = None
    """When a limit ends, in seconds since the epoch, if the provider said."""


class Usage(Model):
    input_tokens: int = 0
    """Cached ones included."""
    output_tokens: int = 0
    known_cost_usd: float = 0.0
    unpriced_runs: int = 0

    @classmethod
    def of(cls, input_tokens: int = 0, output_tokens: int = 0, cost_usd: float | None = None) -> "Usage":
        """One run's usage."""
        return cls(
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            known_cost_usd=cost_usd or 0.0,
            unpriced_runs=int(cost_usd is None),
        )

    @property
    def cost_usd(self) -> float | None:
        """None as soon as one run's cost is unknown: a partial sum would read as the total."""
        return None if self.unpriced_runs else round(self.known_cost_usd, 6)

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            known_cost_usd=self.known_cost_usd + other.known_cost_usd,
            unpriced_runs=self.unpriced_runs + other.unpriced_runs,
        )


class Activity(Model):
    """The one event type that every harness emits while it works."""

    kind: Literal["says", "tool", "notice"]
    text: str
