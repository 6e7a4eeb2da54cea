"""One round, top to bottom: implement, check, run the findings' scripts, gather evidence, review."""

from orchestrator.core import evidence, red_base, repro, tester
from orchestrator.core import panel as panels
from orchestrator.core.auto_merge import approved_by_panel
from orchestrator.core.escalations import (
    KIND_OF_FAILURE,
    MAX_LISTED,
    as_objections,
    describe_failure,
    escalate,
    headline,
)
from orchestrator.core.guards import unwaived
from orchestrator.core.transitions import (
    add_steps,
    checked_commit,
    enter,
    new_round,
    record_failed_round,
    run_gates,
    take_in_commits,
)
from orchestrator.domain import events, states
from orchestrator.domain.commit_messages import CommitMessage
from orchestrator.domain.escalations import EscalationKind, Objection
from orchestrator.domain.findings import FindingState, Remark
from orchestrator.domain.independent_tests import IndependentTests
from orchestrator.domain.panels import Answer, Panel
from orchestrator.domain.rounds import FailedRound, ToTakeIn
from orchestrator.domain.steps import (
    EvidenceStep,
    GatesStep,
    PlanStep,
    PublishStep,
    ReproStep,
    ReviewStep,
    Step,
    TesterStep,
    VerifyStep,
)
from orchestrator.domain.subjects import S, Subject, subject_key
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing, one_line
from orchestrator.review import ledger
from orchestrator.review.verdict import confirmed_blockers, unmet, verdict

BACKOFF_SECONDS = (5, 30)
"""The waits before a step is run again after a transient failure."""
FIX_ROUNDS = 2
"""A blocking finding that is still there after this many attempts to fix it is escalated."""


def implemented(task: Task, event: events.Implemented, step: Step) -> Task:
    report, change = event.report, event.change
    unchanged = task.change is not None and task.change.tree == change.tree
    same_base = task.change is not None and task.change.base == change.base
    if task.to_take_in.adds_tests and task.independent_tests:
        task = task.but(independent_tests=task.independent_tests.but(are_added=True))
    if task.head != change.head:
        task = task.but(verdict=None, gates=())
    task = task.but(
        state=states.Checking(head=change.head),  # Drops the commits to take in, since the change now has them.
        change=change,
        landing=None,
        claims=report,
        commit_message=_next_message(task, event.commit_message),
        rules=event.rules,
        waived=(*task.waived, *event.already_pushed),
        findings=ledger.dispute(task.findings, report.disputes or (), task.round),
        rejected_trees=task.rejected_trees if same_base else (),
    )
    said = f"The implementer said: {one_line(report.summary, 500)}"

    if report.status == "needs_human":
        return escalate(task, "needs_human", "The implementer asks:", question=report.question or report.summary)
    if not change.classification.files:
        left_out = [f"Not committed: {listing(change.left_out)}."] if change.left_out else []
        mended = [f"If somebody else has mended {task.base_branch}, cancel this fix."] * task.fixes_base
        return escalate(task, "no_changes", "Nothing differs from the base.", said, *left_out, *mended)
    if touched := unwaived(task, change):
        task = task.but(owes_rework=task.owes_rework and unchanged)
        paths = listing(one_line(file.old_path or file.path) for file in touched)
        return escalate(task, "protected_path", f"The change touches protected paths: {paths}.", said)
    only_disputes = unchanged and bool(report.disputes) and task.passed_gates
    if change.tree in task.rejected_trees and not only_disputes:
        problem = (
            "The implementer changed nothing in this round, and what it left had been sent back."
            if unchanged
            else "The files are back to a version that was sent back in an earlier round."
        )
        blockers = (finding for finding in task.findings if finding.is_serious and finding.state != "dismissed")
        return escalate(task, "non_converging", problem, said, objections=as_objections(blockers))
    return run_gates(task)


def _next_message(task: Task, new: CommitMessage | None) -> CommitMessage | None:
    """An operator's own outlasts repairs, such as that of a conflict, but not a rework."""
    old = task.commit_message
    return old.but(on_branch=new.on_branch) if old and old.by and new and not task.owes_rework else new


