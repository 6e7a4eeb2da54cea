"""The message of the commit that lands."""

import re
import textwrap

from orchestrator.core.rounds import current_panel
from orchestrator.domain.approvals import Approval
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import printable, unix_lines, without_colour
from orchestrator.forges.markup import safe_in_commit, safe_in_local_commit

TASK_TRAILER = "Agent-Flow-Task"
_WIDTH = 72
_LONGEST_BODY = 4000


def commit_title(task: Task) -> str:
    """A local task's title is the operator's own, and stays as typed. That of a part is the planner's."""
    if task.on_forge or task.source.issue:
        return safe_in_commit(task.spec.title)
    return safe_in_local_commit(task.spec.title) if task.part_of else task.spec.title


def commit_message(task: Task, approval: Approval) -> str:
    title = commit_title(task)
    subject = title.removesuffix(".")
    summary = printable(without_colour(unix_lines(task.claims.summary if task.claims else ""))).strip()
    if summary.removesuffix(".") == task.spec.title.removesuffix("."):
        summary = ""
    summary = safe_in_commit(summary) if task.on_forge else safe_in_local_commit(summary)
    if len(subject) > _WIDTH:
        subject, summary = (
            textwrap.shorten(subject, _WIDTH, placeholder="…"),
            f"{title}\n\n{summary}",
        )
        subject = subject if subject != "…" else title[: _WIDTH - 1] + "…"
    if len(summary) > _LONGEST_BODY:
        summary = summary[:_LONGEST_BODY] + "…"
    trailers = [f"{TASK_TRAILER}: {task.id}", f"Approved-by: {approval.by}"]
    if task.override:
        trailers.append(f"Agent-Flow-Override: {task.override}")
    else:
        reviewers = dict.fromkeys(assignment.reviewer for assignment in current_panel(task).assignments)
        trailers.append(f"Agent-Flow-Reviewers: {', '.join(reviewers)}")
    body = "\n".join(map(_wrapped, summary.strip().split("\n")))
    if task.on_forge and task.pull:
        subject += f" (#{task.pull.number})"
    return "\n\n".join(part for part in (subject, body, "\n".join(trailers)) if part) + "\n"


def _wrapped(line: str) -> str:
    """A line of the agent's summary. One that looks like a trailer is quoted, so that it is not one."""
    if re.match(r"(?i)\s*([\w-]+-by|agent-flow-[\w-]+)\s*:", line):
        line = f"> {line}"
    indent = "  " if line.startswith(("- ", "* ")) else ""
    return textwrap.fill(line, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
