"""A task, laid out for a person."""

from collections.abc import Iterable, Iterator

from orchestrator.cli.render.criteria_and_next_steps import criteria_lines, next_steps
from orchestrator.cli.render.text import print_line, print_section
from orchestrator.core.auto_merge import needs_a_person
from orchestrator.core.warnings import warnings_for
from orchestrator.domain.findings import Finding
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import one_line
from orchestrator.review.ledger import ranked
from orchestrator.views.phrases import cost, ending

STATUS_COLOURS = {"in_review": "cyan", "escalated": "yellow", "done": "green", "cancelled": "dim"}

_MAX_ROWS = 40


def print_summary(task: Task) -> None:
    """The short form, printed after a command has acted on the task."""
    _print_heading(task)
    _print_obstacles(task)
    _print_next_steps(next_steps(task))


def print_task(task: Task, artifacts: str) -> None:
    """The long form, for `show`."""
    print_details(task)
    _print_next_steps(step for step in next_steps(task) if not step[0].startswith("show "))
    print_line(f"\nIts files are in {artifacts}", "dim")


def print_details(task: Task) -> None:
    """All that the operator needs for a decision, but for the diff."""
    _print_heading(task)
    if task.claims:
        print_section("The implementer says", [task.claims.summary, *(f"- {d}" for d in task.claims.decisions or ())])
    print_section("Criteria", criteria_lines(task))
    print_section(
        "Deliverables", (f"{d.path}{f', made by: {d.command}' * bool(d.command)}" for d in task.spec.deliverables)
    )
    if task.plan and task.plan.status == "planned" and task.round:
        print_section("The plan", [task.plan.summary, *(f"- {step}" for step in task.plan.steps or ())])
    if task.change:
        classification = task.change.classification
        files = (f"{f.status:8} {one_line(f.path)}  +{f.added} -{f.removed}" for f in classification.files)
        print_section(f"Files, from {task.change.base[:12]} on {task.base_branch}", files, _MAX_ROWS)
        print_section(f"Why the risk is {classification.risk_level}", map(one_line, classification.reasons))
    print_section("Gates", (f"{gate.name}: {gate.outcome}  {gate.detail}".rstrip() for gate in task.gates))
    print_section("Refused by the sandbox", (f"{r.target}, for {r.who}. {r.remedy}" for r in task.refusals), _MAX_ROWS)
    print_section("Reviews", _reviews(task))
    print_section("Findings", (line for finding in ranked(task.findings) for line in _finding(finding)))
    print_section("Your notes", (f"round {note.round}: {note.text}" for note in task.notes))
    _print_obstacles(task)


def status_phrase(task: Task) -> str:
    if task.escalation:
        return f"escalated: {task.escalation.kind}"
    return f"{task.status}, waiting for {task.waiting_for}" if task.waiting_for else task.status


def _print_heading(task: Task) -> None:
    print_line(f"Task {task.id}: {task.spec.title}", "bold")
    facts = [status_phrase(task)]
    if task.round:
        facts.append(f"round {task.round}")
    if task.verdict:
        facts.append(f"verdict {task.verdict}")
    if task.change:
        facts += [f"{task.change.classification.risk_level} risk", f"head {task.change.head[:12]}"]
    print_line(
        " | ".join([*facts, f"cost {cost(task.usage)}"] if task.round else facts),
        STATUS_COLOURS.get(task.status, ""),
    )
    if link := task.pull.url if task.pull else task.source.url:
        print_line(link, "dim")
    if task.phase == "done":
        print_line(ending(task))


def _print_obstacles(task: Task) -> None:
    """Warnings, and whatever keeps the task from going on."""
    if not task.is_closed:
        flags = (
            one_line(f"{flag.file}: {flag.detail}" if flag.file else flag.detail, 400) for flag in warnings_for(task)
        )
        print_section("Look at", flags, _MAX_ROWS)
        print_section("Not merged", [task.merge_problem] if task.merge_problem else [])
    if task.phase == "approval" and task.rules.veto_window is not None and (reason := needs_a_person(task)):
        print_section("Not merging by itself", [reason])
    print_section("Waiting", [task.delay.reason] if task.delay else [])
    print_section("In the way", [task.escalation.summary] if task.escalation else [])


def _print_next_steps(offered: Iterable[tuple[str, str]]) -> None:
    steps = list(offered)
    width = max((len(command) for command, _ in steps), default=0)
    print_section("Next", (f"agent-flow {command.ljust(width)}  # {does}" for command, does in steps))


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