def checked(task: Task, event: events.Checked, step: Step) -> Task:
    change = task.current_change
    others = tuple(tree for tree in task.passed_trees if tree != change.tree and task.passed_under == event.rules.gates)
    if task.passed_under != event.rules.gates or not event.rules.evidence.has_test_gate:
        task = task.but(evidence=None)  # It was other gates that gave it.
    task = task.but(gates=event.gates, rules=event.rules, verdict=None)
    task = task.but(passed_trees=others, passed_under=event.rules.gates)
    if red_base.is_to_blame(event.gates):
        redo = GatesStep(afresh=tuple(gate.name for gate in event.gates if gate.on_base))
        return red_base.wait(task, change.base, event.gates, redo)
    if failed := [gate.name for gate in event.gates if gate.outcome == "failed"]:
        return repair(task, FailedRound(round=task.round, cause="gates", detail=f"failed {listing(failed)}"))
    task = task.but(passed_trees=(*others, change.tree))
    if event.has_commits_by_hand:
        return take_in_commits(task)
    return add_steps(task, [ReproStep()]) if repro.are_due(task) else after_scripts(repro.skip(task))


def scripts_ran(task: Task, event: events.ScriptsRan | events.StepFailed, step: Step) -> Task:
    task = repro.record(task, event)
    return _continue_review(task, event.at) if task.phase == "reviewing" else after_scripts(task)


def after_scripts(task: Task) -> Task:
    """No review is paid for on a fix that a blocker's script still fails."""
    if unfixed := repro.unfixed(task):
        detail = one_line("still reproduced: " + "; ".join(map(headline, unfixed)), 1000)
        return repair(task, FailedRound(round=task.round, cause="repro", detail=detail))
    if tester.is_at_work(task):
        return enter(task, states.Checking(head=task.current_change.head))
    if evidence.is_due(task):
        return enter(task, states.Checking(head=task.current_change.head), EvidenceStep())
    return _start_review(task)


def tests_written(task: Task, event: events.TestsWritten, step: Step) -> Task:
    return _tester_ended(task, event.tests)


def _tester_ended(task: Task, tests: IndependentTests) -> Task:
    """If the gates and the scripts were done first, the round has been waiting for this."""
    task = task.but(independent_tests=tests, evidence=None)
    return after_scripts(task) if task.phase == "checking" and not task.pending else task


def evidence_gathered(task: Task, event: events.EvidenceGathered, step: Step) -> Task:
    task = task.but(evidence=event.evidence)
    if reason := evidence.reason_to_send_back(task, event.evidence):
        # The tree does not count as rejected: the implementer may rightly answer that it needs no other test.
        return new_round(task.but(failed_rounds=(*task.failed_rounds, reason)))
    return _start_review(task)


def _start_review(task: Task) -> Task:
    panel = panels.start_review(task.round, task.current_change, task.rules, task.findings, task.panel)
    task = task.but(panel=panel)
    if panel.since is None:  # A full review will say again whatever still holds.
        task = task.but(stale_claims=(), review_flags=())
    reviews = (ReviewStep(assignment=assignment) for assignment in panel.assignments)
    return enter(task, states.Reviewing(commit=checked_commit(task)), *reviews)


def repair(
    task: Task, failed_round: FailedRound, to_take_in: ToTakeIn | None = None, merge_problem: str | None = None
) -> Task:
    """After a round lost to a gate, a script, CI or a conflict: start another, unless that was one too many."""
    task = record_failed_round(task, failed_round).but(repairs=task.repairs + 1)
    if task.repairs >= task.rules.repairs:
        causes = "Gates, CI or conflicts" if task.on_forge else "Gates or conflicts"
        unfixed = repro.unfixed(task) if failed_round.cause == "repro" else []
        causes = f"Findings' scripts, {causes[0].lower()}{causes[1:]}" if unfixed else causes
        problem = f"{causes} cost {task.repairs} rounds (limits.repairs is {task.rules.repairs})."
        return escalate(
            task,
            "max_rounds",
            problem,
            objections=as_objections(unfixed),
            to_take_in=to_take_in,
            merge_problem=merge_problem,
        )
    return new_round(task, to_take_in=to_take_in, merge_problem=merge_problem)


