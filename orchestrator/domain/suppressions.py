"""Standing rules: dismissals that hold for the whole repository."""

from orchestrator.domain.events import Event
from orchestrator.domain.findings import Observation, Overruling, gravest
from orchestrator.domain.model import Model


class StandingRule(Overruling):
    at: float
    task: int
    finding: str
    reports: tuple[Observation, ...]
    """Every reviewer's version of the finding that it was made from."""

    @property
    def lead(self) -> Observation:
        return gravest(self.reports)

    @property
    def overruling(self) -> Overruling:
        return Overruling(id=self.id, by=self.by, reason=self.reason)


class RuleBook(Model):
    rules: tuple[StandingRule, ...] = ()
    made: int = 0
    """How many there have ever been, so that no id is used twice."""


class RuleMade(Event):
    rule: StandingRule


class RuleRemoved(Event):
    id: str
