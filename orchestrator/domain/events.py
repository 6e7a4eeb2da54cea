"""Everything that can happen to a task or to the daemon. The log uses each class's name, so do not rename them."""

from typing import Annotated, Literal, TypeVar

from pydantic import AliasChoices, Field

from orchestrator.domain.approvals import Maintainer
from orchestrator.domain.attachments import Attachment
from orchestrator.domain.changes import Change, GateResult
from orchestrator.domain.commit_messages import CommitMessage
from orchestrator.domain.escalations import Option
from orchestrator.domain.evidence import Evidence
from orchestrator.domain.facts import HandbackFacts, PullFacts, StopCommand
from orchestrator.domain.forge import BranchUpdate, Feedback, InForgeQueue, PullRequestRef, Reply, Source, StalledIssue
from orchestrator.domain.independent_tests import IndependentTests
from orchestrator.domain.kept_work import KeptWork
from orchestrator.domain.landing import Landing
from orchestrator.domain.model import Model
from orchestrator.domain.panels import Answer, Rules
from orchestrator.domain.plans import Overlap, PlannerReport
from orchestrator.domain.reports import ImplementerReport, VerifierReport
from orchestrator.domain.repro import ScriptResult
from orchestrator.domain.rounds import Handover, Note
from orchestrator.domain.runs import Failure, Pause, Refusal, Role, Usage
from orchestrator.domain.specs import TaskSpec
from orchestrator.domain.tasks import Destination
from orchestrator.domain.text import listing
from orchestrator.domain.waiting import Delay

LoggedSpec = Annotated[TaskSpec, Field(validation_alias=AliasChoices("spec", "brief"), serialization_alias="brief")]
"""The log calls it `brief`. Its keys are public and its entries are hashed, so they cannot be renamed."""

T = TypeVar("T")
Unlogged = Annotated[T, Field(exclude=True)]
"""A field that `decide` needs in order to accept or refuse the event, and that the log leaves out."""


class Event(Model):
    actor: str = "supervisor"
    at: float = 0.0
    """Set by the store, so that the rules need no clock."""


class Created(Event):
    spec: LoggedSpec
    base_branch: str
    role: Literal["implementer", "gardener"] = "implementer"
    priority: int = 0
    after: tuple[int, ...] = ()
    source: Source | None = None
    destination: Destination = "branch"
    part_of: int | None = None
    notes: tuple[Note, ...] = ()
    held: bool = False
    held_by: Unlogged[str | None] = None
    base_is_chosen: bool = False
    attachments: tuple[Attachment, ...] = ()


class Attached(Event):
    attachments: tuple[Attachment, ...]


class Edited(Event):
    spec: LoggedSpec
    revision: Unlogged[str | None] = None
    """That of the text which the operator was shown."""


class Scheduled(Event):
    priority: int
    after: tuple[int, ...]
    now: bool = False
    """Stop waiting for other issues too, and for tasks that plan to change the same files."""
    cycle: Unlogged[tuple[int, ...]] = ()
    """The tasks through which `after` leads back to this one or to one of its parts, if it does."""


class Delayed(Event):
    delay: Delay | None


class Started(Event):
    with_planner: bool = False
    with_tester: bool = False
    after: Unlogged[tuple[int, ...] | None] = None
    """The tasks that it came after when the scheduler found them all done."""


class DependencyCancelled(Event):
    """Tasks that this one comes after, or that are its parts, have been cancelled."""

    tasks: tuple[int, ...]


class IssuesStalled(Event):
    """All the issues that it depends on and that will not be done by themselves. With none, there are no more."""

    issues: tuple[StalledIssue, ...]


class OverlapFound(Event):
    """Its plan names source files that the plan of a task at work names too."""

    overlap: Overlap


class OverlapEnded(Event):
    pass


class BaseMoved(Event):
    commit: str


class FixesBlocked(Event):
    """This task and the `other` are both to mend the base, and a red gate there keeps each from merging."""

    other: int


class BaseRenamed(Event):
    """The task's base branch is gone, and this one has taken its place."""

    branch: str


class AgentRan(Event):
    role: Role
    name: str
    harness: str
    round: int
    attempt: int
    seconds: float
    usage: Usage
    failure: Failure | None = None


