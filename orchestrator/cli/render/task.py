"""A task, laid out for a person."""

import textwrap
import time
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console
from rich.text import Text

from orchestrator.actions.status import Overview
from orchestrator.core.auto_merge import needs_a_person
from orchestrator.core.warnings import warnings_for
from orchestrator.domain.findings import Finding
from orchestrator.domain.runs import Pause
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import one_line, printable
from orchestrator.review.ledger import ranked
from orchestrator.views.phrases import cost, counted, effect, ending

_COLOURS = {"in_review": "cyan", "escalated": "yellow", "done": "green", "cancelled": "dim"}
_MOST_ROWS = 40
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


def print_line(text: str = "", style: str = "") -> None:
    Console(soft_wrap=True).print(Text(printable(text), style))


def print_section(title: str, lines: Iterable[str], most: int | None = None) -> None:
    rows = list(lines)
    if rows:
        print_line(f"\n{title}", "bold")
        more = [f"and {len(rows) - most} more; --json has them all"] if most and len(rows) > most else []
        print_line(textwrap.indent("\n".join([*rows[:most], *more]), "  "))


def _state(task: Task) -> str:
    if task.escalation:
        return f"escalated: {task.escalation.kind}"
    return f"{task.status}, waiting for {task.waiting_for}" if task.waiting_for else task.status


def _when(moment: float) -> str:
    return time.strftime("%a %d %b %H:%M", time.localtime(moment))


def print_overview(overview: Overview) -> None:
    daemon, today = overview.daemon, overview.today
    if overview.tasks:
        _print_table(overview.tasks)
    else:
        print_line('No tasks yet. Start one with `agent-flow run "..."`.')
    console = f", console at {daemon.console}" if daemon and daemon.console else ""
    serving = f"The daemon is serving (pid {daemon.pid}{console})." if daemon else "No daemon is running."
    if daemon and overview.workers:
        serving = f"The fleet is serving{console}."
    print_line(f"\n{serving} Today: cost {cost(today)}, {today.tokens:,} tokens.", "dim")
    print_section("Workers", (f"{worker.name} (pid {worker.pid}): {worker.summary}" for worker in overview.workers))
    if daemon and daemon.config_problem:
        print_section("The daemon is keeping its last good config", [daemon.config_problem])
    if daemon and daemon.forge_problem:
        print_section("Trouble with the forge; it is tried again", [daemon.forge_problem])
    print_section("Nothing starts until there is more space", [overview.low_disk] if overview.low_disk else [])
    print_pauses(overview.pauses)
    unsent = (f"{counted(t.undelivered, 'notification')} to {t.target}: {t.error}" for t in overview.undelivered)
    print_section("Not sent", unsent)


def print_pauses(pauses: Iterable[Pause]) -> None:
    def line(pause: Pause) -> str:
        retry = f"\n  It is tried again from {_when(pause.until)}." if pause.until else ""
        return f"{pause.harness or 'everything'} ({pause.kind}): {one_line(pause.reason, 400)}{retry}"

    print_section("Paused (`agent-flow unpause` ends that now)", map(line, pauses))


