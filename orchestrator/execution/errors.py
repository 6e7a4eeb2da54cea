"""The ways in which a step ends without its result."""

from orchestrator.config.settings import AgentConfig
from orchestrator.domain.runs import Failure, FailureKind


class StepFailure(Exception):
    """It is recorded as a `StepFailed` event, and the rules say what follows."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure

    @classmethod
    def of(cls, kind: FailureKind, message: str) -> "StepFailure":
        return cls(Failure(kind=kind, message=message))


class AgentUnavailable(Exception):
    """A pause or a budget keeps this agent from running. The step stays pending, and is run again when it may."""

    def __init__(self, agent: AgentConfig) -> None:
        self.agent = agent


class Postponed(Exception):
    """The step stays pending, and the scheduler says when it may run again."""
