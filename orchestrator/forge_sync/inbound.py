"""Reads a task's issue and pull request, and records what has happened there as events."""

from orchestrator.actions import tasks
from orchestrator.core.state_machine import accepts
from orchestrator.domain import events
from orchestrator.domain.approvals import Maintainer
from orchestrator.domain.errors import ForgeRefused
from orchestrator.domain.facts import PullFacts
from orchestrator.domain.tasks import Task
from orchestrator.forge_sync import awaited_issues, ci, comment_commands, feedback, forge_queue, obstacles
from orchestrator.forge_sync.conversation import ForgeConversation
from orchestrator.forge_sync.tasks import forge_of, log_notice
from orchestrator.forges.models import Issue, Pull
from orchestrator.project.project import Project

AWAITING_APPROVAL = ("veto", "approval")
PULL_IS_CURRENT = ("ci", *AWAITING_APPROVAL)
"""The phases in which the pull request should be at the task's head."""


def read_changes(project: Project, task: Task) -> Task:
    """Handles closings first and approvals last, so that a comment made along with an approval can stop the merge."""
    forge, source = forge_of(project, task), task.source
    # Read the issue first. A merge closes both, and in the other order one could look like a closed issue.
    issue = _issue(project, source.issue) if source.issue else None
    pull = forge.pull(task.pull.number) if task.pull else None
    if pull and pull.state != "open":
        return end_with(project, task, pull)
    if source.issue and (reason := _why_withdrawn(project, task, issue)):
        log_notice(project, task, reason)
        return tasks.cancel(project.acting_as(f"{forge.address.kind}: {reason}"), task.id)
    task = awaited_issues.follow(project, task)

    conversation = ForgeConversation(project, task)
    if pull and task.phase in PULL_IS_CURRENT and pull.head != task.pull_request.tip and _has_moved(project, task):
        task = project.advance(task.id, events.PushedTo(head=task.current_change.head))
    if pull and task.phase in (*PULL_IS_CURRENT, "escalated"):
        given = events.FeedbackGiven(items=tuple(feedback.gather(project, task, conversation)))
        if given.items and accepts(task, given):
            task = project.advance(task.id, given)
    if task.phase == "ci" and not task.is_in_forge_queue:
        task = ci.follow(project, task)
    task = comment_commands.run_commands(project, task, conversation)
    if task.phase in AWAITING_APPROVAL:
        task = comment_commands.take_approval(project, task, conversation)
    if pull and task.obstacle:
        return obstacles.follow(project, task, pull, conversation)
    if not (task.phase == "ci" and task.approval and task.is_in_forge_queue):
        return task
    approver = task.approval.approver
    if isinstance(approver, Maintainer) and approver.account not in comment_commands.approvers(conversation):
        # The merge step refuses, which takes it out of the queue.
        return project.advance(task.id, events.MergeResumed(head=task.approval.head, reason="its approval is gone"))
    return forge_queue.follow(project, task)


def follow_ci(project: Project, task: Task) -> Task:
    """For a task in the phase `ci`, whose progress moves no timestamp."""
    return forge_queue.follow(project, task) if task.is_in_forge_queue else ci.follow(project, task)


def end_with(project: Project, task: Task, pull: Pull) -> Task:
    """The forge's merge queue has merged it, or somebody has merged or closed it by hand."""
    merged = (pull.merge_commit or pull.head) if pull.state == "merged" else None
    by_queue = bool(merged and task.is_in_forge_queue and pull.head == task.pull_request.tip)
    log_notice(project, task, f"the pull request was {pull.state} by {'the merge queue' if by_queue else 'hand'}")
    if merged and by_queue and task.landing:
        note_ungated(project, task, merged, task.landing.change.tree)
    actor = f"{project.forge().address.kind}: the pull request was {pull.state}"
    return project.advance(task.id, events.PullEnded(actor=actor, merged=merged, head=pull.head, by_queue=by_queue))


def note_ungated(project: Project, task: Task, landed: str, checked_tree: str) -> None:
    """No forge can pin the base, so a push in the last instant, or what is ahead in its queue, gets under the merge."""
    project.remote().tip(task.base_branch)
    if project.repository.resolve(landed) and project.private_git.tree_of(landed) != checked_tree:
        log_notice(project, task, f"{task.base_branch} moved during the merge: no gate has run on {landed[:12]}")


def facts_before_merge(project: Project, task: Task, pull: Pull, *, counts_reviews: bool) -> PullFacts:
    """Read afresh all that `decide` needs to allow the merge.

    `counts_reviews` is false under the merge policy `never`, where whoever merges by hand meets the branch's rules.
    """
    conversation = ForgeConversation(project, task)
    return PullFacts(
        base_branch=pull.base_branch,
        is_draft=pull.draft,
        reason_to_stop=_reason_to_stop(project, task, conversation),
        is_opposed=not _is_unopposed(conversation),
        approvers=comment_commands.approvers(conversation),
        new_feedback=tuple(feedback.gather(project, task, conversation)),
        approving_reviews=sum(review.state == "approved" for review in conversation.latest_reviews()),
        required_reviews=(counts_reviews and conversation.forge.protection(task.base_branch).approvals) or 0,
    )


def _reason_to_stop(project: Project, task: Task, conversation: ForgeConversation) -> str | None:
    """A reason to stop that no poll has acted on yet. For a part, the issue of the whole task is read too."""
    number = task.source.issue
    if number and (reason := _why_withdrawn(project, task, _issue(project, number))):
        return reason
    if comment_commands.is_told_to_stop(conversation):
        return "a maintainer has said to stop"
    whole = project.store.task(task.part_of) if task.part_of else None
    return _reason_to_stop(project, whole, ForgeConversation(project, whole)) if whole and whole.on_forge else None


def _is_unopposed(conversation: ForgeConversation) -> bool:
    """Whether no maintainer has requested changes or left a command that is still unanswered."""
    if any(review.state == "changes_requested" for review in conversation.latest_reviews()):
        return False
    return not any(
        comment_commands.parse(s.comment.body) and conversation.is_unhandled(s.comment)
        for s in conversation.everything()
    )


def _has_moved(project: Project, task: Task) -> bool:
    """Asks git, because for a moment after our own push the API still gives the old head."""
    return project.remote().fetch(f"refs/heads/{task.branch}") not in (None, task.pull_request.tip)


def _issue(project: Project, number: int) -> Issue | None:
    """None if it has been deleted."""
    try:
        return project.forge().issue(number)
    except ForgeRefused as error:
        if error.status not in (404, 410):
            raise
    # A token that has lost its access gets a 404 too. This request then raises, so the task is not cancelled.
    project.forge().labelled(project.forge_config().label)
    return None


def _why_withdrawn(project: Project, task: Task, issue: Issue | None) -> str | None:
    """Why the issue no longer asks for this task."""
    source = task.source
    label = source.label or project.forge_config().label
    if issue is None or not issue.is_open:
        return "the issue was closed"
    if not issue.has_label(label):
        return "the label was removed" if source.label else None
    labelling = project.forge().last_label_event(issue.number, label)
    if labelling is None or labelling.id == source.labelling:
        return None
    if source.labelling:
        return "the label was removed"  # It was added again since, which starts another task.
    if task.phase != "merging":
        project.advance(task.id, events.SourceChanged(label=label, labelling=labelling.id))
    return None
