"""The fixed format of the API's `/state` routes.

An earlier release sent its `Task` model as it was stored, and that release's `--remote` and people's scripts read it.
The model has changed since, so this file writes the same keys from today's task. A part that has kept its shape, such
as a finding, is dumped as it is; tests/console/test_state_format.py compares the whole with stores of that release.
Do not add to the format: today's `--remote` does not use it.
"""

from collections.abc import Sequence

from pydantic_core import to_jsonable_python

from orchestrator.actions.status import Overview
from orchestrator.domain.approvals import Approval
from orchestrator.domain.escalations import Escalation
from orchestrator.domain.findings import Ledger
from orchestrator.domain.panels import Panel
from orchestrator.domain.steps import EvidenceStep, GatesStep, MergeStep, ReproStep, ReviewStep, Step, TesterStep, Work
from orchestrator.domain.tasks import Task
from orchestrator.store.inbox import Waiting
from orchestrator.views.documents import Json

_NEW_CLAIMS: Json = {"refactor": True, "criteria": {"__all__": {"tests"}}}
_NEW_IN_A_PULL = {"waivable", "waived", "excused", "update", "queued"}
_NEW_IN_REPORTS: Json = {"__all__": {"repro"}}
_NEW_IN_AN_ANSWER: Json = {"opened_checkout": True, "observations": _NEW_IN_REPORTS, "report": {"wrong_tests"}}


def overview_state(overview: Overview) -> Json:
    return _plain(
        tasks=list(map(task_state, overview.tasks)),
        daemon=overview.daemon,
        pauses=overview.pauses,
        today=overview.today,
        undelivered=overview.undelivered,
        low_disk=overview.low_disk,
        workers=overview.workers,
    )


def inbox_state(waiting: Sequence[Waiting]) -> Json:
    return {"waiting": [{"task": task_state(w.task), "need": w.need, "since": w.since} for w in waiting]}


def task_state(task: Task) -> Json:
    return _plain(
        id=task.id,
        brief=task.spec.model_dump(mode="json", exclude={"unread_section"}),
        base_branch=task.base_branch,
        role=task.role,
        priority=task.priority,
        after=task.after,
        delay=task.delay,
        source=task.source if task.on_forge else None,  # In this format, null means that it merges locally.
        pull=task.pull and task.pull.model_dump(mode="json", exclude=_NEW_IN_A_PULL),
        feedback=task.feedback,
        replies=task.replies,
        phase=task.phase,
        round=task.round,
        rules=task.rules.model_dump(mode="json", exclude={"gates", "evidence"}),
        epoch=task.epoch,
        pending=[_step(step) for step in task.pending if not isinstance(step.work, TesterStep)],
        steps_issued=task.steps_issued,
        plan=task.plan,
        plan_problem=task.plan_problem,
        part_of=task.part_of,
        parts=task.parts,
        change=task.change,
        claims=task.claims and task.claims.model_dump(mode="json", exclude=_NEW_CLAIMS),
        gates=task.gates,
        passed_trees=task.passed_trees,
        rejected_trees=task.rejected_trees,
        waived=task.waived,
        catch_up=task.catch_up,
        hands=task.takeover,
        panel=task.panel and _panel(task.panel),
        findings=_findings(task.findings),
        verdict=task.verdict,
        rejections=task.rejections,
        repairs=task.repairs,
        setbacks=[r.but(cause="gates") if r.cause in ("evidence", "repro") else r for r in task.failed_rounds],
        notes=task.notes,
        escalation=task.escalation and _escalation(task.escalation),
        override=task.override,
        stale_claims=task.stale_claims,
        review_flags=task.review_flags,
        held=task.held,
        approval=task.approval and _approval(task.approval),
        merge_problem=task.merge_problem,
        merged=task.merged,
        refusals=task.refusals,
        usage=task.usage,
        budget_from=task.budget_from,
    )


def _findings(ledger: Ledger) -> list[Json]:
    new: Json = {"scripts": True, "reports": _NEW_IN_REPORTS}
    return [finding.model_dump(mode="json", exclude=new) for finding in ledger]


def _step(step: Step) -> Json:
    return _plain(version=1, key=step.key, work=_work(step.work), tries=step.tries, not_before=step.not_before)


def _work(work: Work) -> Json:
    if isinstance(work, ReviewStep):
        return _plain(kind=work.kind, seat=work.assignment)
    if isinstance(work, MergeStep):
        return _plain(kind=work.kind, approval=_approval(work.approval))
    return (GatesStep() if isinstance(work, EvidenceStep | ReproStep) else work).model_dump(mode="json")


def _approval(approval: Approval) -> Json:
    return _plain(by=approval.by, head=approval.head)


def _escalation(escalation: Escalation) -> Json:
    return _plain(
        # That release refuses a kind that is new.
        kind="needs_human" if escalation.is_about_dependencies else escalation.kind,
        summary=escalation.summary,
        options=escalation.options,
        redo=list(map(_work, escalation.redo)),
        red_base=escalation.red_base,
        epoch=escalation.epoch,
    )


def _panel(panel: Panel) -> Json:
    return _plain(
        round=panel.round,
        base=panel.base,
        head=panel.head,
        seats=panel.assignments,
        since=panel.since,
        confirmation=panel.confirmation,
        baseline=panel.baseline,
        has_gaps=panel.has_gaps,
        before=_findings(panel.before),
        answers={
            key: answer.model_dump(mode="json", exclude=_NEW_IN_AN_ANSWER) for key, answer in panel.answers.items()
        },
        retried=panel.retried,
        to_verify=panel.to_verify,
    )


def _plain(**fields: object) -> Json:
    """An object of these fields, with the models among them turned into JSON values."""
    return {key: to_jsonable_python(value, by_alias=False) for key, value in fields.items()}
