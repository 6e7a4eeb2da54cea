"""Suppressions, which users know as standing rules: dismissals that hold for the whole repository."""

from orchestrator.domain.events import Event
from orchestrator.domain.findings import Observation, SuppressionRef, most_severe
from orchestrator.domain.model import Model


class Suppression(SuppressionRef):
    at: float
    task: int
    finding: str
    reports: tuple[Observation, ...]
    """Every reviewer's version of the finding that it was made from."""

    @property
    def lead(self) -> Observation:
        return most_severe(self.reports)

    @property
    def overruling(self) -> SuppressionRef:
        return SuppressionRef(id=self.id, by=self.by, reason=self.reason)


class SuppressionList(Model):
    rules: tuple[Suppression, ...] = ()
    made: int = 0
    """How many there have ever been, so that no id is used twice."""


class RuleMade(Event):
    rule: Suppression


class RuleRemoved(Event):
    id: str