def _print_table(tasks: Sequence[Task]) -> None:
    rows = [(str(t.id), _state(t), str(t.round), cost(t.usage), one_line(t.spec.title, 70)) for t in tasks]
    rows.insert(0, ("ID", "STATUS", "ROUND", "COST", "TITLE"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row, style in zip(rows, ["bold", *(_COLOURS.get(task.status, "") for task in tasks)], strict=True):
        print_line("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip(), style)


def print_summary(task: Task) -> None:
    _print_heading(task)
    _print_question(task)
    _print_next_steps(_next_steps(task))


def print_task(task: Task, artifacts: str) -> None:
    print_case(task)
    _print_next_steps(step for step in _next_steps(task) if not step[0].startswith("show "))
    print_line(f"\nIts files are in {artifacts}", "dim")


def print_case(task: Task) -> None:
    """All that a decision takes, less the diff."""
    _print_heading(task)
    if task.claims:
        print_section("The implementer says", [task.claims.summary, *(f"- {d}" for d in task.claims.decisions or ())])
    print_section("Criteria", _criteria(task))
    print_section(
        "Deliverables", (f"{d.path}{f', made by: {d.command}' * bool(d.command)}" for d in task.spec.deliverables)
    )
    if task.plan and task.plan.status == "planned" and task.round:
        print_section("The plan", [task.plan.summary, *(f"- {step}" for step in task.plan.steps or ())])
    if task.change:
        classification = task.change.classification
        files = (f"{f.status:8} {one_line(f.path)}  +{f.added} -{f.removed}" for f in classification.files)
        print_section(f"Files, from {task.change.base[:12]} on {task.base_branch}", files, _MOST_ROWS)
        print_section(f"Why the risk is {classification.risk_level}", map(one_line, classification.reasons))
    print_section("Gates", (f"{gate.name}: {gate.outcome}  {gate.detail}".rstrip() for gate in task.gates))
    print_section("Refused by the sandbox", (f"{r.target}, for {r.who}. {r.remedy}" for r in task.refusals), _MOST_ROWS)
    print_section("Reviews", _reviews(task))
    print_section("Findings", (line for finding in ranked(task.findings) for line in _finding(finding)))
    print_section("Your notes", (f"round {note.round}: {note.text}" for note in task.notes))
    _print_question(task)


def _print_heading(task: Task) -> None:
    print_line(f"Task {task.id}: {task.spec.title}", "bold")
    facts = [_state(task)]
    if task.round:
        facts.append(f"round {task.round}")
    if task.verdict:
        facts.append(f"verdict {task.verdict}")
    if task.change:
        facts += [f"{task.change.classification.risk_level} risk", f"head {task.change.head[:12]}"]
    print_line(
        " | ".join([*facts, f"cost {cost(task.usage)}"] if task.round else facts),
        _COLOURS.get(task.status, ""),
    )
    if link := task.pull.url if task.pull else task.source.url:
        print_line(link, "dim")
    if task.phase == "done":
        print_line(ending(task))


def _print_question(task: Task) -> None:
    if not task.is_closed:
        flags = (
            one_line(f"{flag.file}: {flag.detail}" if flag.file else flag.detail, 400) for flag in warnings_for(task)
        )
        print_section("Look at", flags, _MOST_ROWS)
        print_section("Not merged", [task.merge_problem] if task.merge_problem else [])
    if task.phase == "approval" and task.rules.veto_window is not None and (reason := needs_a_person(task)):
        print_section("Not merging by itself", [reason])
    print_section("Waiting", [task.delay.reason] if task.delay else [])
    print_section("In the way", [task.escalation.summary] if task.escalation else [])


def _print_next_steps(offered: Iterable[tuple[str, str]]) -> None:
    steps = list(offered)
    width = max((len(command) for command, _ in steps), default=0)
    print_section("Next", (f"agent-flow {command.ljust(width)}  # {does}" for command, does in steps))


def _next_steps(task: Task) -> Iterator[tuple[str, str]]:
    number = task.id
    if task.phase in ("veto", "approval", "escalated") and task.change and task.change.classification.files:
        yield f"show {number}", "read the review"
        yield f"diff {number}", "read the change"
    if task.phase == "veto":
        yield f"hold {number}", f"or it merges by itself, from {_when(task.pending[0].not_before)}"
    if task.phase in ("veto", "approval"):
        yield f"approve {number} --head {task.frozen.head[:12]}", "approve exactly this commit"
        yield f'rework {number} -m "..."', "send it back"
        yield f"cancel {number}", "give it up"
    elif escalation := task.escalation:
        for option in escalation.options[:-1]:
            words = ' -m "..."' if "your answer" in (does := effect(task, option)) else ""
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


def _criteria(task: Task) -> Iterator[str]:
    panel = task.panel if task.panel and task.panel.head == task.head else None
    reports = [answer.report for answer in panel.answers.values() if answer.report] if panel else []
    for criterion in task.spec.criteria:
        answers = [answer for report in reports for answer in report.criteria if answer.id == criterion.id]
        worst = min(answers, key=lambda answer: answer.met, default=None)
        mark = "[manual] " if criterion.manual else "" if worst is None else "[met] " if worst.met else "[NOT MET] "
        yield f"{criterion.id} {mark}{criterion.text}"
        if worst and worst.evidence:
            yield f"     {one_line(worst.evidence, 400)}"


def _reviews(task: Task) -> Iterator[str]:
    for assignment, answer in sorted(task.panel.answers.items()) if task.panel else ():
        if report := answer.report:
            yield f"{assignment}, round {report.round}: {report.status}. {one_line(report.summary, 800)}"
            yield from (f"  tried: {one_line(attempt)}" for attempt in report.tried or ())
        elif answer.failure:
            yield f"{assignment}: no review. {one_line(answer.failure.message, 400)}"


def _finding(finding: Finding) -> Iterator[str]:
    marks = [finding.state, finding.severity, *["unverified"] * finding.unverified]
    marks += ["spec-accepted"] * finding.spec_accepted
    place = f" {one_line(finding.place)}" if finding.place else ""
    yield f"{finding.id} [{', '.join(marks)}]{place}: {one_line(finding.issue, 600)} ({', '.join(finding.found_by)})"
    if finding.state in ("fixed", "withdrawn"):
        return
    for report in {report.reviewer: report for report in finding.reports}.values():
        own_words = "" if report.issue == finding.issue else f"{one_line(report.issue, 600)} "
        yield f"     {report.reviewer}: {own_words}{one_line(report.evidence, 600)}"
        if report.suggestion:
            yield f"       suggests: {one_line(report.suggestion, 600)}"
        if report.test_coverage:
            yield f"       tests: {one_line(report.test_coverage, 600)}"
    yield from (f"     {r.by}, {r.says}: {one_line(r.text, 600)}" for r in finding.remarks if r.text)


def print_diff(patch: str) -> None:
    lines = patch.replace("\r\n", "\n").removesuffix("\n").split("\n")
    text = Text("\n").join(Text(printable(line), _DIFF_STYLES.get(line[:1], "")) for line in lines)
    Console(soft_wrap=True).print(text)