class HostRefused(Event):
    """The sandbox's proxy kept a step from reaching a host."""

    refusal: Refusal


class WorkKept(Event):
    """It replaces any earlier record of the same ref."""

    work: KeptWork


class StepEnded(Event):
    step: str


class Planned(StepEnded):
    report: PlannerReport | None
    problem: str | None = None
    """Why there is no report."""
    needs_approval: bool = False


class Probed(StepEnded):
    is_green: bool


class Implemented(StepEnded):
    report: ImplementerReport
    change: Change
    rules: Rules
    already_pushed: tuple[tuple[str, str], ...] = ()
    """Edits to CI files that a maintainer made on the forge, which need no waiver."""
    commit_message: CommitMessage | None = None


class TestsWritten(StepEnded):
    tests: IndependentTests


class HeadJudged(StepEnded):
    """The end of a step that takes a while to judge the head. Somebody may commit to the task's branch meanwhile."""

    has_commits_by_hand: bool = False


class Checked(HeadJudged):
    gates: tuple[GateResult, ...]
    rules: Rules


class EvidenceGathered(StepEnded):
    evidence: Evidence


class ScriptsRan(StepEnded):
    results: tuple[ScriptResult, ...]


class Reviewed(HeadJudged):
    answer: Answer


class Verified(HeadJudged):
    report: VerifierReport


class StepFailed(StepEnded):
    failure: Failure


class VetoLapsed(StepEnded):
    still_automatic: bool
    """Whether the policy is `auto` now, as it was when the window opened."""
    requires_evidence: bool = False
    """`evidence.required`, as it is now."""


class AboutToMerge(Event):
    """Asks whether the merge may go ahead, given what the merge step has found. It changes nothing.

    The step passes it to `decide` directly, so it is never logged. A refusal becomes the step's failure.
    """

    has_commits_by_hand: bool = False
    still_automatic: bool = True
    """Whether the policy is `auto` now."""
    requires_evidence: bool = False
    """`evidence.required`, as it is now."""
    pull: PullFacts | None = None


class MergeBegan(Event):
    """What will land has passed its check, and the base is about to move. From here on the merge cannot be stopped."""

    step: str
    landing: Landing


class MergeAborted(Event):
    """A merge that had begun has not moved the base after all, so it can be stopped again."""

    step: str


class Merged(StepEnded):
    commit: str | None
    """None under the policy `never`, which leaves the branch, and with `found_in`."""
    found_in: str | None = None
    """A commit of the base that had the whole change already, so that nothing was left to merge."""


class MergeBounced(StepEnded):
    """The change conflicts with the base, or what would land has not passed its check."""

    onto: str
    conflicts: tuple[str, ...] = ()
    with_sibling: bool = False
    """Whether another task has landed edits to the files that conflict."""
    is_first: bool = True
    """Whether it is first in the merge queue."""
    landing: Landing | None = None
    """With neither this nor a conflict, the base was rewritten, and a forge can merge only after it is taken in."""


class MergeDeferred(StepEnded):
    """The merge must wait for CI to run again, or for the forge's merge queue."""

    reason: str
    update: BranchUpdate | None = None
    queued: InForgeQueue | None = None


class MergeHeldBack(StepEnded):
    """A rule of the forge's is in the way."""

    reason: str
    fingerprint: str


class MergeResumed(Event):
    """Something on the forge calls for the merge step again, on the approval that the task holds."""

    head: str
    reason: str


class Published(StepEnded):
    repo: str
    pull: PullRequestRef


class Overtaken(StepEnded):
    """A publish or merge step found somebody else's commits on the forge's branch."""


class Triaged(StepEnded):
    reviewer: str
    answer: Answer


class HandedOver(StepEnded):
    work: Handover


class CleanedUp(StepEnded):
    pass


class CiEnded(Event):
    head: str
    has_checks: bool
    failed: tuple[GateResult, ...] = ()
    overdue: str | None = None
    """Set if CI timed out: a sentence that says what had not finished."""
    waivable: tuple[str, ...] = ()
    excused: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        if self.failed:
            return f"CI failed: {listing(gate.name for gate in self.failed)}"
        if self.overdue or not self.excused:
            return self.overdue or ("CI passed" if self.has_checks else "there is no CI")
        return f"CI passed, except that {'; '.join(self.excused)}"


