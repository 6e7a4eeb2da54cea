"""Merges two replies from the same reviewer, so that the later cannot silently drop a finding.

A reviewer replies twice when it corrects an error, and in a two-pass review: first without the implementer's claims,
then with them.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from orchestrator.domain.findings import Observation
from orchestrator.domain.panels import Answer
from orchestrator.review.ledger import DefectKey, defect_keys
from orchestrator.review.similarity import group

_Place = tuple[str | None, int | None] | None
"""A file and a line, or None for anywhere."""
_MAX_WORDINGS_COMPARED = 30


def findings_by_label(earlier: Answer) -> dict[str, Observation]:
    """The earlier reply's findings, under the labels (P1, P2, …) by which a later reply can withdraw them."""
    return {f"P{number}": observation for number, observation in enumerate(earlier.observations, 1)}


def carry_over(earlier: Answer, later: Answer) -> Answer:
    """The later answer, plus each earlier finding that it left out or made less severe without withdrawing it."""
    withdrawn = set((later.report.withdrawn if later.report else None) or ())
    labels, repeats = leading_labels(withdrawn), _Later(later.observations)
    observations = list(later.observations)
    for label, observation in findings_by_label(earlier).items():
        repeat = repeats.repeat_of(observation)
        retracted = label in labels or observation.issue in withdrawn
        if repeat is None:
            observations.append(observation.but(retracted=retracted or observation.retracted))
        elif observation.stops_approval and not retracted and not observations[repeat].stops_approval:
            observations[repeat] = observation
        elif observation.repro and not retracted and not observations[repeat].repro:
            observations[repeat] = observations[repeat].but(repro=observation.repro)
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


def leading_labels(withdrawn: Iterable[str]) -> set[str]:
    """The word that each entry of a reply's `withdrawn` begins with, such as P1 or F2."""
    return {match[1] for text in withdrawn if (match := re.match(r"\W*+(\w+)", text))}


class _Later:
    """A later reply's observations, indexed to find the one that repeats an earlier observation."""

    def __init__(self, observations: Sequence[Observation]) -> None:
        self._observations = observations
        self._by_key: dict[DefectKey, int] = {}
        self._by_issue: dict[tuple[_Place, str], int] = {}
        self._at: dict[_Place, list[int]] = defaultdict(list)
        for index, observation in enumerate(observations):
            for key in defect_keys(observation):
                self._by_key.setdefault(key, index)
            for place in ((observation.file, observation.line), None):
                self._by_issue.setdefault((place, observation.issue), index)
                self._at[place].append(index)

    def repeat_of(self, one: Observation) -> int | None:
        place = None if one.unverified else (one.file, one.line)
        exact = [self._by_issue.get((place, one.issue)), *map(self._by_key.get, defect_keys(one))]
        if found := [index for index in exact if index is not None]:
            return min(found)
        near = self._at[place][:_MAX_WORDINGS_COMPARED]
        return next((index for index in near if len(group([one.issue, self._observations[index].issue])) == 1), None)
