"""A line or two for the operator about how a step ended."""

import time
from collections.abc import Iterator

from orchestrator.core.auto_merge import merges_at
from orchestrator.core.escalations import describe_failure, headline
from orchestrator.core.evidence import reason_to_send_back
from orchestrator.domain import events
from orchestrator.domain.steps import ReproStep, ReviewStep, Step, TriageStep, VerifyStep
from orchestrator.domain.subjects import Subject
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing, one_line
from orchestrator.views.evidence import EvidenceView
from orchestrator.views.repro import results_line

_WHO = {
    "plan": "planner",
    "tester": "tester",
    "probe": "gates",
    "check": "gates",
    "evidence": "evidence",
    "repro": "repro",
    "publish": "publish",
    "veto": "merge",
    "merge": "merge",
    "clean_up": "clean-up",
}


def narrate(step: Step, event: events.StepEnded, before: Subject, after: Subject) -> Iterator[tuple[str, str]]:
    match step.work:
        case ReviewStep(assignment=assignment):
            who = f"reviewer {assignment.key}"
        case VerifyStep(finding=finding):
            who = f"verifier {finding}"
        case TriageStep():
            who = "reviewer of feedback"
        case work:
            who = _WHO.get(work.kind, before.role if isinstance(before, Task) else "reviewer")
    if text := _ending(event, after):
        yield who, text
    if isinstance(event, events.EvidenceGathered):
        is_sent_back = reason_to_send_back(before, event.evidence) is not None
        yield from ((who, line) for line in EvidenceView(event.evidence).progress_lines(is_sent_back=is_sent_back))
    if isinstance(step.work, ReviewStep | ReproStep | VerifyStep) and after.verdict and not _is_reviewing(after):
        blockers = "; ".join(headline(finding) for finding in after.findings if finding.blocks)
        yield "panel", one_line(f"{after.verdict}: {blockers}" if blockers else after.verdict, 400)
    if isinstance(after, Task) and (moment := merges_at(after)):
        due = time.strftime("%H:%M:%S", time.localtime(moment))
        yield "merge", f"it merges by itself at {due}, unless you run `agent-flow hold {after.id}`"


def _is_reviewing(subject: Subject) -> bool:
    return any(isinstance(step.work, ReviewStep | ReproStep | VerifyStep) for step in subject.pending)


def _ending(event: events.StepEnded, task: Subject) -> str | None:
    match event:
        case events.Implemented(change=change, report=report):
            files = change.classification.files
            size = f"+{sum(file.added for file in files)} -{sum(file.removed for file in files)}"
            count = f"{len(files)} file{'s' * (len(files) != 1)}"
            return f"{count}, {size}, {change.classification.risk_level} risk: {one_line(report.summary, 120)}"
        case events.Planned(report=plan, problem=problem):
            return f"{plan.status.replace('_', ' ')}: {one_line(plan.summary, 120)}" if plan else problem
        case events.TestsWritten(tests=tests):
            return tests.summary
        case events.Probed(is_green=is_green):
            return f"{task.base_branch} has moved, and is {'green again' if is_green else 'still red'}"
        case events.Checked(gates=gates):
            return listing((f"{gate.name} {gate.outcome}" for gate in gates), 20) or "none to run"
        case events.Reviewed(answer=answer) | events.Triaged(answer=answer) if answer.failure:
            return describe_failure("it", answer.failure)
        case events.Reviewed(answer=answer) | events.Triaged(answer=answer) if answer.report:
            return f"{answer.report.status}: {one_line(answer.report.summary, 120)}"
        case events.ScriptsRan(results=results):
            return results_line(results)
        case events.Verified(report=verdict):
            return f"{verdict.status}: {one_line(verdict.evidence, 120)}"
        case events.StepFailed(failure=failure) if failure.kind == "transient" and any(s.tries for s in task.pending):
            return f"a passing fault; it will be tried again shortly: {failure.message}"
        case events.StepFailed(failure=failure):
            was_a_merge = isinstance(task, Task) and task.phase == "approval" and task.merge_problem
            return "not merged" if was_a_merge else describe_failure("it", failure)
        case events.Merged(found_in=str()):
            return "nothing was left to merge"
        case events.Merged(commit=commit):
            return f"merged as {commit[:12]}" if commit else f"accepted, and left on {task.branch}"
        case events.Published(pull=pull):
            return f"{pull.url} waits for CI"
        case events.Overtaken():
            return f"somebody has pushed to {task.branch}; their commits are taken in and reviewed"
        case events.MergeDeferred(reason=reason) | events.MergeHeldBack(reason=reason):
            return reason
        case events.HandedOver(work=work) if isinstance(task, Task):
            return f"stopped, and {task.current_takeover.by} has the work as {work.commit[:12]}"
        case events.MergeBounced() if isinstance(task, Task):
            if task.waiting_conflicts:
                return "it conflicts, and waits for its turn to be repaired"
            return "sent back" if task.phase == "implementing" else "not merged"
    return None