class CiHeldUp(Event):
    """CI cannot pass for now, through no fault of the change."""

    head: str
    reason: str


class CiNeedsBase(Event):
    """CI cannot run or pass until this commit of the base has been taken in."""

    head: str
    onto: str
    reason: str
    conflicts: tuple[str, ...] = ()
    is_mended: bool = False
    """A required check that failed on the base passes there."""


class LeftForgeQueue(Event):
    """The pull request is out of the forge's merge queue, and was not merged."""

    reason: str
    onto: str | None = None
    """The tip of the base."""
    conflicts: tuple[str, ...] = ()
    failed: tuple[GateResult, ...] = ()
    keeps_approval: bool = False
    """We took it out for a pause or a change of the merge policy, which the merge step then judges."""


class PushedTo(Event):
    """The poller found that somebody has moved the forge's branch away from this head."""

    head: str


class CommittedTo(Event):
    """`resume` found somebody's commits on the task's own branch, which this head lacks."""

    head: str


class FeedbackGiven(Event):
    items: tuple[Feedback, ...]


class PullEnded(Event):
    """The pull request was merged, as the commit `merged`, or else closed."""

    head: str
    merged: str | None
    by_queue: bool = False
    """It was in the forge's merge queue on our approval. Otherwise somebody did this by hand."""


class SourceChanged(Event):
    label: str | None = None
    labelling: str | None = None
    closed: tuple[int, ...] = ()
    """Issues that it depended on, and that are now closed."""


class Declined(Event):
    """A command or an approval on the forge was refused."""

    reply: Reply


class Approved(Event):
    head: str | None
    message: str | None = None
    """For the commit, in place of the one that the task has."""
    maintainer: Unlogged[Maintainer | None] = None
    """Set if it was given on the forge. Otherwise the actor is an operator."""
    review: Unlogged[int | None] = None
    """The forge's id for the approving review, unless it was given in a comment."""
    later_stop: Unlogged[StopCommand | None] = None
    has_unshared_commits: Unlogged[bool] = False
    """In a fleet: the task's branch in this clone has commits that no other host can see."""
    newly_kept: Unlogged[tuple[KeptWork, ...]] = ()
    """Work outside the change that has only just been found, so the approver cannot have known of it."""
    if_routine: Unlogged[bool] = False
    """It was given from a list, on the word that the change needs no closer look."""


class Reworked(Event):
    message: str
    comments: tuple[Feedback, ...] = ()
    """On lines of the commit. They become findings, and the message may then be empty."""
    head: Unlogged[str | None] = None
    """The commit that the operator was shown. It may be abbreviated."""
    has_unshared_commits: Unlogged[bool] = False


class TestsAdded(Event):
    """The operator wants the tester's tests in the change."""

    has_unshared_commits: Unlogged[bool] = False


class Resolved(Event):
    option: Option
    message: str = ""
    budget_from: Usage | None = None
    """Grants another budget, to be counted from this usage."""
    parts: tuple[int, ...] = ()
    """The tasks that an accepted split has made."""
    head: Unlogged[str | None] = None
    """The commit that the operator was shown with the question. It may be abbreviated."""
    epoch: Unlogged[int | None] = None
    """The task's epoch when the operator was shown the question."""
    predates_question: Unlogged[bool] = False
    """It is a comment on the forge, written before the current question was posted there."""


class Dismissed(Event):
    finding: str
    message: str
    rule: str | None = None
    """The standing rule that dismisses it, if it is not a person."""
    head: Unlogged[str | None] = None
    """The commit that the operator was shown. It may be abbreviated."""
    always: Unlogged[bool] = False
    """The operator also wants to make a standing rule of it."""
    rule_count: Unlogged[int] = 0
    """With `always`: how many standing rules there are already."""


class Taken(Event):
    pass


class HandedBack(Event):
    commit: str
    message: str = ""
    to_agent: bool = False
    facts: Unlogged[HandbackFacts | None] = None


class StopEvent(Event):
    """A command that also applies to the tasks that this one was split into."""

    merging_parts: Unlogged[tuple[int, ...]] = ()


class Cancelled(StopEvent):
    pass


class Held(StopEvent):
    pass


class Paused(Event):
    pause: Pause


class Unpaused(Event):
    harness: str | None
