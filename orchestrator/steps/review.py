"""The review step: one seat of the panel, on the frozen commit."""

from functools import cache

from orchestrator.config.settings import ReviewerConfig
from orchestrator.core.rounds import sitting
from orchestrator.domain.events import Reviewed
from orchestrator.domain.panels import Answer, Panel, Seat
from orchestrator.review import schemas
from orchestrator.review.assessment import Assessment, Assignment, assess
from orchestrator.review.extraction import Malformed
from orchestrator.review.passes import labelled, reconcile
from orchestrator.review.tidying import Paths
from orchestrator.steps.context import Context, StepFailure
from orchestrator.steps.conversation import REPAIRS, Conversation
from orchestrator.steps.launching import Agent
from orchestrator.steps.packet import Packet, artifact, common_files, dismissal, write_packet
from orchestrator.steps.prompts import render
from orchestrator.workspace import diffs


def review(context: Context, seat: Seat) -> Reviewed:
    task, panel = context.task, sitting(context.task)
    config = _reviewer(context, seat)
    checkout, places = context.fresh_checkout("review", panel.head, panel.base)
    inside = context.sandbox.inside(places)
    asked = _assignment(context, panel, seat, str(inside.checkout))
    schema = schemas.for_review(task.round, [criterion.id for criterion in asked.criteria], seat.findings)
    agent = Agent("reviewer", seat.reviewer, config, checkout, places, schema, seat.key)
    scope = "the changes since the last review" if panel.since else panel.head[:12]
    context.tell(agent.label, "begins", f"reviewing {scope}, on {config.harness}")

    claims = artifact(context, f"implementer-r{task.round}.json")
    packet = _packet(context, panel, seat, asked) | ({} if seat.two_pass else claims)
    write_packet(places.packet, packet)
    prompt = render(
        "reviewer",
        role=context.project.roles.prompt("reviewer"),
        lens=context.project.roles.prompt(f"lenses/{config.lens}"),
        lean=context.config.review.lean,
        task=task,
        panel=panel,
        seat=seat,
        asked=asked,
        dismissed=[(finding, dismissal(finding)) for finding in task.findings if finding.state == "dismissed"],
        packet=inside.packet,
        contents=packet,
    )
    conversation = Conversation(context, agent)
    answer = _answer(conversation, prompt, asked)
    if seat.two_pass and answer.failure is None:
        write_packet(places.packet, claims)
        prompt = render("second-pass", packet=inside.packet, claims=list(claims), first=labelled(answer), asked=asked)
        answer = reconcile(answer, _answer(conversation, prompt, asked))
    return Reviewed(step=context.step.key, answer=answer)


def _reviewer(context: Context, seat: Seat) -> ReviewerConfig:
    for entry in context.config.reviewers:
        if entry.name == seat.reviewer:
            return entry
    raise StepFailure.of("environment", f"the config no longer has a reviewer {seat.reviewer}. Put it back, or rework.")


def _assignment(context: Context, panel: Panel, seat: Seat, root: str) -> Assignment:
    vault, classification = context.project.vault, context.task.frozen.classification

    @cache
    def versions(path: str) -> list[str]:
        return [text for commit in (panel.head, panel.base) if (text := vault.text(commit, path)) is not None]

    return Assignment(
        reviewer=seat.reviewer,
        round=panel.round,
        criteria=context.task.brief.criteria,
        files=seat.files,
        findings=tuple(finding for finding in panel.before if finding.id in seat.findings),
        dependencies=tuple(dict.fromkeys(d.name for d in classification.dependencies_added if d.file in seat.files)),
        paths=Paths(vault.entries(panel.head).keys() | vault.entries(panel.base).keys(), [root]),
        versions=versions,
    )


def _packet(context: Context, panel: Panel, seat: Seat, asked: Assignment) -> Packet:
    vault = context.project.vault
    # A reviewer is shown each finding as it stood before this round.
    findings = [f.but(reports=tuple(r for r in f.reports if r.round < panel.round)) for f in asked.findings]
    gates = [gate.model_dump(include={"name", "outcome"}) for gate in context.task.gates]
    packet = common_files(
        context,
        panel.base,
        panel.head,
        seat.files,
        findings,
        since=panel.since,
        part=seat.part,
        parts=seat.parts,
        gates=gates,
    )
    packet["diff.patch"] = diffs.patch(vault, panel.base, panel.head)
    if panel.since:
        packet["delta.patch"] = diffs.patch(vault, panel.since, panel.head)
    if seat.parts > 1:
        edits, share = diffs.edits(vault, panel.since or panel.base, panel.head), set(seat.files)
        packet["part.patch"] = b"".join(edit.patch for edit in edits if edit.path in share)
    return packet


def _answer(conversation: Conversation, prompt: str, asked: Assignment) -> Answer:
    drafts: list[Assessment] = []

    def read(reply: str, repairs: int) -> Answer:
        assessment = assess(reply, asked)
        gaps = assessment.gaps if repairs < REPAIRS else ()
        slips = assessment.slips if repairs < REPAIRS and not any(draft.slips for draft in drafts) else ()
        drafts.append(assessment)
        if complaints := (*assessment.faults, *gaps, *slips):
            raise Malformed(*complaints)
        return assessment.answer

    try:
        return conversation.ask(prompt, read)
    except StepFailure as error:
        if error.failure.kind == "transient" and not drafts:
            raise
        # What a well-formed reply found is kept, even if asking for more then went wrong.
        sound = [draft.answer for draft in drafts if not draft.faults]
        return Answer(failure=error.failure, observations=sound[-1].observations if sound else ())
