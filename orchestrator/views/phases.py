"""What each phase of a task is called, where people read it."""

from typing import NamedTuple

from orchestrator.domain.phases import Phase


class PhaseWords(NamedTuple):
    label: str
    """For a tag in a list."""
    heading: str
    """For a page that follows the task as it goes."""
    comment: str
    """For the status comment on a forge. A short phase repeats the one before it, which saves an edit."""


PHASE_WORDS: dict[Phase, PhaseWords] = {
    "queued":       PhaseWords("queued",       "Queued",                             "Queued"),
    "planning":     PhaseWords("planning",     "Planning",                           "Planning"),
    "implementing": PhaseWords("implementing", "Implementing",                       "Implementing"),
    "checking":     PhaseWords("checking",     "Running the gates",                  "Implementing"),
    "reviewing":    PhaseWords("reviewing",    "Reviewing",                          "In review"),
    "publishing":   PhaseWords("publishing",   "Publishing",                         "In review"),
    "ci":           PhaseWords("waits for CI", "Waiting for CI",                     "Waiting for CI"),
    "triage":       PhaseWords("triage",       "Weighing the maintainers' feedback", "Reading your feedback"),
    "veto":         PhaseWords("veto window",  "About to merge by itself",           "About to merge by itself"),
    "approval":     PhaseWords("approval",     "Waiting for your approval",          "Waiting for your approval"),
    "merging":      PhaseWords("merging",      "Merging",                            "Merging"),
    "escalated":    PhaseWords("escalated",    "Waiting for your answer",            "Waiting for your answer"),
    "taken":        PhaseWords("taken",        "Being worked on by hand",            "Being worked on by hand"),
    "done":         PhaseWords("done",         "Done",                               "Done"),
    "cancelled":    PhaseWords("cancelled",    "Cancelled",                          "Cancelled"),
}  # fmt: skip
