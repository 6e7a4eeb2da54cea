"""Words for the tasks that are tied to one."""

from orchestrator.domain.relations import Relation
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing

RELATION_WORDS: dict[Relation, str] = {
    "whole": "It is a part of",
    "part": "Its parts",
    "earlier": "It comes after",
    "dependant": "Waiting for it",
}


def effect_of_cancelling(task: Task) -> str:
    """What cancelling it does to the others, in sentences. Empty if nothing."""
    parts, waiting = (
        [str(other.id) for other in task.related if other.is_open and other.relation in relations]
        for relations in (("part",), ("whole", "dependant"))
    )
    sentences = []
    if parts:
        sentences.append(f"Its open parts are cancelled with it: task {listing(parts, 20)}.")
    if waiting:
        sentences.append(f"Those that wait for it will ask whether to go on without it: task {listing(waiting, 20)}.")
    return " ".join(sentences)
