"""The packet: the folder of facts that an agent gets. Roles share these files and nothing else."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from orchestrator.actions.queueing import issue_document
from orchestrator.actions.views import Json, dump, finding_view
from orchestrator.domain.changes import Classification
from orchestrator.domain.findings import Finding
from orchestrator.steps.context import Context
from orchestrator.steps.guidance import guidance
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
        "criteria": [criterion.model_dump() for criterion in task.brief.criteria],
        "files": list(files),
        "open_findings": [_shown(finding) for finding in findings],
        "dismissed_findings": [_shown(f) | {"reason": dismissal(f)} for f in task.findings if f.state == "dismissed"],
        "notes": [note.model_dump(exclude={"by"}) for note in task.notes],
        **more,
    }
    classification = task.change.classification if task.change else Classification()
    return {
        "issue.md": issue_document(task),
        "context.json": dump(facts),
        "classification.json": dump(classification.model_dump(mode="json")),
        **_previous_review(context),
        **guidance(context.project.vault, base),
    }


def _shown(finding: Finding) -> Json:
    """Without the remarks, which hold the implementer's claims and other reviewers' answers."""
    return {key: value for key, value in finding_view(finding).items() if key != "remarks"}


def dismissal(finding: Finding) -> str:
    return next(remark.text for remark in reversed(finding.remarks) if remark.says == "dismissed")


def artifact(context: Context, name: str) -> Packet:
    content = context.project.store.artifact(context.task.id, name)
    return {} if content is None else {name: content}


def _previous_review(context: Context) -> Packet:
    earlier = (artifact(context, f"review-r{round}.json") for round in range(context.task.round - 1, 0, -1))
    return next(filter(None, earlier), {})


def write_packet(folder: Path, packet: Mapping[str, str | bytes]) -> None:
    for name, content in packet.items():
        write_atomically(folder / name, content)
