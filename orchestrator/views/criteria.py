"""How a task's acceptance criteria stand on its current commit."""

from dataclasses import dataclass
from typing import Literal

from orchestrator.domain.panels import Answer
from orchestrator.domain.reports import CriterionAnswer
from orchestrator.domain.specs import Criterion
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import is_blank
from orchestrator.views.evidence import EvidenceView, ResultRow
from orchestrator.views.phrases import evidence_line

CriterionState = Literal["manual", "unjudged", "met", "not_met"]


@dataclass(frozen=True)
class CriterionRow:
    criterion: Criterion
    answers: tuple[tuple[str, CriterionAnswer], ...]
    """Each reviewer's name and answer. Answers about an earlier commit are left out."""
    claim: str | None
    """The implementer's own evidence, which nothing has checked."""
    tests: tuple[ResultRow, ...] = ()
    """Those that the implementer named for it, with what they did without the change and with it."""
    expects_tests: bool = False

    @property
    def lacks_tests(self) -> bool:
        return self.expects_tests and not (self.tests or self.criterion.manual)

    @property
    def state(self) -> CriterionState:
        """One reviewer who finds it unmet outweighs the others. No reviewer can settle a manual one."""
        if self.criterion.manual:
            return "manual"
        if not self.answers:
            return "unjudged"
        return "met" if all(answer.met for _, answer in self.answers) else "not_met"

    @property
    def worst(self) -> tuple[str, CriterionAnswer] | None:
        """The least favourable answer, and of those the fullest, for where there is room for only one."""
        return min(self.answers, key=lambda pair: _rank(pair[1]), default=None)

    @property
    def evidence(self) -> str | None:
        """That answer's line and evidence, or that it gave none. None until a reviewer has answered."""
        return evidence_line(self.worst[1].place, self.worst[1].evidence) if self.worst else None

    @property
    def evidence_by_reviewer(self) -> list[tuple[str, str]]:
        return [(name, evidence_line(answer.place, answer.evidence)) for name, answer in self.answers]


def _rank(answer: CriterionAnswer) -> tuple[bool, ...]:
    return answer.met, is_blank(answer.evidence or ""), answer.line is None


def current_answers(task: Task) -> list[tuple[str, Answer]]:
    """Each reviewer's answer about the present commit."""
    return sorted(task.panel.answers.items()) if task.panel and task.panel.head == task.head else []


def criteria_rows(task: Task) -> tuple[CriterionRow, ...]:
    given = [(name, c) for name, review in current_answers(task) if review.report for c in review.report.criteria]
    claims = {claim.id: claim.evidence for claim in (task.claims and task.claims.criteria) or () if claim.evidence}
    shown = EvidenceView(task.current_evidence) if task.current_evidence else None
    return tuple(
        CriterionRow(
            criterion,
            tuple((name, c) for name, c in given if c.id == criterion.id),
            claims.get(criterion.id),
            shown.named_for(criterion.id) if shown else (),
            expects_tests=bool(shown and shown.evidence.tests != "not_needed"),
        )
        for criterion in task.spec.criteria
    )
