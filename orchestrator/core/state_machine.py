"""`decide`, and the table of every transition. An event that is not listed for a phase is refused."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast, get_args

from orchestrator.core import (
    ci,
    dependencies,
    feedback,
    guards,
    merging,
    operator_answers,
    overlap,
    planning,
    pull_requests,
    red_base,
    rounds,
    standalone,
    takeover,
    tester,
)
from orchestrator.core.transitions import Stale as Stale
from orchestrator.domain import events as e
from orchestrator.domain.attachments import with_added
from orchestrator.domain.errors import Refused
from orchestrator.domain.phases import Phase
from orchestrator.domain.standalone import Adjourned, Convened, StandaloneReview
from orchestrator.domain.steps import Step
from orchestrator.domain.subjects import S, subject_key
from orchestrator.domain.tasks import Task

Phases = tuple[Phase, ...]


class Transition(NamedTuple):
    phases: Phases
    event: type[e.Event]
    apply: Callable[..., Any]
    leads_to: Phases = ()
    """The phases that it can lead to. It may also leave the phase as it is."""


def _count_usage(task: S, event: e.AgentRan) -> S:
    return task.but(usage=task.usage + event.usage)


def _note_refusal(task: S, event: e.HostRefused) -> S:
    return task.but(refusals=(*task.refusals, event.refusal))


def _note_kept(task: Task, event: e.WorkKept) -> Task:
    return task.but(kept=(*(work for work in task.kept if work.ref != event.work.ref), event.work))


def _attach(task: Task, event: e.Attached) -> Task:
    return task.but(attachments=with_added(task.attachments, event.attachments))


def _follow_base(task: Task, event: e.BaseRenamed) -> Task:
    return task.but(base_branch=event.branch)


def _note_delay(task: S, event: e.Delayed) -> S:
    return task.but(delay=event.delay)


def _nothing(task: Task, event: e.StepEnded, step: Step) -> Task:
    return task


def _but(phases: Phases, *left_out: Phase) -> Phases:
    return tuple(phase for phase in phases if phase not in left_out)


# Where an event applies.
_ANY: Phases = get_args(Phase)
_CLOSED: Phases = ("done", "cancelled")
_OPEN = _but(_ANY, *_CLOSED)
_NOT_MERGING = _but(_OPEN, "merging")
_DELAYABLE = _but(_OPEN, "ci", "approval", "escalated")
_PUSHED: Phases = ("ci", "veto", "approval")  # The pull request is at the task's head, and nothing is changing it.
_REWORKABLE: Phases = (*_PUSHED, "triage", "merging")
_DISMISSING_STAYS = _but(_OPEN, "queued", "escalated")
_SCHEDULING_STAYS = _but(_NOT_MERGING, "escalated")
_EDITING_STAYS: Phases = ("queued", "planning", "taken")
_WITH_A_COMMIT = _but(_OPEN, *_EDITING_STAYS, "escalated", "implementing")

# Where it can lead.
_SENT_BACK: Phases = ("implementing", "escalated")
_AFTER_START: Phases = ("planning", "implementing", "done")  # Done, if it was split and its parts are.
_PAST_CI: Phases = ("veto", "approval", "merging")
_PAST_QUEUE: Phases = ("approval", "merging")
_AFTER_EVIDENCE: Phases = ("reviewing", "implementing")
_AFTER_REVIEW: Phases = ("veto", "approval", "publishing", *_SENT_BACK)
_AFTER_DISMISSAL: Phases = ("approval", "publishing", "checking", "reviewing")
_AFTER_PROBE: Phases = ("implementing", "publishing", *_PAST_CI)
_AFTER_ANSWER = _but(_ANY, "ci", "triage", "escalated")

TASK_TRANSITIONS = (
    # From the queue, through a round, to a verdict.
    Transition(("queued",),                  e.Started,       planning.start,           _AFTER_START),
    Transition(("planning",),                e.Planned,       planning.planned,         _SENT_BACK),
    Transition(("planning",),                e.StepFailed,    rounds.failed,            ("escalated",)),
    Transition(("implementing",),            e.Implemented,   rounds.implemented,       ("checking", "escalated")),
    Transition(("checking",),                e.Checked,       rounds.checked,           ("reviewing", *_SENT_BACK)),
    Transition(("checking",),                e.ScriptsRan,    rounds.scripts_ran,       ("reviewing", *_SENT_BACK)),
    Transition(("checking",),                e.EvidenceGathered, rounds.evidence_gathered, _AFTER_EVIDENCE),
    Transition(("implementing",),            e.StepFailed,    rounds.failed,            ("escalated",)),
    Transition(("checking",),                e.StepFailed,    rounds.failed,            ("reviewing", "escalated")),
    Transition(("reviewing",),               e.Reviewed,      rounds.reviewed,          _AFTER_REVIEW),
    Transition(("reviewing",),               e.ScriptsRan,    rounds.scripts_ran,       _AFTER_REVIEW),
    Transition(("reviewing",),               e.Verified,      rounds.verified,          _AFTER_REVIEW),
    Transition(("reviewing",),               e.StepFailed,    rounds.failed,            _AFTER_REVIEW),

    # The tester, which works beside a round.
    Transition(("implementing", "escalated"), e.TestsWritten, rounds.tests_written),
    Transition(("checking",),                e.TestsWritten,  rounds.tests_written,     ("reviewing",)),
    Transition((*_PUSHED, "escalated"),      e.TestsAdded,    operator_answers.add_tests, ("implementing",)),

    # Waiting for a task or an issue that will never be done.
    Transition(("queued", "escalated"),      e.DependencyCancelled, dependencies.ask,   ("escalated",)),
    Transition(("queued", "escalated"),      e.IssuesStalled, dependencies.ask_about_issues, ("escalated", "queued")),

    # Waiting for a task that plans to change the same files.
    Transition(("implementing",),            e.OverlapFound,  overlap.wait),
    Transition(("implementing",),            e.OverlapEnded,  overlap.go_on),

    # Waiting for gates that fail on the base to be mended.
    Transition(("escalated",),               e.BaseMoved,     red_base.moved),
    Transition(("escalated",),               e.Probed,        red_base.probed,          _AFTER_PROBE),
    Transition(("escalated",),               e.FixesBlocked,  red_base.unblock,         ("implementing",)),
    Transition(("escalated",),               e.StepFailed,    rounds.failed_while_escalated),

    # On a forge.
    Transition(("publishing",),              e.Published,     pull_requests.published,  ("ci",)),
    Transition(("publishing",),              e.StepFailed,    rounds.failed,            ("escalated",)),
    Transition(("ci",),                      e.CiEnded,       ci.ended,                 (*_PAST_CI, *_SENT_BACK)),
    Transition(("ci",),                      e.CiHeldUp,      ci.held_up),
    Transition(("ci",),                      e.CiNeedsBase,   ci.needs_base,            _SENT_BACK),
    Transition(("merging",),                 e.MergeDeferred, pull_requests.deferred,   ("ci",)),
    Transition(("merging",),                 e.MergeHeldBack, pull_requests.held_back,  ("approval",)),
    Transition(("ci", "approval"),           e.MergeResumed,  pull_requests.resumed,    ("merging",)),
    Transition(("ci",),                      e.LeftForgeQueue, ci.left_forge_queue,     (*_PAST_QUEUE, *_SENT_BACK)),
    Transition(_but(_ANY, "ci"),             e.LeftForgeQueue, ci.left_forge_queue),
    Transition(("publishing", "merging"),    e.Overtaken,     pull_requests.overtaken,  ("implementing",)),
    Transition(_PUSHED,                      e.PushedTo,      pull_requests.pushed_to,  ("implementing",)),
    Transition((*_PUSHED, "escalated"),      e.FeedbackGiven, feedback.given,           ("triage",)),
    Transition(("triage",),                  e.Triaged,       feedback.triaged,         ("implementing", "ci")),
    Transition(("triage",),                  e.StepFailed,    feedback.failed,          ("implementing", "ci")),
    Transition(_OPEN,                        e.PullEnded,     pull_requests.ended,      _CLOSED),
    Transition(_OPEN,                        e.Declined,      pull_requests.declined),
    Transition(_NOT_MERGING,                 e.SourceChanged, pull_requests.source_changed),

    # From an approval to the merge.
    Transition(("veto", "approval"),         e.Approved,      merging.approve,          ("merging",)),
    Transition(("veto",),                    e.VetoLapsed,    merging.veto_lapsed,      ("merging", "approval")),
    Transition(("ci", "veto", "merging"),    e.Held,          merging.hold,             ("approval",)),
    Transition(_but(_NOT_MERGING, "ci", "veto"), e.Held,      merging.hold),
    Transition(("merging",),                 e.AboutToMerge,  guards.check_merge),
    Transition(("merging",),                 e.MergeBegan,    merging.began),
    Transition(("merging",),                 e.MergeAborted,  merging.aborted),
    Transition(("merging",),                 e.Merged,        merging.merged,           ("done",)),
    Transition(("merging",),                 e.MergeBounced,  merging.bounced,          (*_SENT_BACK, "approval")),
    Transition(("veto", "merging"),          e.StepFailed,    merging.refused,          ("approval",)),

    # The operator's other commands.
    Transition(_REWORKABLE,                  e.Reworked,      feedback.reworked,        ("implementing",)),
    Transition(("escalated",),               e.Reworked,      feedback.reworked,        ("planning", "implementing")),
    Transition(("escalated",),               e.Resolved,      operator_answers.resolve, _AFTER_ANSWER),
    Transition(("escalated",),               e.Dismissed,     operator_answers.dismiss, _AFTER_DISMISSAL),
    Transition(_DISMISSING_STAYS,            e.Dismissed,     operator_answers.dismiss),
    Transition(("escalated",),               e.Scheduled,     dependencies.schedule,    ("queued",)),
    Transition(_SCHEDULING_STAYS,            e.Scheduled,     dependencies.schedule),
    Transition(_OPEN,                        e.Cancelled,     operator_answers.cancel,  ("cancelled",)),
    Transition(_EDITING_STAYS,               e.Edited,        planning.edit),
    Transition(("escalated", "implementing"), e.Edited,       planning.edit,            ("planning", "implementing")),
    Transition(_WITH_A_COMMIT,               e.Edited,        planning.edit,            ("implementing",)),

    # Work by hand.
    Transition(_PUSHED,                      e.CommittedTo,   pull_requests.pushed_to,  ("implementing",)),
    Transition(_but(_OPEN, "taken"),         e.Taken,         takeover.take,            ("taken",)),
    Transition(("taken",),                   e.HandedOver,    takeover.handed_over),
    Transition(("taken",),                   e.StepFailed,    takeover.failed,          ("escalated",)),
    Transition(("taken",),                   e.HandedBack,    takeover.hand_back,       ("implementing",)),

    # Bookkeeping.
    Transition(_DELAYABLE,                   e.Delayed,       _note_delay),
    Transition(_CLOSED,                      e.CleanedUp,     _nothing),
    Transition(_CLOSED,                      e.StepFailed,    _nothing),
    Transition(_ANY,                         e.AgentRan,      _count_usage),
    Transition(_ANY,                         e.HostRefused,   _note_refusal),
    Transition(_OPEN,                        e.Attached,      _attach),
    Transition(_OPEN,                        e.BaseRenamed,   _follow_base),
    Transition(_ANY,                         e.WorkKept,      _note_kept),
)  # fmt: skip
REVIEW_TRANSITIONS = (
    Transition(("done", "reviewing"), Convened,      standalone.start_review, ("reviewing",)),
    Transition(("reviewing",),        e.Checked,     standalone.checked),
    Transition(("reviewing",),        e.ScriptsRan,  standalone.scripts_ran,  ("done",)),
    Transition(("reviewing",),        e.EvidenceGathered, standalone.evidence_gathered),
    Transition(("reviewing",),        e.Reviewed,    standalone.reviewed,     ("done",)),
    Transition(("reviewing",),        e.Verified,    standalone.verified,     ("done",)),
    Transition(("reviewing",),        e.StepFailed,  standalone.failed,       ("done",)),
    Transition(("reviewing",),        Adjourned,     standalone.interrupt,    ("done",)),
    Transition(("reviewing",),        e.Delayed,     _note_delay),
    Transition(("done", "reviewing"), e.AgentRan,    _count_usage),
    Transition(("done", "reviewing"), e.HostRefused, _note_refusal),
)  # fmt: skip
_TABLE, _REVIEW_TABLE = (
    {(phase, rule.event): rule for rule in rules for phase in rule.phases}
    for rules in (TASK_TRANSITIONS, REVIEW_TRANSITIONS)
)
COMMANDS: dict[type[e.Event], str] = {
    e.Approved: "approve",
    e.Reworked: "rework",
    e.Resolved: "resolve",
    e.Dismissed: "dismiss",
    e.Edited: "edit",
    e.TestsAdded: "add-tests",
    e.Held: "hold",
    e.Taken: "take",
    e.HandedBack: "handback",
    e.Scheduled: "schedule",
    e.Cancelled: "cancel",
}
_STOPS_A_MERGE = (e.Held, e.Cancelled, e.Reworked, e.Edited, e.Taken)
"""They apply until `MergeBegan`."""


_S = TypeVar("_S", bound=Task | StandaloneReview)


def decide(task: _S, event: e.Event) -> tuple[_S, tuple[Step, ...]]:
    """The subject after the event, and the steps that are new. Raises `Refused` or `Stale` if it does not apply."""
    if isinstance(task, Task):
        guards.check_answer(task, event)
    rule = _rule(task, type(event))
    if rule is None:
        raise _refusal(task, event)
    if isinstance(event, e.StepEnded):
        step = next((step for step in task.pending if step.key == event.step), None)
        if step is None:
            raise Stale(f"{subject_key(task.id)} is not waiting for step {event.step}")
        after: _S = rule.apply(task.but(pending=tuple(s for s in task.pending if s is not step)), event, step)
    else:
        after = rule.apply(task, event)
    assert after.phase in (task.phase, *rule.leads_to), f"{type(event).__name__}: {task.phase} to {after.phase}"
    if after.phase != task.phase or (after.epoch != task.epoch and after.waiting_for == "signing"):
        after = cast(_S, after.but(delay=None))
    if after.epoch != task.epoch:
        after = cast(_S, after.but(epoch_began_at=event.at))
    if isinstance(after, Task):
        after.check_state()
    known = {step.key for step in task.pending}
    return after, tuple(step for step in after.pending if step.key not in known)


def _rule(task: Task | StandaloneReview, event: type[e.Event]) -> Transition | None:
    if isinstance(task, Task) and task.merge_has_begun and event in _STOPS_A_MERGE:
        return None
    return (_REVIEW_TABLE if isinstance(task, StandaloneReview) else _TABLE).get((task.phase, event))


def accepts(task: Task, event: e.Event) -> bool:
    """Whether `decide` would take the event. Nothing is recorded."""
    try:
        decide(task, event)
    except (Refused, Stale):
        return False
    return True


def commands(task: Task) -> list[str]:
    """The operator's commands that apply now."""
    never_automatic = task.held or task.rules.veto_window is None or task.phase == "approval"
    pointless = {
        "hold": not (task.queue_place or task.obstacle) and never_automatic,
        "dismiss": not operator_answers.dismissable(task),
        "add-tests": bool(tester.why_not_to_add(task)),
        "rework": task.waits_to_start,
        "schedule": not (task.waits_to_start or task.waits_for_overlap),
        "take": task.waits_for_others,
    }
    names = [name for event, name in COMMANDS.items() if _rule(task, event) and not pointless.get(name)]
    return ["resume", *names] if (task.has_work or task.phase == "ci") and not task.is_closed else names


def _refusal(task: Task | StandaloneReview, event: e.Event) -> Exception:
    if type(event) not in COMMANDS or not isinstance(task, Task):
        return Stale(f"{type(event).__name__} does not apply to {subject_key(task.id)} in phase {task.phase}")
    state = f"{task.status}, waiting for {task.waiting_for}" if task.waiting_for else task.status
    state = "being merged, which can no longer be stopped" if task.merge_has_begun else state
    others = f"What applies now: {', '.join(commands(task))}." if commands(task) else "Nothing applies any more."
    verb = "add tests to" if isinstance(event, e.TestsAdded) else COMMANDS[type(event)]
    return Refused("not_applicable", f"Cannot {verb} task {task.id}: it is {state}. {others}")
