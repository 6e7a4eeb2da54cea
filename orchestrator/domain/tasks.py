"""A task: one piece of work. Its `state` holds what belongs to the current phase, and the rest outlives any phase."""

from typing import Literal, Self

from pydantic import model_validator

from orchestrator.domain import states
from orchestrator.domain.approvals import Approval
from orchestrator.domain.attachments import Attachment
from orchestrator.domain.commit_messages import CommitMessage
from orchestrator.domain.escalations import Escalation, EscalationKind, RedBase
from orchestrator.domain.forge import Feedback, PullRequestRef, Reply, Source
from orchestrator.domain.independent_tests import IndependentTests
from orchestrator.domain.kept_work import KeptWork
from orchestrator.domain.landing import ApprovedChange, Landing, QueuePlace, QueuePosition
from orchestrator.domain.phases import SHOWN_AS, Phase
from orchestrator.domain.plans import Overlap, PlannerReport
from orchestrator.domain.relations import RelatedTask
from orchestrator.domain.reports import ImplementerReport
from orchestrator.domain.rounds import FailedRound, Handover, Note, Takeover, ToTakeIn
from orchestrator.domain.steps import MergeStep
from orchestrator.domain.subjects import Subject
from orchestrator.domain.waiting import Status, WaitingFor

Destination = Literal["branch", "pull_request"]

FIXES_BASE = "fixes-base"
"""The label of a task whose job is to mend a gate that fails on the base."""


