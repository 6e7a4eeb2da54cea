"""The JSON documents that front ends print and packets hold."""

import json
from typing import Any

from orchestrator.core.auto_merge import merges_at
from orchestrator.core.state_machine import commands
from orchestrator.core.warnings import warnings_for
from orchestrator.domain.escalations import Escalation
from orchestrator.domain.evidence import Evidence
from orchestrator.domain.findings import Finding, Ledger
from orchestrator.domain.panels import Answer, Panel
from orchestrator.domain.tasks import Task
from orchestrator.review.ledger import ranked
from orchestrator.review.patch_chain import chain
from orchestrator.review.verdict import verdict
from orchestrator.views.criteria import CriterionRow, criteria_rows, current_answers
from orchestrator.views.landing import landing_json
from orchestrator.views.repro import repro_json

Json = dict[str, Any]
_NOT_PASSED_ON = {"findings", "criteria", "round", "wrong_tests"}
"""The review has the first three elsewhere. The last is about tests that the implementer must not see."""


def dump(document: object) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def task_json(task: Task) -> Json:
    change = task.change
    return {
        "id": task.id,
        "title": task.spec.title,
        "criteria": [criterion.text for criterion in task.spec.criteria],
        "status": task.status,
        "waiting_for": task.waiting_for,
        "round": task.round,
        "branch": task.branch,
        "head": task.head,
        "risk": change.classification.risk_level if change else None,
        "verdict": task.verdict,
        "escalation": task.escalation and _escalation_json(task.escalation),
        "cost_usd": task.usage.cost_usd,
        "source": {"issue": task.source.issue, "pr": task.pull and task.pull.number},
        "findings": [finding_json(finding) for finding in sorted(task.findings, key=lambda f: f.severity == "nit")],
        "manual_criteria": [criterion.text for criterion in task.spec.criteria if criterion.manual],
        "criteria_review": [_criterion_json(row) for row in criteria_rows(task)],
        "reviews": [reviewer_json(name, answer) for name, answer in current_answers(task)],
        "deliverables": [deliverable.model_dump() for deliverable in task.spec.deliverables],
        "attachments": [
            {"name": each.name, "size": each.size, "task": each.held_by or task.id, "artifact": each.key}
            for each in task.attachments
        ],
        "left_links": [left.model_dump() for left in task.spec.left_links],
        "plan": task.plan and task.plan.model_dump(mode="json", exclude_none=True),
        "parts": list(task.parts),
        "base": change.base if change else None,
        "base_branch": task.base_branch,
        "summary": task.claims.summary if task.claims else None,
        "commit_message": task.commit_message and task.commit_message.text,
        "commit_message_problem": task.commit_message and task.commit_message.problem,
        "gates": [gate.model_dump() for gate in task.gates],
        "evidence": evidence_json(task.current_evidence),
        "flags": [flag.model_dump() for flag in warnings_for(task)],
        "kept": [work.but(may_belong=task.may_lack(work)).model_dump(exclude={"made_on"}) for work in task.kept],
        "refusals": [refusal.model_dump() for refusal in task.refusals],
        "usage": task.usage.model_dump(),
        "override": task.override,
        "merge_problem": task.merge_problem,
        "merged": task.merged,
        "priority": task.priority,
        "after": list(task.after),
        "overlaps": [overlap.model_dump(mode="json") for overlap in task.overlaps],
        "depends_on": list(task.source.depends_on),
        "issue_url": task.source.url,
        "pr_url": task.pull and task.pull.url,
        "delay": task.delay.reason if task.delay else None,
        "merges_at": merges_at(task),
        **landing_json(task),
        "epoch": task.epoch,
        "revision": task.spec.revision,
        "commands": commands(task),
    }


def evidence_json(evidence: Evidence | None) -> Json | None:
    return evidence.model_dump(mode="json") if evidence else None


def _criterion_json(row: CriterionRow) -> Json:
    reviewer, answer = row.worst or (None, None)
    found = {key: answer and getattr(answer, key) for key in ("met", "file", "line", "evidence")}
    return row.criterion.model_dump() | found | {"reviewer": reviewer}


