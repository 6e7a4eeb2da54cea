"""Why a step came back from its worker, as the leader reads it from the store."""

from typing import Self

from orchestrator.config.settings import AgentConfig
from orchestrator.domain.errors import Trouble, Unavailable
from orchestrator.domain.model import Model
from orchestrator.supervisor.postponed import Postponement


class StoredPostponement(Model):
    is_postponed: bool = False
    """Otherwise it was stopped."""
    harness: str | None = None
    model: str | None = None
    was_refused: bool = False
    trouble: tuple[Trouble, str, float] | None = None

    @classmethod
    def of(cls, postponement: Postponement | None) -> Self:
        if postponement is None:
            return cls()
        agent, trouble = postponement.agent or AgentConfig(), postponement.trouble
        return cls(
            is_postponed=True,
            harness=agent.harness,
            model=agent.model,
            was_refused=postponement.was_refused,
            trouble=trouble and (trouble.kind, trouble.message, trouble.retry_at),
        )

    def restore(self) -> Postponement | None:
        agent = AgentConfig(harness=self.harness, model=self.model) if self.harness else None
        trouble = Unavailable(*self.trouble) if self.trouble else None
        return Postponement(agent, trouble, self.was_refused) if self.is_postponed else None
