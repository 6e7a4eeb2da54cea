"""What we write on the forge. Every word that an agent or an issue supplied goes through `markup`."""

import time
from collections.abc import Iterable, Iterator

from orchestrator.domain.changes import Flag
from orchestrator.domain.escalations import Escalation
from orchestrator.domain.findings import Finding
from orchestrator.domain.forge import Reply
from orchestrator.domain.repro import MAX_SCRIPT_CHARACTERS, Script
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing, one_line, printable
from orchestrator.forges.markup import fenced, literal, safe, safe_line, suggestion
from orchestrator.forges.models import Address, CheckState
from orchestrator.views.criteria import CriterionRow, CriterionState, current_answers
from orchestrator.views.evidence import NO_TEST_NAMED, Mark, Statement, UncheckedRow
from orchestrator.views.phrases import NOTHING_TRIED, cost, flag_line
from orchestrator.views.repro import script_summary
from orchestrator.views.task import TaskView

_MAX_ROWS = 50
_MAX_EVIDENCE_ROWS = 25
_LONGEST_LINK = 400
_LONGEST_STATUS = 140
_LONGEST_PATCH = 40_000
_LONGEST_SUMMARY = 8_000
_LONGEST_QUESTION = 48_000
"""An agent's question never comes with a patch, so it can use that room too."""
_MET: dict[CriterionState, str] = {
    "manual": "for you to check",
    "unjudged": "not judged",
    "met": "yes",
    "not_met": "**no**",
}
_MARKS: dict[Mark, str] = {"yes": "✓", "no": "**✕**", "maybe": "**!**", "unknown": "·"}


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


def description(task: Task, address: Address) -> str:
    """The pull request's body. Its closing line comes first, where no limit on length can cut it off."""
    view, classification = TaskView(task), task.current_change.classification
    gates = ", ".join(f"{safe_line(gate.name)} {gate.outcome}" for gate in task.gates) or "none are configured"
    reasons = "".join(f"\n  - {safe_line(reason)}" for reason in classification.reasons)
    accepted = f", accepted over the escalation `{task.override}`" if task.override else ""
    if task.verdict == "approve" and view.verdict.mark == "maybe":
        accepted = f". {safe_line(view.verdict.text)}"
    facts = (
        f"- Commit: {task.head}, from round {task.round}",
        f"- Verdict: {task.verdict or 'none'}{accepted}",
        f"- Gates: {gates}",
        f"- Risk: {classification.risk_level}{reasons}",
        f"- Cost: {cost(task.usage)}",
    )
    return _page(
        f"Closes #{task.source.issue}" if task.source.issue else "",
        safe(task.claims.summary) if task.claims else "",
        f"### Commit message\n\n{fenced(safe(task.commit_message.text))}" if task.commit_message else "",
        _section("Checks", facts),
        _section(f"Evidence for {task.current_change.head[:12]}", _evidence(view, address)),
        _section("Look at", map(_flag, view.to_look_at)),
        _section(
            "Criteria", map(_criterion, view.criteria), "| | Criterion | Met | Evidence |", most=len(view.criteria)
        ),
        _section("Tests", _tests(view), "| For | Test | Result |", most=_MAX_EVIDENCE_ROWS),
        _section("What the reviewers tried", _tried(task), most=20),
        _section("Decisions", (f"- {safe_line(text)}" for text in (task.claims and task.claims.decisions) or ())),
    )


def _flag(flag: Flag) -> str:
    names_tests = flag.kind in ("tests_prove_nothing", "independent_tests_fail")
    return f"- {(literal if names_tests else safe_line)(flag_line(flag), 500)}"


def _evidence(view: TaskView, address: Address) -> Iterator[str]:
    if view.why_no_evidence:
        yield f"None: {view.why_no_evidence}."
    if (shown := view.evidence) is None:
        return
    yield _statement(shown.tests)
    if shown.lines:
        yield _statement(shown.lines)
        rows = shown.unchecked
        yield from (_unchecked(row, address, shown.evidence.head) for row in rows[:_MAX_EVIDENCE_ROWS])
        if rest := rows[_MAX_EVIDENCE_ROWS:]:
            yield f"  - And {len(rest)} more, which `agent-flow show {view.task.id} --json` lists."
    if shown.independent:
        yield _statement(shown.independent)


def _statement(statement: Statement) -> str:
    return f"- {_MARKS[statement.mark]} {literal(statement.text, 500)}"


def _unchecked(row: UncheckedRow, address: Address, head: str) -> str:
    url, place = address.lines_url(head, row.lines.file, row.lines.line, row.lines.end_line), literal(row.place, 220)
    return f"  - {f'[{place}]({url})' if len(url) <= _LONGEST_LINK else f'In {place}'}: {literal(row.reason)}"


def _tests(view: TaskView) -> Iterator[str]:
    """What each test did without the change and with it."""
    named = [(row.criterion.id, test) for row in view.criteria for test in row.tests]
    others = [("", test) for test in view.evidence.other_tests] if view.evidence else []
    if bare := [row.criterion.id for row in view.criteria if row.lacks_tests]:
        yield f"| {listing(bare, 20)} | {NO_TEST_NAMED} | |"
    for criterion, test in (*named, *others):
        yield f"| {criterion} | {literal(test.name)} | {_MARKS[test.mark]} {test.result} |"


def _criterion(row: CriterionRow) -> str:
    is_bare = not (row.worst and row.worst[1].evidence)
    claim = f"The implementer says: {row.claim}" if row.claim and is_bare else ""
    evidence = ". ".join(filter(None, (row.evidence, claim)))
    return f"| {row.criterion.id} | {safe_line(row.criterion.text)} | {_MET[row.state]} | {safe_line(evidence)} |"


