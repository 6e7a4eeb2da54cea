"""Reasons to refuse an operator's answer or a merge, other than the task's phase. `decide` calls them.

Each raises `Refused` with a message for the operator. They judge the facts that come with the event: see
`domain/facts.py`. That an approval names the task's present commit is checked in `merging.py`.
"""

from orchestrator.core.auto_merge import is_routine, needs_a_person
from orchestrator.core.evidence import shortfalls
from orchestrator.domain import events
from orchestrator.domain.approvals import Approval, Maintainer
from orchestrator.domain.changes import Change, ChangedFile
from orchestrator.domain.errors import Refused
from orchestrator.domain.facts import HandbackFacts, PullFacts
from orchestrator.domain.findings import PERMISSION_VIOLATION
from orchestrator.domain.landing import Landing
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing, one_line

PART_IS_MERGING = "part_is_merging"
MAX_RULES = 100
"""Standing rules are limited because every reviewer's prompt lists them all."""


def check_answer(task: Task, event: events.Event) -> None:
    """Runs before the phase is looked at, so that an out-of-date answer is told so whatever has happened since."""
    if isinstance(event, events.Reworked | events.Dismissed) and not (task.head or "").startswith(event.head or ""):
        raise Refused("stale_head", f"Task {task.id} is no longer at {(event.head or '')[:12]}. Look at it again.")
    match event:
        case events.Approved():
            if event.maintainer:
                _check_forge_approval(task, event)
            _check_shared(task, event)
            _check_nothing_new(task, event)
            if event.if_routine and task.phase in ("veto", "approval") and not is_routine(task):
                raise Refused("not_applicable", f"Task {task.id} needs a closer look now. Decide on it by itself.")
        case events.Edited() if event.revision not in (None, task.spec.revision):
            problem = f"Somebody has changed the text of task {task.id} since this edit began, so it is not saved."
            raise Refused("stale_text", f"{problem} Start again from the present text.")
        case events.Reworked() | events.TestsAdded():
            _check_shared(task, event)
        case events.Resolved():
            _check_same_question(task, event)
        case events.Dismissed() if event.always or event.rule:
            check_rule(task, event)
        case events.HandedBack(facts=HandbackFacts() as facts):
            _check_handback(task, event.commit, facts)
        case events.Scheduled(cycle=cycle) if cycle:
            path = " after ".join(map(str, (cycle[-1], *cycle)))
            raise Refused("dependency_cycle", f"That would be a cycle, and none of it could start: {path}.")
        case events.StopEvent(merging_parts=parts) if parts:
            raise Refused(
                PART_IS_MERGING,
                f"Task {listing(map(str, parts))}, a part of task {task.id}, is being merged, which cannot be stopped. "
                "The other parts are seen to. Give the command again afterwards.",
            )


def _check_forge_approval(task: Task, event: events.Approved) -> None:
    if event.review is None and event.head != task.head:
        at = f"The task is at {task.head[:12]}." if task.head else "There is no commit yet."
        raise Refused("stale_head", f"An approval names the current commit, by 7 digits or more. {at}")
    if stop := event.later_stop:
        raise Refused("not_applicable", f"{stop.by} has said `{stop.verb}` since. To go ahead, approve again.")
    if task.pull and event.review in task.pull.earlier_reviews:
        problem = f"This approval came before {task.pull.head[:12]} had been checked and recorded."
        raise Refused("stale_head", f"{problem} If that commit is what you want, approve again.")


def _check_shared(task: Task, event: events.Approved | events.Reworked | events.TestsAdded) -> None:
    """The next step may run on another host, which would silently leave those commits out."""
    if event.has_unshared_commits and task.head:
        raise Refused(
            "commits_by_hand",
            f"{task.branch} has commits that only this clone knows of. Bring them in with `agent-flow take "
            f"{task.id}` and `handback`, or drop them with `git branch -f {task.branch} {task.head[:12]}`.",
        )


def _check_nothing_new(task: Task, event: events.Approved) -> None:
    if event.newly_kept:
        found = " ".join(f"The change lacks {work.sentence}." for work in event.newly_kept)
        advice = f"`agent-flow rework {task.id} -m …` offers it to the implementer. To go without it, approve again."
        raise Refused("work_left_out", f"{found} {advice}")


def _check_same_question(task: Task, event: events.Resolved) -> None:
    """An `accept` that was meant for an earlier question must not waive something that its author never saw."""
    if event.head is not None and not (task.head or "").startswith(event.head):
        raise Refused("stale_head", f"Task {task.id} is no longer at {event.head[:12]}. Read its question again.")
    first_epoch = task.epoch if task.escalation is None or task.escalation.epoch is None else task.escalation.epoch
    if event.epoch is not None and not first_epoch <= event.epoch <= task.epoch:
        raise Refused("stale_head", f"Task {task.id} has moved on since that was asked. Read its question again.")
    if event.predates_question and task.escalation:
        raise Refused("not_applicable", "It was written before the present question. Answer that one.")