class Task(Subject):
    id: int
    state: states.State = states.Queued()

    role: Literal["implementer", "gardener"] = "implementer"
    priority: int = 0
    after: tuple[int, ...] = ()
    """The tasks that must be done before it starts."""
    starts_anyway: bool = False
    """The operator has said that it need not wait for a task that plans to change the same files."""
    overlaps: tuple[Overlap, ...] = ()
    """Empty in the store, since it depends on other tasks. `actions/overlaps.py` fills it in for front ends."""
    held: bool = False
    """The operator wants to approve it in person, whatever the merge policy."""
    held_by: str | None = None
    related: tuple[RelatedTask, ...] = ()
    """Empty in the store, like `overlaps`. `actions/related.py` fills it in."""

    base_is_chosen: bool = False
    """The operator chose its base branch, so it never moves to the usual one."""
    attachments: tuple[Attachment, ...] = ()
    source: Source = Source()
    """Where it came from."""
    destination: Destination = "branch"
    """Where it lands."""
    pull: PullRequestRef | None = None
    feedback: tuple[Feedback, ...] = ()
    replies: tuple[Reply, ...] = ()

    plan: PlannerReport | None = None
    plan_problem: str | None = None
    """Why it went on with no plan."""
    part_of: int | None = None
    parts: tuple[int, ...] = ()
    """The tasks that it was split into. It is done when they are."""

    independent_tests: IndependentTests | None = None
    """None until the tester has ended, and again after an edit of the task."""
    claims: ImplementerReport | None = None
    """The implementer's last report, which nothing has checked."""
    commit_message: CommitMessage | None = None
    passed_trees: tuple[str, ...] = ()
    """The git trees that have passed the gates on the current base."""
    passed_under: str | None = None
    """The digest of the gates that they passed."""
    rejected_trees: tuple[str, ...] = ()
    """The git trees that were sent back. Returning to one of them means that the rounds are going in circles."""
    waived: tuple[tuple[str, str], ...] = ()
    """Protected paths, each with the exact contents that the operator accepted."""
    rejections: int = 0
    """Rounds that reviewers sent back, counted against `limits.rounds`."""
    repairs: int = 0
    """Rounds lost to a gate, CI or a conflict, counted against `limits.repairs`."""
    failed_rounds: tuple[FailedRound, ...] = ()
    notes: tuple[Note, ...] = ()
    owes_rework: bool = False
    """A person has sent it back, and the implementer has yet to deliver. No round may then go without the agent."""
    kept: tuple[KeptWork, ...] = ()
    """Work that is in a ref of its own, and not in the change."""

    queue_place: QueuePlace | None = None
    queue_position: QueuePosition | None = None
    """It depends on other tasks, so it is never stored. The store fills it in for whoever reads the task."""
    landing: Landing | None = None
    """The latest check of what its head would land as."""
    approved_before: ApprovedChange | None = None

    @model_validator(mode="after")
    def _validate(self) -> Self:
        self.check_state()
        return self

    def check_state(self) -> None:
        """Raises ValueError if the state contradicts the rest of the task. `decide` checks every result with it."""
        if problem := self._contradiction():
            raise ValueError(f"task {self.id} cannot be in phase {self.phase}: {problem}")

    def _contradiction(self) -> str | None:
        state = self.state
        if isinstance(state, states.Checking) and state.head != self.head:
            return "the commit to check is not its head"
        if isinstance(state, states.WithCheckedCommit):
            if self.change is None or (state.commit.head, state.commit.tree) != (self.change.head, self.change.tree):
                return "the checked commit is not its head"
            if not self.passed_gates:
                return "its head has not passed the gates"
        if self.approval and self.approval.head != self.head:
            return "the approval is not for its head"
        if isinstance(state, states.WaitingForCi | states.Triage) and self.pull is None:
            return "it has no pull request"
        if isinstance(state, states.Publishing) and not self.on_forge:
            return "it does not land through a pull request"
        if isinstance(state, states.Reviewing) and self.panel is None:
            return "it has no reviewers"
        if isinstance(state, states.Merging) and self.on_forge and self.pull is None:
            return "it has no pull request to merge"
        if isinstance(state, states.Implementing | states.Checking | states.Merging) and not self.pending:
            return "it has no step that would move it on"
        for step in self.pending:
            if state.phase not in step.work.phases:
                return f"step {step.key} belongs to another phase"
            if isinstance(step.work, MergeStep) and step.work.approval != self.approval:
                return f"step {step.key} has another approval"
        return None

    # What the state holds, for code that works in any phase. Each is empty in the phases that do not hold it.

    @property
    def phase(self) -> Phase:
        return self.state.phase

    @property
    def escalation(self) -> Escalation | None:
        return self.state.escalation if isinstance(self.state, states.Escalated) else None

    @property
    def approval(self) -> Approval | None:
        state = self.state
        holds_one = states.Merging | states.WaitingForCi | states.Escalated | states.Done
        return state.approval if isinstance(state, holds_one) else None

    @property
    def obstacle(self) -> states.Obstacle | None:
        return self.state.obstacle if isinstance(self.state, states.WaitingForApproval) else None

    @property
    def override(self) -> EscalationKind | None:
        state = self.state
        if isinstance(state, states.WithCheckedCommit):
            return state.commit.override
        return state.override if isinstance(state, states.Triage | states.Escalated | states.Closed) else None

    @property
    def merge_problem(self) -> str | None:
        state = self.state
        holds_one = (
            states.Implementing | states.WaitingForCi | states.WaitingForApproval | states.Escalated | states.Closed
        )
        return state.merge_problem if isinstance(state, holds_one) else None

    @property
    def to_take_in(self) -> ToTakeIn:
        state = self.state
        holds_it = states.Implementing | states.Triage | states.Escalated | states.TakenOver | states.Closed
        return state.to_take_in if isinstance(state, holds_it) else ToTakeIn()

    @property
    def merge_has_begun(self) -> bool:
        return isinstance(self.state, states.Merging) and self.state.has_begun

    @property
    def waiting_conflicts(self) -> tuple[str, ...]:
        return self.state.conflicts if isinstance(self.state, states.Merging) else ()

    @property
    def merged(self) -> str | None:
        return self.state.merged if isinstance(self.state, states.Done) else None

    @property
    def landed_in(self) -> str | None:
        """A commit of the base that has its change, whether the task merged it or found it there."""
        return self.state.merged or self.state.found_in if isinstance(self.state, states.Done) else None

    @property
    def red_base(self) -> RedBase | None:
        return self.escalation.red_base if self.escalation else None

    @property
    def catch_up(self) -> str | None:
        return self.to_take_in.catch_up

    @property
    def takeover(self) -> Takeover | None:
        return self.to_take_in.takeover

    @property
    def current_takeover(self) -> Takeover:
        assert self.takeover is not None, f"task {self.id} has not been taken"
        return self.takeover

    @property
    def handed_back(self) -> Handover | None:
        """The operator's work, from which the next round must start."""
        return self.takeover.work if self.takeover and self.takeover.back_in else None

    # Worked out from the fields.

    @property
    def status(self) -> Status:
        return SHOWN_AS[self.phase][0]

    @property
    def waiting_for(self) -> WaitingFor | None:
        return self.delay.waiting_for if self.delay else SHOWN_AS[self.phase][1]

    @property
    def is_closed(self) -> bool:
        return isinstance(self.state, states.Closed)

    @property
    def waits_to_start(self) -> bool:
        """Whether it is queued, or has left the queue only to ask about a task or an issue that it waits for."""
        return self.phase == "queued" or bool(self.escalation and self.escalation.is_about_dependencies)

    @property
    def waits_for_overlap(self) -> bool:
        return isinstance(self.state, states.Implementing) and self.state.waits_for_overlap

    @property
    def waits_for_others(self) -> bool:
        return self.waits_to_start and bool(self.parts or self.escalation or self.waiting_for == "dependency")

    @property
    def awaited_parts(self) -> tuple[int, ...]:
        """Its parts, less the cancelled ones that the operator has chosen to do without."""
        return tuple(part for part in self.parts if part in self.after)

    @property
    def has_work(self) -> bool:
        return self.phase == "queued" or bool(self.pending or self.red_base)

    @property
    def on_forge(self) -> bool:
        """Whether it lands through a pull request."""
        return self.destination == "pull_request"

    @property
    def pull_request(self) -> PullRequestRef:
        assert self.pull is not None, f"task {self.id} has no pull request in phase {self.phase}"
        return self.pull

    @property
    def is_in_forge_queue(self) -> bool:
        return bool(self.pull and self.pull.queued and self.approval and self.phase in ("ci", "merging"))

    @property
    def must_leave_forge_queue(self) -> bool:
        """Whether the forge may still merge it, though the merge has been stopped here."""
        return bool(self.pull and self.pull.queued) and not self.is_in_forge_queue

    @property
    def branch(self) -> str:
        return f"agent/task-{self.id}"

    @property
    def resolves(self) -> ApprovedChange | None:
        """What a person had approved, once a later round has made it fit the base."""
        return self.approved_before if self.approved_before and self.approved_before.head != self.head else None

    def may_lack(self, work: KeptWork) -> bool:
        return work.may_belong and not (self.change and work.ref in self.change.brought_in)

    @property
    def passed_gates(self) -> bool:
        return self.change is not None and self.change.tree in self.passed_trees

    @property
    def fixes_base(self) -> bool:
        return FIXES_BASE in self.spec.labels

    def marked_as_fix(self) -> Self:
        return self.but(spec=self.spec.but(labels=tuple(dict.fromkeys((*self.spec.labels, FIXES_BASE)))))
