"""Why a step gave up its thread, as the leader reads it from the store."""

from typing import Literal, Self

from orchestrator.config.settings import AgentConfig
from orchestrator.domain.errors import ForgeUnavailable
from orchestrator.domain.model import Model
from orchestrator.execution.context import Context, Postponed


class Postponement(Model):
    is_postponed: bool = False
    """Otherwise it was stopped."""
    harness: str | None = None
    model: str | None = None
    was_refused: bool = False
    trouble: tuple[Literal["auth", "limit", "transient"], str, float] | None = None

    @classmethod
    def of(cls, context: Context, postponed: Postponed | None) -> Self:
        if postponed is None:
            return cls()
        agent, trouble = postponed.agent or AgentConfig(), postponed.trouble
        return cls(
            is_postponed=True,
            harness=agent.harness,
            model=agent.model,
            was_refused=context.was_refused,
            trouble=trouble and (trouble.kind, trouble.message, trouble.retry_at),
        )

    @property
    def postponed(self) -> Postponed | None:
        agent = AgentConfig(harness=self.harness, model=self.model) if self.harness else None
        return Postponed(agent, self.trouble and ForgeUnavailable(*self.trouble)) if self.is_postponed else None
