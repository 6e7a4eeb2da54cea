"""A task, laid out for a person."""

from collections.abc import Iterator

from orchestrator.cli.render.evidence import print_evidence, result_lines
from orchestrator.cli.render.text import local_time, print_line, print_section
from orchestrator.domain.findings import Finding
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import one_line
from orchestrator.views.criteria import CriterionRow, CriterionState
from orchestrator.views.evidence import NO_TEST_NAMED
from orchestrator.views.next_steps import NextStep
from orchestrator.views.phrases import NOTHING_TRIED, cost, flag_line, without_email
from orchestrator.views.repro import script_summary
from orchestrator.views.task import TaskView

STATUS_COLOURS = {"in_review": "cyan", "escalated": "yellow", "done": "green", "cancelled": "dim"}

_MAX_ROWS = 40
_MARKS: dict[CriterionState, str] = {"manual": "[manual] ", "unjudged": "", "met": "[met] ", "not_met": "[NOT MET] "}


def print_summary(task: Task) -> None:
    """The short form, printed after a command has acted on the task."""
    view = TaskView(task)
    _print_heading(view)
    if not task.round:
        _print_attachments(task)
    if view.need and view.evidence:
        print_evidence(view.evidence, is_brief=True)
    _print_obstacles(view)
    _print_next_steps(view, offer_show=True)


def print_task(task: Task, artifacts: str) -> None:
    """The long form, for `show`."""
    view = TaskView(task)
    print_details(view)
    _print_next_steps(view, offer_show=False)
    print_line(f"\nIts files are in {artifacts}", "dim")


def print_details(view: TaskView) -> None:
    """All that the operator needs for a decision, but for the diff."""
    task = view.task
    _print_heading(view)
    if task.claims:
        print_section("The implementer says", [task.claims.summary, *(f"- {d}" for d in task.claims.decisions or ())])
    if message := view.commit_message:
        print_section(f"Commit message{f', from {message.by}' if message.by else ''}", [message.text])
        print_section("Hooks add or rewrite", message.added_by_hooks)
    print_evidence_and_criteria(view)
    print_section(
        "Deliverables", (f"{d.path}{f', made by: {d.command}' * bool(d.command)}" for d in task.spec.deliverables)
    )
    _print_attachments(task)
    if task.plan and task.plan.status == "planned" and task.round:
        print_section("The plan", [task.plan.summary, *(f"- {step}" for step in task.plan.steps or ())])
    if task.change:
        classification = task.change.classification
        files = (f"{f.status:8} {one_line(f.path)}  +{f.added} -{f.removed}" for f in classification.files)
        print_section(f"Files, from {task.change.base[:12]} on {task.base_branch}", files, _MAX_ROWS)
        print_section(f"Why the risk is {classification.risk_level}", map(one_line, classification.reasons))
    print_section("Gates", (f"{gate.name}: {gate.outcome}  {gate.detail}".rstrip() for gate in task.gates))
    print_section("At the merge", view.landing, _MAX_ROWS)
    print_section("Refused by the sandbox", (f"{r.target}, for {r.who}. {r.remedy}" for r in task.refusals), _MAX_ROWS)
    print_section("Reviews", _reviews(task))
    print_section("Findings", (line for finding in view.findings for line in _finding(finding)))
    print_section("Notes", (f"{without_email(n.by)}, round {n.round}: {n.text}" for n in task.notes))
    _print_obstacles(view)


def print_evidence_and_criteria(view: TaskView) -> None:
    if view.evidence:
        print_evidence(view.evidence)
    elif view.why_no_evidence:
        print_section("Evidence", [f"None: {view.why_no_evidence}"])
    print_section("Criteria", (line for row in view.criteria for line in _criterion(row)))


def _print_heading(view: TaskView) -> None:
    task = view.task
    print_line(f"Task {task.id}: {task.spec.title}", "bold")
    facts = [view.status]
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
    if task.verdict == "approve" and view.verdict.mark != "yes":
        print_line(f"{view.verdict.text}.", "yellow")
    if task.phase == "done" and view.ending_sentence:
        print_line(view.ending_sentence)