def reviewed(task: Task, event: events.Reviewed, step: Step) -> Task:
    return _unless_overtaken(_continue_review(record_review(task, step, event.answer), event.at), event)


def verified(task: Task, event: events.Verified, step: Step) -> Task:
    return _unless_overtaken(_continue_review(record_verification(task, event, step), event.at), event)


def _unless_overtaken(task: Task, event: events.HeadJudged) -> Task:
    """A head that lacks commits from its branch could not be merged, so nobody is asked to approve it."""
    return take_in_commits(task) if event.has_commits_by_hand and task.verdict == "approve" else task


def record_verification(task: S, event: events.Verified, step: Step) -> S:
    assert isinstance(step.work, VerifyStep)
    name, report = step.work.finding, event.report
    if any(finding.id == name and finding.is_open and not finding.reproduces for finding in task.findings):
        remark = Remark(round=task.round, by="verifier", says=report.status, text=report.evidence)
        state: FindingState = "refuted" if report.status == "refuted" else "open"
        task = task.but(findings=ledger.add_remark(task.findings, name, remark, state))
    return task


def retry_if_transient(task: S, event: events.StepFailed, step: Step) -> S | None:
    if event.failure.kind == "transient" and step.tries < len(BACKOFF_SECONDS):
        return add_steps(task, [step.work], tries=step.tries + 1, not_before=event.at + BACKOFF_SECONDS[step.tries])
    return None


def failed(task: Task, event: events.StepFailed, step: Step) -> Task:
    failure = event.failure
    if again := retry_if_transient(task, event, step):
        return again
    if isinstance(step.work, TesterStep):
        problem = describe_failure("the tester", failure)
        return _tester_ended(task, IndependentTests(problem=problem, lacked_budget=failure.kind == "budget"))
    if isinstance(step.work, ReviewStep):
        return _continue_review(record_review(task, step, Answer(failure=failure)), event.at)
    if isinstance(step.work, VerifyStep):
        return _continue_review(task, event.at)  # Nobody refuted the blocker, so it stands.
    if isinstance(step.work, ReproStep):
        return scripts_ran(task, event, step)
    if isinstance(step.work, EvidenceStep):
        return _start_review(task.but(evidence=evidence.after_failure(task, failure)))
    who = {PlanStep: "The planner", GatesStep: "The gates", PublishStep: "Publishing"}.get(
        type(step.work), f"The {task.role}"
    )
    problem = describe_failure(who, failure)
    due = task.to_take_in.but(finished_in=task.round if failure.kind == "too_large" else None)
    kind = KIND_OF_FAILURE[failure.kind]
    return escalate(task, kind, problem, redo=[step.work], to_take_in=due, merge_problem=task.merge_problem)


def failed_while_escalated(task: Task, event: events.StepFailed, step: Step) -> Task:
    """The question stands, whether it was the tester or a probe of the base that failed."""
    return failed(task, event, step) if isinstance(step.work, TesterStep) else task


def current_panel(task: Subject) -> Panel:
    assert task.panel is not None, f"{subject_key(task.id)} has no panel"
    return task.panel


def record_review(task: S, step: Step, answer: Answer) -> S:
    assert isinstance(step.work, ReviewStep)
    panel, findings = panels.record_review(current_panel(task), task.findings, step.work.assignment, answer)
    if report := answer.report:
        flags = (f"{step.work.assignment.reviewer}: {text}" for text in report.risk_review_flags or ())
        task = task.but(
            stale_claims=tuple(dict.fromkeys((*task.stale_claims, *(report.context_stale_flags or ())))),
            review_flags=tuple(dict.fromkeys((*task.review_flags, *flags))),
        )
    return task.but(panel=panel, findings=findings)


