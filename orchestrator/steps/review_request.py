"""What a reviewer is asked, and the conversation that gets a complete answer to it."""

from functools import cache
from pathlib import Path

from orchestrator.domain.panels import Answer, Assignment, Panel
from orchestrator.domain.subjects import Subject
from orchestrator.domain.text import listing, one_line
from orchestrator.execution.conversation import REPAIRS, Conversation
from orchestrator.execution.errors import StepFailure
from orchestrator.review.assessment import ReviewRequest, assess, unflagged_dependencies
from orchestrator.review.extraction import Malformed
from orchestrator.review.normalize import Paths
from orchestrator.review.reading import Material, Seen
from orchestrator.review.two_pass import carry_over, findings_by_label
from orchestrator.workspace.private_git import PrivateGit


def review_request(
    git: PrivateGit, subject: Subject, panel: Panel, assignment: Assignment, root: Path
) -> ReviewRequest:
    """`root` is the checkout as the reviewer sees it."""

    @cache
    def versions(path: str) -> list[str]:
        return [text for commit in (panel.head, panel.base) if (text := git.text(commit, path)) is not None]

    asked_about = set(assignment.findings)
    return ReviewRequest(
        reviewer=assignment.reviewer,
        round=panel.round,
        criteria=subject.spec.judged,
        manual=tuple(criterion for criterion in subject.spec.criteria if criterion.manual),
        files=assignment.files,
        findings=tuple(finding for finding in panel.before if finding.id in asked_about),
        dependencies=_dependencies(subject, panel, assignment),
        paths=Paths(git.entries(panel.head).keys() | git.entries(panel.base).keys(), [str(root)]),
        versions=versions,
        at_base=lambda path: list(filter(None, [git.text(panel.base, path)])),
    )


def _dependencies(subject: Subject, panel: Panel, assignment: Assignment) -> tuple[str, ...]:
    """Those that its files add and, in a delta review, those that no reviewer has named yet."""
    added = subject.current_change.classification.dependencies_added
    names = [entry.name for entry in added if entry.file in assignment.files]
    if panel.since and assignment.part == 1:
        names += unflagged_dependencies((entry.name for entry in added), subject.review_flags)
    return tuple(dict.fromkeys(names))


class ReviewerConversation:
    """Without `material`, the reviewer's word is taken for what it read."""

    def __init__(self, conversation: Conversation, request: ReviewRequest, material: Material | None = None) -> None:
        self._conversation, self._request, self._material = conversation, request, material
        self._was_sent_to_look = False

    async def ask(self, prompt: str) -> Answer:
        """What a well-formed reply found is kept, whatever happens when the reviewer is asked for more."""
        well_formed: Answer | None = None
        has_sent_minor_errors = False

        def read(reply: str, repairs: int) -> Answer:
            nonlocal well_formed, has_sent_minor_errors
            assessment = assess(reply, self._request, self._seen())
            answer = carry_over(well_formed, assessment.answer) if well_formed else assessment.answer
            gaps = (*assessment.gaps, *self._send_to_look(answer)) if repairs < REPAIRS else ()
            minor_errors = assessment.minor_errors if repairs < REPAIRS and not has_sent_minor_errors else ()
            has_sent_minor_errors = has_sent_minor_errors or bool(minor_errors)
            well_formed = well_formed if assessment.faults else answer
            if complaints := (*assessment.faults, *gaps, *minor_errors):
                raise Malformed(*complaints, *_reminder(well_formed))
            return answer

        try:
            return await self._conversation.ask(prompt, read)
        except StepFailure as error:
            if error.failure.kind == "transient" and well_formed is None:
                raise
            return Answer(failure=error.failure, observations=well_formed.observations if well_formed else ())

    def _seen(self) -> Seen | None:
        uses = self._conversation.tool_uses()
        return self._material.seen_by(uses) if self._material and uses is not None else None

    def _send_to_look(self, answer: Answer) -> list[str]:
        """The complaint about an approval that rests on the diff alone. It is made once, even in two passes."""
        if self._was_sent_to_look or not (answer.is_shallow and answer.report and answer.report.status == "approved"):
            return []
        self._was_sent_to_look = True
        return ["You approved, but opened no file of the checkout. Read the changed code, its callers and its tests."]


def _reminder(answer: Answer | None) -> list[str]:
    found = findings_by_label(answer).items() if answer else ()
    names = [f"{label} ({one_line(observation.issue, 80)})" for label, observation in found]
    return [f"Your findings stand unless `withdrawn` names them: {listing(names, 50)}."] if names else []
