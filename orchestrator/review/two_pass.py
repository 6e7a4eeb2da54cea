"""Merges two replies from the same reviewer, so that the later cannot silently drop a finding.

A reviewer replies twice when it corrects an error, and in a two-pass review: first without the implementer's claims,
then with them.
"""

import re

from orchestrator.domain.findings import Observation
from orchestrator.domain.panels import Answer
from orchestrator.review.ledger import same_defect
from orchestrator.review.similarity import group


def findings_by_label(earlier: Answer) -> dict[str, Observation]:
    """The earlier reply's findings, under the labels (P1, P2, …) by which a later reply can withdraw them."""
    return {f"P{number}": observation for number, observation in enumerate(earlier.observations, 1)}


def carry_over(earlier: Answer, later: Answer) -> Answer:
    """The later answer, plus each earlier finding that it left out or made less severe without withdrawing it."""
    withdrawn = (later.report.withdrawn if later.report else None) or ()
    observations = list(later.observations)
    for label, observation in findings_by_label(earlier).items():
        repeat = next((i for i, other in enumerate(later.observations) if _repeats(observation, other)), None)
        retracted = any(re.match(rf"\W*{label}\b", text) or text == observation.issue for text in withdrawn)
        if repeat is None:
            observations.append(observation.but(retracted=retracted or observation.retracted))
        elif observation.stops_approval and not retracted and not observations[repeat].stops_approval:
            observations[repeat] = observation
    return later.but(observations=tuple(observations))


def reconcile(first: Answer, second: Answer) -> Answer:
    """Merge the two passes. If the reviewer approved only after reading the claims, add a flag for the operator."""
    answer = carry_over(first, second)
    if first.report and second.report and first.report.status != "approved" == second.report.status:
        warning = f"its first pass said {first.report.status}, before it read the claims: {first.report.summary}"
        return answer.but(
            report=second.report.but(risk_review_flags=(*(second.report.risk_review_flags or ()), warning))
        )
    return answer


def _repeats(one: Observation, other: Observation) -> bool:
    if same_defect(one, other):
        return True
    same_place = one.unverified or (one.file, one.line) == (other.file, other.line)
    return same_place and (one.issue == other.issue or len(group([one.issue, other.issue])) == 1)
