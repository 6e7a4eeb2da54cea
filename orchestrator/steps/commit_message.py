"""Words a task's commit message. `steps/message_rules.py` checks it."""

import re
import textwrap
from collections.abc import Iterable

from orchestrator.domain.commit_messages import CommitMessage, with_trailers
from orchestrator.domain.reports import ImplementerReport
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import is_blank, one_line, printable, unix_lines, without_colour
from orchestrator.forges.markup import safe_in_commit, safe_in_local_commit

TASK_TRAILER = "Agent-Flow-Task"
_WIDTH = 72
_LONGEST_BODY = 4000
_STAND_IN_NUMBER = 99999
"""For a pull request that is yet to be opened. It leaves room in the subject for the real one."""


def commit_title(task: Task) -> str:
    """A local task's title is the operator's own, and stays as typed. That of a part is the planner's."""
    if task.on_forge or task.source.issue:
        return safe_in_commit(task.spec.title)
    return safe_in_local_commit(task.spec.title) if task.part_of else task.spec.title


def message_from(task: Task, report: ImplementerReport | None) -> CommitMessage:
    """What the implementer proposes. If that has no body, its summary is one, and the title stands in for a subject."""
    escape = safe_in_commit if task.on_forge else safe_in_local_commit
    proposal, summary = (
        _plain(text) for text in ((report.commit_message or "", report.summary) if report else ("", ""))
    )
    if summary.removesuffix(".") == task.spec.title.removesuffix("."):
        summary = ""
    if proposal:
        first, _, rest = proposal.partition("\n")
        # Escaped as a whole, since a closing keyword may end the subject and its issue begin the body.
        subject, _, body = escape(f"{_unlike_a_trailer(one_line(first))}\n{rest.strip() or summary}").partition("\n")
    else:
        subject, body = _from_title(commit_title(task), escape(summary))
    if len(body) > _LONGEST_BODY:
        body = body[:_LONGEST_BODY] + "…"
    body = "\n".join(map(_wrapped, body.strip().split("\n")))
    return CommitMessage(text=f"{subject}\n\n{body}".strip(), is_proposed=bool(proposal))


def with_pull_number(task: Task, text: str) -> str:
    subject, gap, body = text.partition("\n")
    number = f" (#{task.pull.number if task.pull else _STAND_IN_NUMBER})"
    return subject.removesuffix(number) + number + gap + body


def with_approval(task: Task, text: str, approver: str, reviewers: Iterable[str]) -> str:
    reviewed = f"Agent-Flow-Reviewers: {', '.join(dict.fromkeys(reviewers))}"
    verdict = f"Agent-Flow-Override: {task.override}" if task.override else reviewed
    return with_trailers(text, [f"{TASK_TRAILER}: {task.id}", f"Approved-by: {approver}", verdict])


def _plain(text: str) -> str:
    return "" if is_blank(text) else printable(without_colour(unix_lines(text))).strip()


def _from_title(title: str, summary: str) -> tuple[str, str]:
    subject = title.removesuffix(".")
    if len(subject) <= _WIDTH:
        return subject, summary
    subject = textwrap.shorten(subject, _WIDTH, placeholder="…")
    return subject if subject != "…" else title[: _WIDTH - 1] + "…", f"{title}\n\n{summary}"


def _unlike_a_trailer(line: str) -> str:
    """An agent's line that would speak for a person, or for us, is quoted."""
    return f"> {line}" if re.match(r"(?i)\s*([\w-]+-by|agent-flow-[\w-]+)\s*:", line) else line


def _wrapped(line: str) -> str:
    indent = "  " if line.startswith(("- ", "* ")) else ""
    lines = textwrap.wrap(line, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(_unlike_a_trailer, lines))
