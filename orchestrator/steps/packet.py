"""The packet: the folder of facts that an agent gets. Roles share these files and nothing else."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from orchestrator.actions.queue import issue_document
from orchestrator.actions.rules import rule_json
from orchestrator.config.settings import Config
from orchestrator.domain.changes import Classification
from orchestrator.domain.findings import Finding
from orchestrator.domain.subjects import Subject
from orchestrator.domain.suppressions import Suppression
from orchestrator.domain.tasks import Task
from orchestrator.project.artifacts import Artifacts
from orchestrator.project.service import service
from orchestrator.review.plans import drift
from orchestrator.steps.guidance import guidance
from orchestrator.store.store import Store
from orchestrator.views.documents import Json, dump, evidence_json, finding_json
from orchestrator.workspace import diffs
from orchestrator.workspace.files import write_unread
from orchestrator.workspace.private_git import PrivateGit

Packet = dict[str, str | bytes]


@service
class Packets:
    """Gathers what a subject's agents are told."""

    subject: Subject
    config: Config
    store: Store
    artifacts: Artifacts
    private_git: PrivateGit
    role_prompt: Callable[[str], str]

    def common(self, base: str, head: str, files: Sequence[str], findings: Sequence[Finding], **more: object) -> Packet:
        """The files that every role gets. `more` goes into context.json."""
        subject = self.subject
        task = subject if isinstance(subject, Task) else None
        facts = {
            "task": subject.number,
            "round": subject.round,
            "limit": self.config.limits.rounds,
            "base": base,
            "head": head,
            "criteria": [criterion.model_dump(include={"id", "text"}) for criterion in subject.spec.judged],
            "files": list(files),
            "open_findings": [_without_remarks(finding) for finding in findings],
            "dismissed_findings": [_without_remarks(f) | {"reason": reason} for f, reason in dismissed(subject)],
            "standing_rules": [_rule(rule) for rule in self.suppressions],
            "notes": [note.model_dump(exclude={"by"}) for note in (task.notes if task else ())],
            **more,
        }
        classification = subject.change.classification if subject.change else Classification()
        evidence = subject.current_evidence
        return {
            "issue.md": issue_document(subject),
            "context.json": dump(facts),
            # Each review of a large change gets all of this, and the standard library is slow to indent it.
            "classification.json": classification.model_dump_json(indent=2) + "\n",
            **({"evidence.json": dump(evidence_json(evidence.but(independent_detail="")))} if evidence else {}),
            **self._previous_review(),
            **(_plan(task) | self._related_tasks(task) | self._attachments(task) if task else {}),
            **guidance(self.private_git, base),
        }

    def diff(self, base: str, head: str, name: str = "diff.patch") -> Packet:
        return {name: diffs.patch(self.private_git, base, head)}

    def artifact(self, name: str) -> Packet:
        """Empty if there is none of that name."""
        content = self.artifacts.read(self.subject.id, name)
        return {} if content is None else {name: content}

    @cached_property
    def suppressions(self) -> Sequence[Suppression]:
        """As they were when the agent was first told of them."""
        return self.store.suppressions.all()

    def _previous_review(self) -> Packet:
        earlier = (self.artifact(f"review-r{round}.json") for round in range(self.subject.round - 1, 0, -1))
        return next(filter(None, earlier), {})

    def _attachments(self, task: Task) -> Packet:
        stored = {each.name: self.artifacts.read(each.held_by or task.id, each.key) for each in task.attachments}
        return {f"attachments/{name}": content for name, content in stored.items() if content is not None}

    def _related_tasks(self, task: Task) -> Packet:
        store = self.store
        waiting = [other for other in store.listing.waiting_for_others() if task.id in other.after and not other.parts]
        earlier = [store.task(number) for number in task.after]
        earlier += [store.task(number) for whole in earlier for number in whole.parts]
        found = {
            "depends_on": [self._summary_of(other) for other in earlier if other.change],
            "dependants": [
                {"task": other.id, "title": other.spec.title, "criteria": [c.text for c in other.spec.for_agents]}
                for other in waiting
            ],
        }
        return {"related.json": dump(found)} if any(found.values()) else {}

    def _summary_of(self, task: Task) -> Json:
        """For the tasks that build on it. Every round is read, since a later one need not have said it all again."""

        def reports(stem: str) -> list[Json]:
            saved = (self.artifacts.read(task.id, f"{stem}-r{n}.json") for n in range(1, task.round + 1))
            return [json.loads(content) for content in saved if content]

        reviewers = (report for review in reports("review") for report in review["reviewers"].values())
        return {
            "task": task.id,
            "title": task.spec.title,
            "summary": task.claims and task.claims.summary,
            "decisions": list(dict.fromkeys(text for r in reports("implementer") for text in r.get("decisions", ()))),
            "downstream": list(dict.fromkeys(text for report in reviewers for text in report.get("downstream", ()))),
        }


def dismissed(subject: Subject) -> list[tuple[Finding, str]]:
    """Each with its reason. Those that a standing rule dismissed are left out, since agents are told the rule."""
    return [
        (finding, next(remark.text for remark in reversed(finding.remarks) if remark.says == "dismissed"))
        for finding in subject.findings
        if finding.state == "dismissed" and not finding.rule
    ]


def write_packet(folder: Path, packet: Mapping[str, str | bytes]) -> None:
    for name, content in packet.items():
        write_unread(folder / name, content)


def _without_remarks(finding: Finding) -> Json:
    """The remarks hold the implementer's claims and other reviewers' answers."""
    return {key: value for key, value in finding_json(finding).items() if key != "remarks"}


def _rule(rule: Suppression) -> Json:
    return {key: value for key, value in rule_json(rule).items() if key not in ("by", "at", "task", "finding")}


def _plan(task: Task) -> Packet:
    if task.plan is None or task.plan.status != "planned":
        return {}
    plan = task.plan.model_dump(mode="json", include={"summary", "steps", "files"})
    if task.change:
        plan["drift"] = drift(task.plan, (file.path for file in task.change.classification.files))
    return {"plan.json": dump(plan)}
