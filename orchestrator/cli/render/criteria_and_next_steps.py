"""What the terminal works out about a task by itself: how its criteria stand, and what to do next."""

from collections.abc import Iterator

from orchestrator.cli.render.text import local_time
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import one_line
from orchestrator.views.phrases import effect, takes_answer


def criteria_lines(task: Task) -> Iterator[str]:
    """Each criterion, with the least favourable answer that a reviewer of the current head gave to it."""
    panel = task.panel if task.panel and task.panel.head == task.head else None
    reports = [answer.report for answer in panel.answers.values() if answer.report] if panel else []
    for criterion in task.spec.criteria:
        answers = [answer for report in reports for answer in report.criteria if answer.id == criterion.id]
        worst = min(answers, key=lambda answer: answer.met, default=None)
        mark = "[manual] " if criterion.manual else "" if worst is None else "[met] " if worst.met else "[NOT MET] "
        yield f"{criterion.id} {mark}{criterion.text}"
        if worst and worst.evidence:
            yield f"     {one_line(worst.evidence, 400)}"


def next_steps(task: Task) -> Iterator[tuple[str, str]]:
    """The commands to suggest now, each with what it does."""
    number = task.id
    if task.phase in ("veto", "approval", "escalated") and task.change and task.change.classification.files:
        yield f"show {number}", "read the review"
        yield f"diff {number}", "read the change"
    if task.phase == "veto":
        yield f"hold {number}", f"or it merges by itself, from {local_time(task.pending[0].not_before)}"
    if task.phase in ("veto", "approval"):
        yield f"approve {number} --head {task.frozen.head[:12]}", "approve exactly this commit"
        yield f'rework {number} -m "..."', "send it back"
        yield f"cancel {number}", "give it up"
    elif escalation := task.escalation:
        for option in escalation.options[:-1]:
            words = ' -m "..."' if takes_answer(task, option) else ""
            does = effect(task, option)
            yield f"resolve {number} {option}{words}", does[0].lower() + does[1:].rstrip(".")
        if blocker := next((finding for finding in task.findings if finding.blocks), None):
            yield f'dismiss {number} {blocker.id} -m "..."', "overrule a finding"
        yield f"take {number}", "work on it yourself"
        yield f"resolve {number} cancel", "give it up"
    elif task.phase == "taken":
        yield f"take {number}", "print where its checkout is"
        yield f"handback {number}", "send your commits through the gates and review"
    elif not task.is_closed:
        yield f"resume {number}", "run it now, or follow it"
        yield "serve", "run every task as soon as it can"