def _print_attachments(task: Task) -> None:
    print_section("Attachments", (f"{each.name}, {each.size:,} bytes" for each in task.attachments))
    print_section("Links that were not fetched", (f"{left.link}: {left.why}" for left in task.spec.left_links))


def _print_obstacles(view: TaskView) -> None:
    """Warnings, and whatever keeps the task from going on."""
    print_section("Look at", (one_line(flag_line(flag), 400) for flag in view.to_look_at), _MAX_ROWS)
    print_section("Kept in git", (one_line(work.sentence, 400) for work in view.also_kept), _MAX_ROWS)
    print_section("Not merged", filter(None, [view.merge_problem]))
    if view.commit_message and view.commit_message.problem and not view.merge_problem:
        advice = f"`agent-flow approve {view.task.id} -m …` gives it another."
        print_section("The commit message is refused", [view.commit_message.problem, advice])
    print_section("Not merging by itself", filter(None, [view.why_not_automatic]))
    print_section("Overlaps with", view.overlaps)
    for words, others in view.related.items():
        print_section(words, (f"task {t.id} ({t.status}): {one_line(t.title)}" for t in others), _MAX_ROWS)
    print_section("Waiting", filter(None, [view.delay]))
    print_section("Its place", filter(None, [view.place_in_queue]))
    print_section("In the way", [view.task.escalation.summary] if view.task.escalation else [])


def _print_next_steps(view: TaskView, *, offer_show: bool) -> None:
    rows = list(_next_commands(view, offer_show))
    width = max((len(command) for command, _ in rows), default=0)
    print_section("Next", (f"agent-flow {command.ljust(width)}  # {hint}" for command, hint in rows))


def _next_commands(view: TaskView, offer_show: bool) -> Iterator[tuple[str, str]]:
    """The suggested steps, and the commands that go with them in a terminal but decide nothing."""
    task = view.task
    if view.need and task.change and task.change.classification.files:
        if offer_show:
            yield f"show {task.id}", "read the review"
        if view.resolution:
            yield f"diff {task.id} --resolution", "read only what is new since the last approval"
        yield f"diff {task.id}", "read the change"
    for step in view.suggested:
        if step.command == "handback":
            yield f"take {task.id}", "print where its checkout is"
        due = f", from {local_time(view.merges_at)}" if step.command == "hold" and view.merges_at else ""
        yield _command_line(task.id, step), step.hint + due
        if step.command == "resume":
            yield "serve", "run every task as soon as it can"


def _command_line(task_id: int, step: NextStep) -> str:
    head, message = step.head and f"--head {step.head[:12]}", '-m "..."' if step.wants_message else None
    return " ".join(filter(None, (step.command, str(task_id), step.option, step.finding, head, message)))


def _criterion(row: CriterionRow) -> Iterator[str]:
    yield f"{row.criterion.id} {_MARKS[row.state]}{row.criterion.text}"
    yield from result_lines(row.tests)
    if row.lacks_tests:
        yield f"     {NO_TEST_NAMED}"
    if row.evidence:
        yield f"     {one_line(row.evidence, 400)}"


def _reviews(task: Task) -> Iterator[str]:
    for assignment, answer in sorted(task.panel.answers.items()) if task.panel else ():
        if report := answer.report:
            yield f"{assignment}, round {report.round}: {report.status}. {one_line(report.summary, 800)}"
            yield from (f"  tried: {one_line(attempt, 400)}" for attempt in report.tried or [NOTHING_TRIED])
        elif answer.failure:
            yield f"{assignment}: no review. {one_line(answer.failure.message, 400)}"


def _finding(finding: Finding) -> Iterator[str]:
    marks = [finding.state, finding.severity, *["unverified"] * finding.unverified]
    marks += ["spec-accepted"] * finding.spec_accepted
    place = f" {one_line(finding.place)}" if finding.place else ""
    yield f"{finding.id} [{', '.join(marks)}]{place}: {one_line(finding.issue, 600)} ({', '.join(finding.found_by)})"
    for script in finding.scripts:
        yield f"     repro, {one_line(script_summary(script), 600)}"
        if finding.is_open:
            yield f"       run: {one_line(script.run, 600)}"
            yield f"       shows: {one_line(script.shows, 200)}"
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
