"""How a task's acceptance criteria stand on its current commit."""

from dataclasses import dataclass
from typing import Literal

from orchestrator.domain.evidence import NewTestResult
from orchestrator.domain.reports import CriterionAnswer
from orchestrator.domain.specs import Criterion
from orchestrator.domain.tasks import Task

CriterionState = Literal["manual", "unjudged", "met", "not_met"]


@dataclass(frozen=True)
class CriterionRow:
    criterion: Criterion
    answers: tuple[tuple[str, CriterionAnswer], ...]
    """Each reviewer's name and answer. Answers about an earlier commit are left out."""
    claim: str | None
    """The implementer's own evidence, which nothing has checked."""
    tests: tuple[NewTestResult, ...] = ()
    """Those that the implementer named for it, with what they did without the change and with it."""

    @property
    def state(self) -> CriterionState:
        """One reviewer who finds it unmet outweighs the others. No reviewer can settle a manual one."""
        if self.criterion.manual:
            return "manual"
        if not self.answers:
            return "unjudged"
        return "met" if all(answer.met for _, answer in self.answers) else "not_met"

    @property
    def evidence(self) -> str | None:
        """The evidence for the least favourable answer, for where there is room for only one."""
        answers = (answer for _, answer in self.answers)
        worst = min(answers, key=lambda answer: (answer.met, not answer.evidence), default=None)
        return worst.evidence if worst else None


def criteria_rows(task: Task) -> tuple[CriterionRow, ...]:
    reviews = task.panel.answers if task.panel and task.panel.head == task.head else {}
    given = [(name, c) for name, review in sorted(reviews.items()) if review.report for c in review.report.criteria]
    claims = {claim.id: claim.evidence for claim in (task.claims and task.claims.criteria) or () if claim.evidence}
    tests = {named.id: named.tests for named in task.current_evidence.criteria} if task.current_evidence else {}
    return tuple(
        CriterionRow(
            criterion,
            tuple((name, c) for name, c in given if c.id == criterion.id),
            claims.get(criterion.id),
            tests.get(criterion.id, ()),
        )
        for criterion in task.spec.criteria
    )