def _continue_review(task: Task, now: float) -> Task:
    """Once every pending answer is in, ask for whatever else the panel needs, or act on its verdict."""
    if task.pending:
        return task
    panel, work = panels.next_work(current_panel(task), task.findings, task.rules)
    task = task.but(panel=panel)
    if work:
        return add_steps(task, work)
    task = task.but(verdict=verdict(panel, task.findings))
    if task.verdict == "approve":
        return approved_by_panel(task, now)
    return incomplete(task) if task.verdict == "incomplete" else _after_rejection(task)


def incomplete(task: Task) -> Task:
    """Escalate a review that some reviewer has not finished. A retry asks only those reviewers again."""
    panel = current_panel(task)
    assignments = panels.unfinished(panel)
    kind: EscalationKind = "incomplete_review"
    lines = []
    for assignment in assignments:
        answer, who = panel.answers.get(assignment.key), f"Reviewer {assignment.key}"
        if answer is None:
            lines.append(f"{who} has yet to review the whole change.")
        elif answer.failure is None:
            lines.append(f"{who} did not cover {listing(map(one_line, answer.uncovered))}.")
        else:
            lines.append(describe_failure(who, answer.failure))
            if answer.failure.kind in ("malformed", "budget", "environment"):
                kind = KIND_OF_FAILURE[answer.failure.kind]
    return escalate(task, kind, *lines, redo=[ReviewStep(assignment=assignment) for assignment in assignments])


def _objection_texts(task: Task) -> list[str]:
    blockers = [finding for finding in ledger.ranked(task.findings) if finding.blocks]
    missed = sorted({f"{answer.id or answer.criterion} is not met" for answer in unmet(current_panel(task))})
    return [*map(headline, blockers), *missed] or [headline(f) for f in task.findings if f.is_open] or ["blocked"]


def still_rejected(task: Task, dismissed: str) -> Task:
    """Ask the same question again, after a dismissal that left other objections."""
    assert task.escalation is not None
    objections = [Objection(text=one_line(text, 300)) for text in _objection_texts(task)[:MAX_LISTED]]
    return escalate(task, task.escalation.kind, f"{dismissed} is dismissed. Still in the way:", objections=objections)


def _after_rejection(task: Task) -> Task:
    """Start another round, unless only a person can settle the objections or the rounds are not converging."""
    panel = current_panel(task)
    blockers = [finding for finding in ledger.ranked(task.findings) if finding.blocks]
    detail = "review: " + "; ".join(_objection_texts(task))
    task = record_failed_round(task, FailedRound(round=task.round, cause="review", detail=one_line(detail, 1000)))
    task = task.but(rejections=task.rejections + 1)

    if unclear := [finding for finding in blockers if finding.category == "SPEC_ERROR"]:
        return escalate(
            task, "spec_error", "A reviewer finds the task itself unclear or wrong.", objections=as_objections(unclear)
        )
    if design := [finding for finding in blockers if finding.category == "ARCH_ERROR"]:
        return escalate(
            task, "arch_error", "A reviewer sees a design decision that is yours.", objections=as_objections(design)
        )
    if task.verdict == "block":
        blocking = ((key, a.report) for key, a in panel.answers.items() if a.report and a.report.status == "block")
        lines = [f"Reviewer {key} blocks the change: {one_line(report.summary, 500)}" for key, report in blocking]
        return escalate(task, "review_blocked", *lines, objections=as_objections(blockers))
    if contested := [finding for finding in confirmed_blockers(panel, task.findings) if finding.state == "disputed"]:
        return escalate(
            task, "disputed_finding", "A reviewer stands by a contested finding.", objections=as_objections(contested)
        )
    if task.rejections >= task.rules.rounds:
        problem = f"Reviewers sent back {task.rejections} rounds (limits.rounds is {task.rules.rounds})."
        return escalate(task, "max_rounds", problem, objections=as_objections(blockers))
    if stuck := [finding for finding in blockers if finding.survived >= FIX_ROUNDS]:
        return escalate(
            task, "non_converging", f"A finding survived {FIX_ROUNDS} fix rounds.", objections=as_objections(stuck)
        )
    return new_round(task)
