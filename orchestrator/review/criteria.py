"""Matches a reviewer's answers to the task's criteria, which models like to paraphrase."""

import re
from collections.abc import Sequence

from orchestrator.domain.reports import CriterionAnswer
from orchestrator.domain.specs import Criterion
from orchestrator.review.similarity import stems

_MIN_OVERLAP = 1 / 3


def match_to_criteria(answers: Sequence[CriterionAnswer], criteria: Sequence[Criterion]) -> tuple[CriterionAnswer, ...]:
    """The answers, each with the id of the criterion that it clearly answers, or with None."""
    ids = [_exact_match(answer, criteria) for answer in answers]
    # Only a clear best match counts, and among all criteria: a second answer to one
    # criterion must not be taken for the missing answer to a similar one.
    wanted = {criterion.id: stems(criterion.text) for criterion in criteria}
    for index, answer in enumerate(answers):
        if ids[index] is None and wanted:
            said = stems(answer.criterion or "")
            (best, best_id), *others = sorted(((_overlap(said, w), i) for i, w in wanted.items()), reverse=True)
            if best[0] >= _MIN_OVERLAP and not (others and others[0][0] == best):
                ids[index] = best_id
    return tuple(answer.but(id=found) for answer, found in zip(answers, ids, strict=True))


def _exact_match(answer: CriterionAnswer, criteria: Sequence[Criterion]) -> str | None:
    text = answer.criterion or ""
    label = re.match(r"\W*(C\d+)\b", text, re.IGNORECASE)
    for found in (
        (c.id for c in criteria if c.id == answer.id),
        (c.id for c in criteria if c.text == text),
        (c.id for c in criteria if _words(c.text) == _words(text) != []),
        (c.id for c in criteria if label and c.id == label[1].upper()),
    ):
        if match := next(found, None):
            return match
    return None


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _overlap(one: frozenset[str], other: frozenset[str]) -> tuple[float, float]:
    """The shared words as a fraction of the shorter text, and then, to break ties, of both texts together."""
    shared = len(one & other)
    return (shared / min(len(one), len(other)), shared / len(one | other)) if shared else (0.0, 0.0)
