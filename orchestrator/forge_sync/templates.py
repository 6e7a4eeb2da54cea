"""What we write on the forge. Every word that an agent or an issue supplied goes through `markup`."""

import time
from collections.abc import Iterable, Iterator

from orchestrator.core.auto_merge import needs_a_person
from orchestrator.core.warnings import warnings_for
from orchestrator.domain.escalations import Escalation
from orchestrator.domain.findings import Finding
from orchestrator.domain.forge import Reply
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import printable
from orchestrator.forges.markup import fenced, safe, safe_line, suggestion
from orchestrator.forges.models import CheckState
from orchestrator.review.ledger import ranked
from orchestrator.views.phrases import cost, effect, ending, takes_answer

_MAX_ROWS = 50
_LONGEST_PATCH = 40_000
_LONGEST_SUMMARY = 8_000
_LONGEST_QUESTION = 48_000
"""An agent's question never comes with a patch, so it can use that room too."""
# Short phases share the words of the phase before them, which saves an edit of the comment.
_DOING = {
    "queued": "Queued",
    "planning": "Planning",
    "implementing": "Implementing",
    "checking": "Implementing",
    "reviewing": "In review",
    "publishing": "In review",
    "ci": "Waiting for CI",
    "triage": "CiStatus your feedback",
    "veto": "About to merge by itself",
    "approval": "Waiting for your approval",
    "merging": "Merging",
    "escalated": "Waiting for your answer",
    "taken": "Being worked on by hand",
    "done": "Done",
    "cancelled": "Cancelled",
}


def status_key(task: Task) -> str:
    return f"task {task.id} status"


def question_key(task: Task) -> str:
    """Identifies the question's comment. Each answer starts a new epoch, so each question is a new notification."""
    asked = task.escalation
    epoch = task.epoch if asked is None or asked.epoch is None else asked.epoch
    return f"task {task.id} question {epoch} {asked and asked.kind}"


def _page(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def _section(title: str, rows: Iterable[str], header: str = "", most: int = _MAX_ROWS) -> str:
    lines = list(rows)
    rule = [header, "|---" * (header.count("|") - 1) + "|"] if header else []
    more = f"And {len(lines) - most} more." if len(lines) > most else ""
    return _page(f"### {title}", "\n".join([*rule, *lines[:most]]), more) if lines else ""


def description(task: Task) -> str:
    """The pull request's body. Its closing line comes first, where no limit on length can cut it off."""
    classification = task.frozen.classification
    gates = ", ".join(f"{safe_line(gate.name)} {gate.outcome}" for gate in task.gates) or "none are configured"
    reasons = "".join(f"\n  - {safe_line(reason)}" for reason in classification.reasons)
    accepted = f", accepted over a `{task.override}` escalation" if task.override else ""
    facts = (
        f"- Commit: {task.head}, from round {task.round}",
        f"- Verdict: {task.verdict or 'none'}{accepted}",
        f"- Gates: {gates}",
        f"- Risk: {classification.risk_level}{reasons}",
        f"- Cost: {cost(task.usage)}",
    )
    flags = (f"{flag.file}: {flag.detail}" if flag.file else flag.detail for flag in warnings_for(task))
    return _page(
        f"Closes #{task.source.issue}" if task.source.issue else "",
        safe(task.claims.summary) if task.claims else "",
        _section("Checks", facts),
        _section("Look at", (f"- {safe_line(flag)}" for flag in flags)),
        _section("Criteria", _criteria(task), "| | Criterion | Met | Evidence |", most=len(task.spec.criteria)),
        _section("Decisions", (f"- {safe_line(text)}" for text in (task.claims and task.claims.decisions) or ())),
    )


def _criteria(task: Task) -> Iterator[str]:
    panel = task.panel if task.panel and task.panel.head == task.head else None
    answers = [c for a in (panel.answers.values() if panel else ()) if a.report for c in a.report.criteria]
    claims = {claim.id: claim.evidence for claim in (task.claims and task.claims.criteria) or () if claim.evidence}
    for criterion in task.spec.criteria:
        worst = min((a for a in answers if a.id == criterion.id), key=lambda a: (a.met, not a.evidence), default=None)
        claim = f"The implementer says: {claims[criterion.id]}" if criterion.id in claims else ""
        met = (
            "for you to check"
            if criterion.manual
            else "not judged"
            if worst is None
            else "yes"
            if worst.met
            else "**no**"
        )
        evidence = (worst and worst.evidence) or claim
        yield f"| {criterion.id} | {safe_line(criterion.text)} | {met} | {safe_line(evidence)} |"


def status(task: Task, notice: str = "") -> str:
    facts = [f"agent-flow task {task.id}", *([f"round {task.round}", f"cost {cost(task.usage)}"] if task.round else [])]
    history = (
        f"- Round {failed_round.round}: {safe_line(failed_round.detail, 300)}"
        for failed_round in reversed(task.failed_rounds)
    )
    return _page(
        f"**{_DOING[task.phase]}** · {' · '.join(facts)}",
        _delay(task),
        notice,
        f"Not merged: {safe_line(task.merge_problem, 1000)}" if task.merge_problem and not task.is_closed else "",
        _next(task),
        _section("Findings", map(_row, ranked(task.findings)), "| | State | From | Where | Finding |"),
        _section("Sent back", history, most=10),
    )


def pointer(task: Task) -> str:
    """What the status comment on the issue is reduced to, once there is a pull request to point to."""
    where = f"agent-flow task {task.id} · #{task.pull_request.number}"
    return _page(f"**{_DOING[task.phase]}** · {where}", _next(task)) if task.is_closed else f"**Proposed** · {where}"


def _delay(task: Task) -> str:
    if task.phase == "queued" and task.source.depends_on:
        return f"It starts once these are closed: {', '.join(f'#{n}' for n in task.source.depends_on)}."
    return f"Delayed: {safe_line(task.delay.reason)}" if task.delay else ""


def _next(task: Task) -> str:
    if task.phase == "done":
        return (
            f"Merged as {task.merged}."
            if task.merged
            else "Approved, and left for you to merge."
            if task.change
            else ending(task)
        )
    if task.phase == "cancelled":
        return "To start again, put the label on the issue anew." if task.source.issue else ""
    if task.phase not in ("veto", "approval"):
        return ""
    head, lines = task.frozen.head, []
    if task.phase == "veto":
        due = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(task.merges_at))
        lines.append(f"It merges at {due}, unless you comment or say `/agent-flow hold`.")
    elif task.rules.veto_window is not None and (reason := needs_a_person(task)):
        lines.append(f"It does not merge by itself: {reason}.")
    lines.append(f"To approve {head}, approve this pull request or comment `/agent-flow approve {head[:12]}`.")
    lines.append("To send it back, request changes or say what should change. `/agent-flow cancel` gives it up.")
    return " ".join(lines)


