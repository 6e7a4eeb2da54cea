"""The review step: one seat of the panel, on the frozen commit."""

from functools import cache

from orchestrator.config.settings import ReviewerConfig
from orchestrator.core.rounds import current_panel
from orchestrator.domain.changes import Edit
from orchestrator.domain.events import Reviewed
from orchestrator.domain.panels import Answer, Assignment, Panel
from orchestrator.domain.standalone import StandaloneReview
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing, one_line
from orchestrator.execution.agent_launch import Agent
from orchestrator.execution.context import Context, StepFailure
from orchestrator.execution.conversation import REPAIRS, Conversation
from orchestrator.execution.prompts import render
from orchestrator.review import schemas
from orchestrator.review.assessment import ReviewRequest, assess, unflagged_dependencies
from orchestrator.review.extraction import Malformed
from orchestrator.review.match_suppressions import mark_suppressed
from orchestrator.review.normalize import Paths
from orchestrator.review.two_pass import carry_over, findings_by_label, reconcile
from orchestrator.steps.packet import Packet, artifact, common_files, dismissal, dismissed_here, write_packet
from orchestrator.steps.review_background import background, said_already
from orchestrator.workspace import diffs


def review(context: Context, assignment: Assignment) -> Reviewed:
    task, panel = context.task, current_panel(context.task)
    config = _reviewer(context, assignment)
    checkout, places = context.fresh_checkout("review", panel.head, panel.base)
    inside = context.sandbox.inside(places)
    asked = review_request(context, panel, assignment, str(inside.checkout))
    edits = {
        edit.path: edit for edit in diffs.edits(context.project.private_git, panel.since or panel.base, panel.head)
    }
    share = [edits[path] for path in assignment.files]
    known = background(context, panel, share)
    criteria = [criterion.id for criterion in asked.criteria]
    schema = schemas.for_review(task.round, criteria, assignment.findings, chain=bool(known.briefing.signals))
    agent = Agent("reviewer", assignment.reviewer, config, checkout, places, schema, assignment.key)
    scope = "the changes since the last review" if panel.since else panel.head[:12]
    context.tell(agent.label, "begins", f"reviewing {scope}, on {config.harness}")

    claims = artifact(context, f"implementer-r{task.round}.json")
    packet = _packet(context, panel, assignment, asked, share) | ({} if assignment.two_pass else claims)
    write_packet(places.packet, packet)
    prompt = render(
        "reviewer",
        role=context.project.roles.prompt("reviewer"),
        lens=context.project.roles.prompt(f"lenses/{config.lens}"),
        lean=context.config.review.lean,
        checklists=[context.project.roles.prompt(f"domains/{name}") for name in known.briefing.domains],
        known=known,
        standalone=task if isinstance(task, StandaloneReview) else None,
        task=task,
        panel=panel,
        assignment=assignment,
        asked=asked,
        dismissed=[(finding, dismissal(finding)) for finding in dismissed_here(task)],
        standing=context.project.store.suppressions.all(),
        packet=inside.packet,
        contents=packet,
    )
    conversation = Conversation(context, agent)
    answer = answer_of(conversation, prompt, asked)
    if assignment.two_pass and answer.failure is None:
        write_packet(places.packet, claims)
        prompt = render(
            "second-pass", packet=inside.packet, claims=list(claims), first=findings_by_label(answer), asked=asked
        )
        answer = reconcile(answer, answer_of(conversation, prompt, asked))
    seen = mark_suppressed(answer.observations, context.project.store.suppressions.all())  # As they are by now.
    return Reviewed(step=context.step.key, answer=answer.but(briefing=known.briefing, observations=seen))


def _reviewer(context: Context, assignment: Assignment) -> ReviewerConfig:
    for entry in context.config.reviewers:
        if entry.name == assignment.reviewer:
            return entry
    raise StepFailure.of(
        "environment", f"the config no longer has a reviewer {assignment.reviewer}. Put it back, or rework."
    )


def review_request(context: Context, panel: Panel, assignment: Assignment, root: str) -> ReviewRequest:
    private_git = context.project.private_git

    @cache
    def versions(path: str) -> list[str]:
        return [text for commit in (panel.head, panel.base) if (text := private_git.text(commit, path)) is not None]

    return ReviewRequest(
        reviewer=assignment.reviewer,
        round=panel.round,
        criteria=context.task.spec.judged,
        manual=tuple(criterion for criterion in context.task.spec.criteria if criterion.manual),
        files=assignment.files,
        findings=tuple(finding for finding in panel.before if finding.id in assignment.findings),
        dependencies=_dependencies(context.task, panel, assignment),
        paths=Paths(private_git.entries(panel.head).keys() | private_git.entries(panel.base).keys(), [root]),
        versions=versions,
        at_base=lambda path: list(filter(None, [private_git.text(panel.base, path)])),
    )


def _dependencies(task: Task, panel: Panel, assignment: Assignment) -> tuple[str, ...]:
    """Those that its files add and, in a delta review, those that no reviewer has named yet."""
    added = task.frozen.classification.dependencies_added
    owed = (
        unflagged_dependencies((entry.name for entry in added), task.review_flags)
        if panel.since and assignment.part == 1
        else []
    )
    return tuple(dict.fromkeys([*(entry.name for entry in added if entry.file in assignment.files), *owed]))


def _packet(context: Context, panel: Panel, assignment: Assignment, asked: ReviewRequest, share: list[Edit]) -> Packet:
    private_git = context.project.private_git
    # A reviewer is shown each finding as it stood before this round.
    findings = [f.but(reports=tuple(r for r in f.reports if r.round < panel.round)) for f in asked.findings]
    gates = [gate.model_dump(include={"name", "outcome"}) for gate in context.task.gates]
    packet = common_files(
        context,
        panel.base,
        panel.head,
        assignment.files,
        findings,
        since=panel.since,
        part=assignment.part,
        parts=assignment.parts,
        gates=gates,
    )
    packet["diff.patch"] = diffs.patch(private_git, panel.base, panel.head)
    if panel.since:
        packet["delta.patch"] = diffs.patch(private_git, panel.since, panel.head)
    if assignment.parts > 1:
        packet["part.patch"] = b"".join(edit.patch for edit in share)
    for gate in context.task.gates:
        packet |= artifact(context, gate.log) if gate.outcome == "advisory" and gate.log else {}
    return packet | said_already(context)


def answer_of(conversation: Conversation, prompt: str, asked: ReviewRequest) -> Answer:
    """What a well-formed reply found is kept, whatever happens when it is asked for more."""
    sound: Answer | None = None
    asked_about_slips = False

    def read(reply: str, repairs: int) -> Answer:
        nonlocal sound, asked_about_slips
        assessment = assess(reply, asked)
        answer = carry_over(sound, assessment.answer) if sound else assessment.answer
        gaps = assessment.gaps if repairs < REPAIRS else ()
        minor_errors = assessment.minor_errors if repairs < REPAIRS and not asked_about_slips else ()
        asked_about_slips = asked_about_slips or bool(minor_errors)
        sound = sound if assessment.faults else answer
        if complaints := (*assessment.faults, *gaps, *minor_errors):
            standing = (
                [f"{label} ({one_line(o.issue, 80)})" for label, o in findings_by_label(sound).items()] if sound else []
            )
            note = [f"Your findings stand unless `withdrawn` names them: {listing(standing, 50)}."] if standing else []
            raise Malformed(*complaints, *note)
        return answer

    try:
        return conversation.ask(prompt, read)
    except StepFailure as error:
        if error.failure.kind == "transient" and sound is None:
            raise
        return Answer(failure=error.failure, observations=sound.observations if sound else ())
