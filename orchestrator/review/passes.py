"""A two-pass review: what the reviewer found before it read the implementer's claims."""

import re

from orchestrator.domain.findings import Observation
from orchestrator.domain.panels import Answer
from orchestrator.review.ledger import same_defect
from orchestrator.review.similarity import group


def labelled(first: Answer) -> dict[str, Observation]:
    """The first pass's findings under the labels by which the second can withdraw them."""
    return {f"P{number}": observation for number, observation in enumerate(first.observations, 1)}


def reconcile(first: Answer, second: Answer) -> Answer:
    """The second answer, plus whatever the first raised and the second passed over in silence."""
    withdrawn = (second.report.withdrawn if second.report else None) or ()
    observations = list(second.observations)
    for label, observation in labelled(first).items():
        repeat = next((i for i, other in enumerate(second.observations) if _repeats(observation, other)), None)
        retracted = any(re.match(rf"\W*{label}\b", text) or text == observation.issue for text in withdrawn)
        if repeat is None:
            observations.append(observation.but(retracted=retracted))
        elif observation.stops_approval and not retracted and not observations[repeat].stops_approval:
            observations[repeat] = observation
    return second.but(observations=tuple(observations))


def _repeats(one: Observation, other: Observation) -> bool:
    if same_defect(one, other):
        return True
    return (one.file, one.line) == (other.file, other.line) and len(group([one.issue, other.issue])) == 1