def reviewer_json(name: str, answer: Answer) -> Json:
    report = answer.report
    return {
        "name": name,
        "status": report and report.status,
        "summary": report and report.summary,
        "failure": answer.failure and answer.failure.message,
        "tried": list(report.tried or ()) if report else [],
        "opened_checkout": answer.opened_checkout,
    }


def _escalation_json(escalation: Escalation) -> Json:
    options = list(escalation.options)
    return {"kind": escalation.kind, "summary": escalation.summary, "options": options, "epoch": escalation.epoch}


def finding_json(finding: Finding) -> Json:
    return {
        "id": finding.id,
        "state": finding.state,
        "severity": finding.severity,
        "category": finding.category,
        "file": finding.file,
        "line": finding.line,
        "issue": finding.issue,
        "evidence": finding.lead.evidence,
        "suggestion": finding.lead.suggestion,
        "found_by": list(finding.found_by),
        "rule": finding.rule,
        "unverified": finding.unverified,
        "spec_accepted": finding.spec_accepted,
        "test_coverage": next((r.test_coverage for r in (finding.lead, *finding.reports) if r.test_coverage), None),
        **repro_json(finding),
        "reports": [
            report.model_dump(mode="json", exclude_none=True, exclude={"id", "overruled_by"})
            for report in finding.reports
        ],
        "remarks": [remark.model_dump() for remark in finding.remarks],
    }


def review_json(panel: Panel, ledger: Ledger) -> Json:
    """A round's review: the panel's answers as one, in the shape of a reviewer's reply."""
    result = verdict(panel, ledger)
    reports = {key: answer.report for key, answer in sorted(panel.answers.items()) if answer.report}
    return {
        "status": "approved" if result == "approve" else result,
        "round": panel.round,
        "head": panel.head,
        "since": panel.since,
        "summary": "\n".join(f"{key}: {report.summary}" for key, report in reports.items()),
        "findings": [finding_json(finding) for finding in ranked(ledger)],
        "criteria": [
            {"reviewer": key, **answer.model_dump(exclude_none=True)}
            for key, report in reports.items()
            for answer in report.criteria
        ],
        "reviewers": {
            key: report.model_dump(mode="json", exclude_none=True, exclude=_NOT_PASSED_ON)
            for key, report in reports.items()
        },
        "patch_chain": chain_json(panel),
        "trace_log": trace_json(panel, ledger, has_prior=bool(panel.since or panel.before)),
    }


def chain_json(panel: Panel) -> Json | None:
    if (found := chain(panel)) is None:
        return None
    return {
        "signals": list(found.signals),
        "detected": found.detected,
        "recommendation": "refactor" if found.detected else None,
        "assessments": {key: answer.assessment for key, answer in found.answers.items()},
    }


def trace_json(panel: Panel, ledger: Ledger, *, has_prior: bool) -> Json:
    """What the reviewers were given to read, and what they say that they traced through the code."""
    answers = sorted(panel.answers.items())
    rules = {file.path: file.model_dump() for _, answer in answers for file in answer.briefing.rule_files}
    rejected = [finding.id for finding in ledger if finding.state == "dismissed"]
    prior, rejections = ("loaded" if is_there else "absent" for is_there in (has_prior, rejected))
    context = f"context: prior={prior} rejections={rejections} rules={len(rules)}"
    reports = [(key, answer.report) for key, answer in answers if answer.report]
    traces = [(key, report.trace) for key, report in reports if report.trace]
    return {
        "context": context,
        "domains_loaded": list(dict.fromkeys(name for _, answer in answers for name in answer.briefing.domains)),
        "project_rules_loaded": list(rules.values()),
        "rejections_loaded": rejected,
        "scenarios_considered": [
            context,
            *(f"{key}: {text}" for key, report in reports for text in report.tried or ()),
        ],
        **{
            kind: [f"{key}: {text}" for key, trace in traces for text in getattr(trace, kind) or ()]
            for kind in ("symbols", "records", "contracts")
        },
        "worst_case": [f"{key}: {trace.worst_case}" for key, trace in traces if trace.worst_case],
    }
