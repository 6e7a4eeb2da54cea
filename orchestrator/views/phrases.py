"""Words that the console, the terminal and notifications share."""

from orchestrator.core.escalations import ABOUT_THE_PLAN, ABOUT_THE_REVIEW
from orchestrator.core.warnings import warnings_for
from orchestrator.domain.findings import Finding
from orchestrator.domain.runs import Usage
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import one_line
from orchestrator.review.ledger import ranked

_EFFECTS = {
    ("plan_approval", "accept"): "Implement this plan.",
    ("plan_approval", "retry"): "Plan again, with your answer.",
    ("already_done", "accept"): "Close it as done.",
    ("already_done", "retry"): "Implement it all the same, with your answer.",
    ("split", "accept"): "Queue these parts as tasks.",
    ("split", "retry"): "Plan again, with your answer.",
}


def cost(usage: Usage) -> str:
    if usage.cost_usd is not None:
        return f"${usage.cost_usd:.2f}"
    return f"at least ${usage.known_cost_usd:.2f}" if usage.known_cost_usd >= 0.005 else "unknown"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours >= 48:
        return f"{hours // 24} d {hours % 24} h"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def in_the_way(task: Task) -> list[Finding]:
    """The findings that its escalation is about."""
    is_about_them = task.escalation and task.escalation.kind in ABOUT_THE_REVIEW
    return [finding for finding in ranked(task.findings) if finding.blocks] if is_about_them else []


def gist(task: Task) -> str:
    """What a waiting task asks of the operator, in one line."""
    if task.escalation:
        blockers = [f"{finding.id}: {finding.issue}" for finding in in_the_way(task)]
        return one_line(" ".join([task.escalation.headline, *blockers[:1]]), 400)
    if task.merge_problem:
        return one_line(f"Not merged: {task.merge_problem}", 400)
    flags = len(list(warnings_for(task)))
    verdict = "The reviewers approve" if task.verdict == "approve" else "Accepted without the reviewers' approval"
    return f"{verdict}, in round {task.round}." + (f" {counted(flags, 'thing')} to look at." if flags else "")


def effect(task: Task, option: str) -> str:
    """What an answer to the task's escalation does."""
    escalation = task.escalation
    if option == "cancel" or escalation is None:
        return "Give the task up. Its work stays in git."
    if (escalation.kind, option) in _EFFECTS:
        return _EFFECTS[escalation.kind, option]
    if option == "fix":
        return "Make mending the base this task's job."
    if escalation.kind == "protected_path":
        return "Allow exactly these edits." if option == "accept" else "Have the implementer revert them."
    if option == "accept":
        return "Take it to approval as it is."
    if escalation.kind == "budget":
        return "Go on, under a raised cap or with one more budget."
    if escalation.kind == "needs_human" and escalation.redo:
        return "Plan again, with your answer."
    return "Run what failed again." if escalation.redo else "Another round, with your answer."


def takes_answer(task: Task, option: str) -> bool:
    """Whether this option is meant to come with a message, which a planner or an implementer then reads."""
    escalation = task.escalation
    if escalation is None or option != "retry" or escalation.kind in ("protected_path", "budget"):
        return False
    return not escalation.redo or escalation.kind in ("needs_human", *ABOUT_THE_PLAN)


def ending(task: Task) -> str:
    """One sentence on how a task came to be done."""
    if task.merged:
        return f"Merged into {task.base_branch} as {task.merged[:12]}."
    if task.parts:
        return f"Done in its parts: tasks {', '.join(map(str, task.parts))}."
    return f"Accepted, and left on {task.branch}." if task.change else "It had been done already."