def check_rule(task: Task, event: events.Dismissed) -> None:
    """Whether a standing rule may cover the finding. An unknown finding is left for the dismissal to refuse."""
    finding = next((finding for finding in task.findings if finding.id == event.finding), None)
    if finding is None:
        return
    is_feedback = any(item.finding == finding.id for item in task.feedback)
    is_violation = any(report.defect == PERMISSION_VIOLATION for report in finding.reports)
    if is_feedback or (event.always and is_violation):
        what = "a maintainer's feedback" if is_feedback else "a permission violation"
        raise Refused("not_applicable", f"{finding.id} is {what}, which no rule may cover. Dismiss it for this task.")
    if event.rule_count >= MAX_RULES:
        advice = "`agent-flow rules remove` ends one."
        raise Refused("too_many_rules", f"There may be {MAX_RULES} standing rules. {advice}")


def may_become_rule(task: Task, finding: str) -> bool:
    try:
        check_rule(task, events.Dismissed(finding=finding, message="", always=True))
    except Refused:
        return False
    return True


def _check_handback(task: Task, commit: str, facts: HandbackFacts) -> None:
    if facts.is_behind_its_branch:
        problem = f"{facts.checkout} is not on {task.branch}, and lacks commits from it. Switch back."
    elif not facts.shares_history:
        problem = f"{commit[:12]} shares no history with {task.base_branch}."
    elif facts.dropped_push:
        advice = f"Run `git merge -s ours {facts.dropped_push[:12]}` in the checkout. It changes no file."
        problem = f"The pull request has {facts.dropped_push[:12]}, which yours no longer build on. {advice}"
    elif facts.missing_commit:
        advice = f"Run `git merge {facts.missing_commit[:12]}` in the checkout."
        problem = f"{task.branch} in {facts.repository} has commits that the checkout lacks. {advice}"
    else:
        return
    raise Refused("wrong_commit", problem)


def check_merge(task: Task, event: events.AboutToMerge) -> Task:
    approval = task.approval
    assert approval is not None
    if event.has_commits_by_hand:
        raise Refused(
            "merge_refused",
            f"{task.branch} has commits that nobody reviewed. `agent-flow rework {task.id} -m …` takes them in, "
            f"as does `agent-flow resume {task.id}` with no implementer; "
            f"`git branch -f {task.branch} {approval.head[:12]}` drops them.",
        )
    if approval.is_automatic and not event.still_automatic:
        raise Refused("merge_refused", "The merge policy is no longer `auto`.")
    if approval.is_automatic and event.requires_evidence and (lacks := shortfalls(task)):
        raise Refused("merge_refused", f"evidence.required is now set, and is not met: {'; '.join(lacks)}.")
    if event.pull and (objection := _objection_on_forge(task, approval, event.pull)):
        raise Refused("merge_refused", objection)
    return task


def unwaived(task: Task, change: Change) -> list[ChangedFile]:
    """The changes to protected paths that the operator has not accepted."""
    files = change.classification.files
    return [file for file in files if file.protected and (file.path, file.content) not in task.waived]


def objection_to(task: Task, landing: Landing) -> str | None:
    """Why this may not land on the task's approval. The merge policy asks of it all that it asks of a round."""
    assert task.approval is not None
    if protected := unwaived(task, landing.change):
        return f"touches protected paths: {listing(one_line(file.old_path or file.path) for file in protected)}"
    if failed := [gate.name for gate in landing.gates if gate.outcome == "failed"]:
        return f"failed {listing(failed)}"
    is_up_to_policy = task.approval.is_automatic and not landing.is_empty
    change = task.current_change.but(classification=landing.change.classification)
    if is_up_to_policy and (reason := needs_a_person(task.but(change=change, gates=landing.gates))):
        return f"needs you, because {reason}"
    return None


def _objection_on_forge(task: Task, approval: Approval, pull: PullFacts) -> str | None:
    if pull.base_branch != task.base_branch:
        return f"The pull request now targets {pull.base_branch}, but it was reviewed against {task.base_branch}."
    if approval.is_automatic and (pull.reason_to_stop or pull.is_draft or pull.is_opposed):
        return "Somebody stepped in on the forge before the veto window closed."
    if pull.reason_to_stop:
        advice = f"The daemon or `agent-flow resume {task.part_of or task.id}` acts on that."
        return f"On the forge, {pull.reason_to_stop}. {advice}"
    if isinstance(approval.approver, Maintainer) and approval.approver.account not in pull.approvers:
        return f"The approval by {approval.by} has been dismissed or withdrawn."
    for item in pull.new_feedback:
        if item.insists or approval.is_automatic:
            return f"There is feedback from {item.author} that has not been taken in yet."
    # The forge itself would let an administrator's token merge without them.
    if pull.approving_reviews < pull.required_reviews:
        needed = f"{pull.required_reviews} approving reviews"
        return f"{task.base_branch} requires {needed}, and has {pull.approving_reviews}."
    return None
