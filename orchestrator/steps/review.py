"""The review step: one reviewer of the panel, on the commit under review."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from orchestrator.config.settings import Config, ReviewerConfig
from orchestrator.core.rounds import current_panel
from orchestrator.domain import repro
from orchestrator.domain.changes import Edit
from orchestrator.domain.events import Reviewed
from orchestrator.domain.panels import Answer, Assignment, Briefing
from orchestrator.domain.standalone import StandaloneReview
from orchestrator.domain.subjects import Subject
from orchestrator.execution.agent_launch import Agent
from orchestrator.execution.agent_run import AgentServices
from orchestrator.execution.context import StepContext
from orchestrator.execution.conversation import Conversation
from orchestrator.execution.errors import StepFailure
from orchestrator.execution.fresh_checkouts import FreshCheckouts
from orchestrator.execution.prompts import render
from orchestrator.project.service import service
from orchestrator.review import schemas
from orchestrator.review.assessment import ReviewRequest
from orchestrator.review.match_suppressions import mark_suppressed
from orchestrator.review.reading import Material
from orchestrator.review.reply_form import ReplyForm
from orchestrator.review.two_pass import findings_by_label, reconcile
from orchestrator.steps.independent_tests import for_reviewers
from orchestrator.steps.packet import Packet, Packets, dismissed, write_packet
from orchestrator.steps.review_background import Background, background
from orchestrator.steps.review_request import ReviewerConversation, review_request
from orchestrator.threads import NETWORK, blocking
from orchestrator.workspace import diffs

if TYPE_CHECKING:
    from orchestrator.forge_sync.task_forge import TaskForge

MAX_DIFF_IN_PROMPT = 24 * 1024
_MAX_PATCH_FOR_EVERY_PART = 2**20
"""No model reads more, and a copy for each part of a split review would grow with the square of the change."""


@service
class Review:
    context: StepContext
    subject: Subject
    assignment: Assignment
    config: Config
    forge: TaskForge | None
    """If the subject is a task with a pull request."""
    checkouts: FreshCheckouts
    packets: Packets
    agents: AgentServices

    async def run(self) -> Reviewed:
        discussion = await NETWORK.run(self.forge.pull_discussion) if self.forge else None
        agent, request, material, briefing, prompt = await blocking(self._prepare, discussion)
        conversation = ReviewerConversation(Conversation(self.agents, agent), request, material)
        answer = await conversation.ask(prompt)
        if self.assignment.two_pass and answer.failure is None:
            prompt = await blocking(self._prepare_second_pass, agent, request, answer)
            answer = reconcile(answer, await conversation.ask(prompt))
        observations = answer.observations
        if observations:  # Standing rules may have been added meanwhile, so they are read again.
            observations = mark_suppressed(observations, await blocking(self.packets.store.suppressions.all))
        return Reviewed(step=self.context.key, answer=answer.but(briefing=briefing, observations=observations))

    def _prepare(self, discussion: str | None) -> tuple[Agent, ReviewRequest, Material, Briefing, str]:
        subject, assignment, packets = self.subject, self.assignment, self.packets
        panel, reviewer, git = current_panel(subject), self._reviewer(), packets.private_git
        checkout, folders = self.checkouts.create("review", panel.head, panel.base)
        instructions = "\n\n".join(map(packets.role_prompt, ("reviewer", f"lenses/{reviewer.lens}")))
        agent = Agent(
            "reviewer", assignment.reviewer, reviewer, checkout, folders, instructions, {}, assignment.key, panel.base
        )
        request = review_request(git, subject, panel, assignment, self.agents.checkout_path(agent))
        all_edits = {edit.path: edit for edit in diffs.edits(git, panel.since or panel.base, panel.head)}
        edits = [all_edits[path] for path in assignment.files]
        known = background(git, subject, panel, edits)
        scope = "the changes since the last review" if panel.since else panel.head[:12]
        self.context.log(agent.label, "begins", f"reviewing {scope}, on {reviewer.harness}")

        failing_tests, about_them = for_reviewers(packets)
        request = replace(request, failing_tests=failing_tests)
        packet = self._packet(request, edits, discussion) | about_them
        write_packet(folders.packet, packet)
        diff = _small_diff(edits)
        form = self._form(instructions, request, known, packet)
        schema = schemas.for_review(form, [criterion.id for criterion in request.criteria], assignment.findings)
        prompt = render(
            "reviewer",
            form=form,
            diff=diff,
            lean=self.config.review.lean,
            config=self.config,
            limits=repro,
            checklists=[packets.role_prompt(f"domains/{name}") for name in known.briefing.domains],
            known=known,
            standalone=subject if isinstance(subject, StandaloneReview) else None,
            task=subject,
            panel=panel,
            assignment=assignment,
            asked=request,
            dismissed=dismissed(subject),
            standing=packets.suppressions,
            packet=self.agents.packet_path(agent),
            contents=packet,
        )
        material = Material(
            root=str(self.agents.checkout_path(agent)),
            tree=git.entries(panel.head),
            versions=request.versions,
            patches={edit.path: edit.patch for edit in edits},
            packet={str(self.agents.packet_path(agent) / name): content for name, content in packet.items()},
            is_in_prompt=bool(diff),
        )
        return replace(agent, schema=schema), request, material, known.briefing, prompt

    def _form(self, instructions: str, request: ReviewRequest, known: Background, packet: Packet) -> ReplyForm:
        subject, classification = self.subject, self.subject.current_change.classification
        has_guidance = any(name.startswith("guidance/") for name in packet)
        is_overruled = dismissed(subject) or self.packets.suppressions
        applies = {
            "prior": request.findings,
            "repro": subject.rules.evidence.enabled,
            "trace": isinstance(subject, StandaloneReview) or classification.risk_level == "critical",
            "patch_chain": known.briefing.signals or current_panel(subject).before,
            "risk_review_flags": request.dependencies or classification.risk_level == "critical",
            "downstream": "related.json" in packet,
            "context_stale_flags": has_guidance or self.config.gardener.enabled,
            "rule_refs": has_guidance,
            "accepted_by": has_guidance or known.decisions,
            "wrong_tests": request.failing_tests,
            "id": is_overruled,
            "new_evidence": is_overruled,
        }
        extra = (key for key, reason in applies.items() if reason)
        return ReplyForm.of(extra, instructions=instructions, needs_patch_chain=bool(known.briefing.signals))

    def _prepare_second_pass(self, agent: Agent, request: ReviewRequest, first: Answer) -> str:
        """Only now is the reviewer shown what the implementer claims."""
        claims, packet = self._claims(), self.agents.packet_path(agent)
        write_packet(agent.folders.packet, claims)
        return render("second-pass", packet=packet, claims=list(claims), first=findings_by_label(first), asked=request)

    def _reviewer(self) -> ReviewerConfig:
        name = self.assignment.reviewer
        if reviewer := reviewer_named(self.config, name):
            return reviewer
        raise StepFailure.of("environment", f"the config no longer has a reviewer {name}. Put it back, or rework.")

    def _claims(self) -> Packet:
        return self.packets.artifact(f"implementer-r{self.subject.round}.json")

    def _packet(self, request: ReviewRequest, edits: list[Edit], discussion: str | None) -> Packet:
        packets, assignment, panel = self.packets, self.assignment, current_panel(self.subject)
        # A reviewer is shown each finding as it stood before this round.
        findings = [f.but(reports=tuple(r for r in f.reports if r.round < panel.round)) for f in request.findings]
        packet = packets.common(
            panel.base,
            panel.head,
            assignment.files,
            findings,
            since=panel.since,
            part=assignment.part,
            parts=assignment.parts,
            gates=[gate.model_dump(include={"name", "outcome"}) for gate in self.subject.gates],
        )
        for name, start in (("diff.patch", panel.base), ("delta.patch", panel.since)):
            patches = [edit.patch for edit in diffs.edits(packets.private_git, start, panel.head)] if start else []
            if start and (assignment.parts == 1 or sum(map(len, patches)) <= _MAX_PATCH_FOR_EVERY_PART):
                packet[name] = b"".join(patches)
        if assignment.parts > 1:
            packet["part.patch"] = b"".join(edit.patch for edit in edits)
        for gate in self.subject.gates:
            if gate.outcome in ("advisory", "failed") and gate.log:
                packet |= packets.artifact(gate.log)
        if discussion:
            packet["discussion.md"] = discussion
        elif isinstance(self.subject, StandaloneReview):  # It saved its pull request's discussion when it began.
            packet |= {name: text for name, text in packets.artifact("discussion.md").items() if text}
        return packet if assignment.two_pass else packet | self._claims()


def _small_diff(edits: list[Edit]) -> str:
    """The diff, if it is small enough for the prompt."""
    is_small = sum(len(edit.patch) for edit in edits) <= MAX_DIFF_IN_PROMPT
    return b"".join(edit.patch for edit in edits).decode(errors="replace") if is_small else ""


def reviewer_named(config: Config, name: str) -> ReviewerConfig | None:
    return next((entry for entry in config.reviewers if entry.name == name), None)