def _tried(task: Task) -> Iterator[str]:
    for name, answer in current_answers(task):
        attempts = (answer.report.tried or [NOTHING_TRIED]) if answer.report else ()
        yield from (f"- {safe_line(name)}: {safe_line(attempt, 300)}" for attempt in attempts)


def status(task: Task) -> str:
    view = TaskView(task)
    facts = [f"agent-flow task {task.id}", *([f"round {task.round}", f"cost {cost(task.usage)}"] if task.round else [])]
    left_links = (f"- {literal(left.link)}: {literal(left.why)}" for left in task.spec.left_links)
    history = (
        f"- Round {each.round}: {(literal if each.cause == 'evidence' else safe_line)(each.detail, 300)}"
        for each in reversed(task.failed_rounds)
    )
    return _page(
        f"**{view.phase_words.comment}** · {' · '.join(facts)}",
        _delay(view),
        f"Not merged: {safe_line(view.merge_problem, 1000)}" if view.merge_problem else "",
        _next(view),
        _section("Findings", map(_row, view.findings), "| | State | From | Where | Finding |"),
        _section("Attachments", (f"- {literal(each.name)}" for each in task.attachments)),
        _section("Links that were not fetched", left_links, most=10),
        _section("Sent back", history, most=10),
    )


def pointer(task: Task) -> str:
    """What the status comment on the issue is reduced to, once there is a pull request to point to."""
    view = TaskView(task)
    where = f"agent-flow task {task.id} · #{task.pull_request.number}"
    if view.ending:
        return _page(f"**{view.phase_words.comment}** · {where}", _next(view))
    return f"**Proposed** · {where}"


def _delay(view: TaskView) -> str:
    if view.blocking_issues:
        return f"It starts once these are closed: {', '.join(f'#{n}' for n in view.blocking_issues)}."
    return f"Delayed: {safe_line(view.delay)}" if view.delay else ""


def _next(view: TaskView) -> str:
    """How the task ended, or how to approve it. An escalation's options are in a comment of their own."""
    match view.ending:
        case "merged":
            return f"Merged as {view.task.merged}."
        case "left_unmerged":
            return "Approved, and left for you to merge."
        case "cancelled":
            return "To start again, put the label on the issue anew." if view.task.source.issue else ""
    approve = view.step("approve")
    if approve is None or approve.head is None:
        return view.ending_sentence or ""
    head, lines = approve.head, []
    if view.merges_at:
        due = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(view.merges_at))
        lines.append(f"It merges at {due}, unless you comment or say `/agent-flow hold`.")
    elif view.why_not_automatic:
        lines.append(f"It does not merge by itself: {safe_line(view.why_not_automatic)}.")
    lines.append(f"To approve {head}, approve this pull request or comment `/agent-flow approve {head[:12]}`.")
    lines.append("To send it back, request changes or say what should change. `/agent-flow cancel` gives it up.")
    return " ".join(lines)


def _row(finding: Finding) -> str:
    closing = finding.remarks[-1].text if finding.remarks and not finding.is_open else ""
    state = finding.severity if finding.state == "open" else finding.state
    words = safe_line(finding.issue, 300) + (f" ({safe_line(closing, 200)})" if closing else "")
    words += "".join(f" Its script: {safe_line(script_summary(script), 300)}." for script in finding.scripts[:3])
    return (
        f"| {finding.id} | {state} | {safe_line(', '.join(finding.found_by))} | {safe_line(finding.place)} | {words} |"
    )


def commit_status(task: Task, *, is_reviewed: bool = False) -> tuple[CheckState, str]:
    """The status for the pull request's head. It reflects our review, so that a branch rule can require it."""
    if is_reviewed or task.phase in ("ci", "veto", "approval", "merging") or (task.phase == "done" and task.approval):
        return "passed", one_line(TaskView(task).verdict.text, _LONGEST_STATUS)
    if task.phase in ("escalated", "cancelled"):
        return "failed", TaskView(task).phase_words.comment
    return "pending", "Being reworked"


def question(task: Task, patch: str = "") -> str:
    """`patch` holds the protected edits, which are on no branch of the forge for anybody to read."""
    assert task.escalation is not None
    view = TaskView(task)
    rows = [
        f"| `/agent-flow resolve {step.option}{' YOUR ANSWER' * step.wants_message}` | {step.effect} |"
        for step in view.options
    ]
    if (step := view.step("dismiss")) and step.is_suggested:
        rows.append(f"| `/agent-flow dismiss {step.finding} WHY` | {step.effect} |")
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
        *map(_script, finding.scripts[:3]),
        safe(lead.suggestion or "", 2000),
        suggestion(lead.replacement) if with_suggestion and lead.replacement is not None else "",
    )


def _script(script: Script) -> str:
    """A marker in it would be taken for one of ours, even in a code block."""
    code = printable(script.run[:MAX_SCRIPT_CHARACTERS]).replace("<!-- agent-flow", "<!--  agent-flow")
    lead = f"Script, {safe_line(script_summary(script))}. The defect shows as: {safe_line(script.shows)}"
    return _page(lead, fenced(code, "sh"))


def review(task: Task, unplaced: Iterable[Finding]) -> str:
    return _page(
        f"The reviewers' verdict on {task.head} is `{task.verdict}`, with these findings still open.",
        _section("Not on a line of the diff", map(_row, unplaced), "| | State | From | Where | Finding |"),
    )
