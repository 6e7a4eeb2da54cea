"""The packet: the folder of facts that an agent gets. Roles share these files and nothing else."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from orchestrator.actions.queue import issue_document
from orchestrator.actions.rules import rule_view
from orchestrator.domain.changes import Classification
from orchestrator.domain.findings import Finding
from orchestrator.domain.suppressions import Suppression
from orchestrator.domain.tasks import Task
from orchestrator.execution.context import Context
from orchestrator.review.plans import drift
from orchestrator.steps.guidance import guidance
from orchestrator.views.documents import Json, dump, finding_view
from orchestrator.workspace.files import write_atomically

Packet = dict[str, str | bytes]


def common_files(
    context: Context, base: str, head: str, files: Sequence[str], findings: Sequence[Finding], **more: object
) -> Packet:
    task = context.task
    facts = {
        "task": task.number,
        "round": task.round,
        "limit": context.config.limits.rounds,
        "base": base,
        "head": head,
        "criteria": [criterion.model_dump(include={"id", "text"}) for criterion in task.spec.judged],
        "files": list(files),
        "open_findings": [_shown(finding) for finding in findings],
        "dismissed_findings": [_shown(f) | {"reason": dismissal(f)} for f in dismissed_here(task)],
        "standing_rules": [_rule(rule) for rule in context.project.store.suppressions.all()],
        "notes": [note.model_dump(exclude={"by"}) for note in getattr(task, "notes", ())],
        **more,
    }
    classification = task.change.classification if task.change else Classification()
    return {
        "issue.md": issue_document(task),
        "context.json": dump(facts),
        "classification.json": dump(classification.model_dump(mode="json")),
        **_previous_review(context),
        **_plan(context.task),
        **_neighbours(context),
        **guidance(context.project.private_git, base),
    }


def _shown(finding: Finding) -> Json:
    """Without the remarks, which hold the implementer's claims and other reviewers' answers."""
    return {key: value for key, value in finding_view(finding).items() if key != "remarks"}


def _rule(rule: Suppression) -> Json:
    return {key: value for key, value in rule_view(rule).items() if key not in ("by", "at", "task", "finding")}


def dismissed_here(task: Task) -> list[Finding]:
    """Those that a rule dismissed are told as the rule, for as long as it stands."""
    return [finding for finding in task.findings if finding.state == "dismissed" and not finding.rule]


def dismissal(finding: Finding) -> str:
    return next(remark.text for remark in reversed(finding.remarks) if remark.says == "dismissed")


def artifact(context: Context, name: str) -> Packet:
    content = context.project.store.artifact(context.task.id, name)
    return {} if content is None else {name: content}


def _previous_review(context: Context) -> Packet:
    earlier = (artifact(context, f"review-r{round}.json") for round in range(context.task.round - 1, 0, -1))
    return next(filter(None, earlier), {})


def _plan(task: Task) -> Packet:
    if not isinstance(task, Task) or task.plan is None or task.plan.status != "planned":
        return {}
    plan = task.plan.model_dump(mode="json", include={"summary", "steps", "files"})
    if task.change:
        plan["drift"] = drift(task.plan, (file.path for file in task.change.classification.files))
    return {"plan.json": dump(plan)}


def _neighbours(context: Context) -> Packet:
    task, store = context.task, context.project.store
    if not isinstance(task, Task):
        return {}
    waiting = [other for other in store.listing.waiting_for_others() if task.id in other.after and not other.parts]
    earlier = [store.task(number) for number in task.after]
    earlier += [store.task(number) for whole in earlier for number in whole.parts]
    found = {
        "depends_on": [_legacy(context, other) for other in earlier if other.change],
        "dependants": [
            {"task": other.id, "title": other.spec.title, "criteria": [c.text for c in other.spec.criteria]}
            for other in waiting
        ],
    }
    return {"related.json": dump(found)} if any(found.values()) else {}


def _legacy(context: Context, task: Task) -> Json:
    """What a finished task leaves to those that build on it. A later round need not have said it all again."""

    def reports(stem: str) -> list[Json]:
        kept = (context.project.store.artifact(task.id, f"{stem}-r{n}.json") for n in range(1, task.round + 1))
        return [json.loads(content) for content in kept if content]

    reviewers = (report for review in reports("review") for report in review["reviewers"].values())
    return {
        "task": task.id,
        "title": task.spec.title,
        "summary": task.claims and task.claims.summary,
        "decisions": list(dict.fromkeys(text for r in reports("implementer") for text in r.get("decisions", ()))),
        "downstream": list(dict.fromkeys(text for report in reviewers for text in report.get("downstream", ()))),
    }


def write_packet(folder: Path, packet: Mapping[str, str | bytes]) -> None:
    for name, content in packet.items():
        write_atomically(folder / name, content)