def _row(finding: Finding) -> str:
    closing = finding.remarks[-1].text if finding.remarks and not finding.is_open else ""
    state = finding.severity if finding.state == "open" else finding.state
    words = safe_line(finding.issue, 300) + (f" ({safe_line(closing, 200)})" if closing else "")
    return (
        f"| {finding.id} | {state} | {safe_line(', '.join(finding.found_by))} | {safe_line(finding.place)} | {words} |"
    )


def commit_status(task: Task, *, is_reviewed: bool = False) -> tuple[CheckState, str]:
    """The status for the pull request's head. It reflects our review, so that a branch rule can require it."""
    if is_reviewed or task.phase in ("ci", "veto", "approval", "merging") or (task.phase == "done" and task.approval):
        return "passed", f"Accepted over a {task.override} escalation" if task.override else "The reviewers approve"
    return ("failed", _DOING[task.phase]) if task.phase in ("escalated", "cancelled") else ("pending", "Being reworked")


def question(task: Task, patch: str = "") -> str:
    """`patch` holds the protected edits, which are on no branch of the forge for anybody to read."""
    assert task.escalation is not None
    rows = []
    for option in task.escalation.options:
        answer = " YOUR ANSWER" if takes_answer(task, option) else ""
        rows.append(f"| `/agent-flow resolve {option}{answer}` | {effect(task, option)} |")
    if blocker := next((finding for finding in task.findings if finding.blocks), None):
        rows.append(f"| `/agent-flow dismiss {blocker.id} WHY` | Overrule a finding for good. |")
    cut = f"**This is not all of it.** Read the rest with `agent-flow diff {task.id}` before you accept."
    return _page(
        f"**Task {task.id} needs your answer** · `{task.escalation.kind}`",
        _summary(task, task.escalation),
        _section("Options", rows, "| Comment | Effect |"),
        _page(
            "### The protected edits",
            cut if len(patch) > _LONGEST_PATCH else "",
            "They have not been pushed. A change to CI would run with this repository's secrets.",
            fenced(printable(patch.replace("\r\n", "\n"))[:_LONGEST_PATCH], "diff"),
        )
        if patch
        else "",
    )


def _summary(task: Task, escalation: Escalation) -> str:
    """A comment has a size limit, so a longer summary says where the rest is."""
    text = printable(escalation.summary)
    limit = _LONGEST_QUESTION if escalation.question else _LONGEST_SUMMARY
    cut = f"**This is not all of it.** `agent-flow show {task.id}` has the rest." if len(text) > limit else ""
    return _page(fenced(text[:limit]), cut)


def question_of_a_part(task: Task) -> str:
    """A part's question, to post on the whole task's issue. A command there would apply to the whole task."""
    assert task.escalation is not None
    return _page(
        f"**Task {task.id}, a part of this, needs your answer** · `{task.escalation.kind}`",
        _summary(task, task.escalation),
        f"A comment here does not reach it. Answer in the console, or run `agent-flow show {task.id}` for the options.",
    )


def reply(entry: Reply) -> str:
    return f"That was not acted on. {safe_line(entry.text, 1000)}"


def finding_note(finding: Finding, *, with_suggestion: bool) -> str:
    lead = finding.lead
    # Gitea anchors a comment to one line, so the span that a suggestion replaces is said in words too.
    span = (
        f" · lines {lead.line}-{lead.end_line}" if with_suggestion and (lead.end_line or 0) > (lead.line or 0) else ""
    )
    return _page(
        f"**{finding.id}, {finding.severity}** · {safe_line(', '.join(finding.found_by))}{span}",
        safe(lead.issue, 2000),
        safe(lead.evidence, 2000),
        safe(lead.suggestion or "", 2000),
        suggestion(lead.replacement) if with_suggestion and lead.replacement is not None else "",
    )


def review(task: Task, unplaced: Iterable[Finding]) -> str:
    return _page(
        f"The reviewers' verdict on {task.head} is `{task.verdict}`, with these findings still open.",
        _section("Not on a line of the diff", map(_row, unplaced), "| | State | From | Where | Finding |"),
    )
