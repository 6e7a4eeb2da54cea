"""The merge step on a forge. The forge makes the commit, pinned to the approved head and under its own rules."""

from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable
from orchestrator.domain.events import Merged, MergeDeferred, Overtaken, StepEnded
from orchestrator.domain.steps import Approval
from orchestrator.execution.context import Context, StepFailure
from orchestrator.forge_sync import ci, feedback
from orchestrator.forge_sync.comment_commands import still_stands
from orchestrator.forge_sync.conversation import ForgeConversation
from orchestrator.forge_sync.inbound import is_unopposed, reason_to_stop
from orchestrator.forge_sync.permissions import forge_of
from orchestrator.forges.models import Pull
from orchestrator.steps.commit_message import commit_message
from orchestrator.steps.merge import TRIES, refuse_commits_by_hand, rehearse
from orchestrator.steps.publish import open_pull_of
from orchestrator.workspace.git import inherit_lock


def merge_pull(context: Context, approval: Approval) -> StepEnded:
    task, project, step = context.task, context.project, context.step.key
    forge, remote = forge_of(project, task), project.remote()
    pull = forge.pull(task.pull_request.number)
    if pull.state == "merged" and pull.head == approval.head:  # Just before a crash, or the reply was lost.
        return Merged(step=step, commit=pull.merge_commit or pull.head)
    context.tell("merge", "begins", f"merging #{pull.number} at {approval.head[:12]} into {task.base_branch}")
    with context.holding(project.state / "merge.lock") as lock, inherit_lock(lock):
        rehearsed = tree = None
        for _ in range(TRIES):
            # The gates can take long, so everything is asked again after them.
            if obstacle := _obstacle(context, approval):
                return obstacle
            if context.config.merge.policy == "never":
                return Merged(step=step, commit=None)
            onto = remote.tip(task.base_branch)
            if onto == task.frozen.base:
                tree = task.frozen.tree
            elif onto != rehearsed:
                if not isinstance(result := rehearse(context, approval, onto), str):
                    if isinstance(result, Merged):  # The base has it already.
                        forge.close(pull.number)
                    return result
                rehearsed, tree = onto, project.private_git.tree_of(result)
                continue
            return _merge(context, approval, tree)
    raise StepFailure.of("environment", f"{task.base_branch} moved {TRIES} times during the merge.")


def _obstacle(context: Context, approval: Approval) -> Overtaken | MergeDeferred | None:
    task, project, step = context.task, context.project, context.step.key
    pull = open_pull_of(context)
    if project.remote().tip(task.branch) != approval.head:
        return Overtaken(step=step)
    if pull.head != approval.head:
        raise ForgeUnavailable("transient", "the forge has yet to notice the last push")
    refuse_commits_by_hand(context, approval)
    if objection := _objection(context, approval, pull):
        raise StepFailure.of("environment", objection)
    if pull.draft:
        project.forge().set_draft(pull, False)
        return MergeDeferred(step=step, reason="It was a draft, and leaving that state can start more checks.")
    if (reading := ci.read(project, task)).state != "green":
        return MergeDeferred(step=step, reason=f"CI is {reading.state} now. The approval holds if it turns green.")
    return None


def _objection(context: Context, approval: Approval, pull: Pull) -> str | None:
    task, project = context.task, context.project
    if pull.base_branch != task.base_branch:
        return f"The pull request now targets {pull.base_branch}, but it was reviewed against {task.base_branch}."
    conversation = ForgeConversation(project, task)
    stop = reason_to_stop(project, task, conversation)
    if approval.is_automatic and (stop or pull.draft or not is_unopposed(conversation)):
        return "Somebody stepped in on the forge before the veto window closed."
    if stop:
        return f"On the forge, {stop}. The daemon or `agent-flow resume {task.part_of or task.id}` acts on that."
    if not still_stands(approval, conversation):
        return f"The approval by {approval.by} has been dismissed or withdrawn."
    for item in feedback.gather(project, task, conversation):
        if item.insists or approval.is_automatic:
            return f"There is feedback from {item.author} that has not been taken in yet."
    if context.config.merge.policy == "never":
        return None
    # An administrator's token would be let through without them.
    required = conversation.forge.protection(task.base_branch).approvals or 0
    given = sum(review.state == "approved" for review in conversation.stances())
    return f"{task.base_branch} requires {required} approving reviews, and has {given}." if given < required else None


def _merge(context: Context, approval: Approval, tree: str | None) -> Merged:
    task, project = context.task, context.project
    forge, number = project.forge(), task.pull_request.number
    message = context.secrets.mask(commit_message(task, approval))
    context.check_lease()
    try:
        forge.merge(number, approval.head, context.config.merge.method, message)
    except ForgeRefused:
        if forge.pull(number).state != "merged":
            raise
    commit = forge.pull(number).merge_commit
    if commit is None:
        raise ForgeUnavailable("transient", "the forge has yet to report the merge")
    # No forge can pin the base, so a push in the last instant gets under the merge.
    project.remote().tip(task.base_branch)
    if project.repository.resolve(commit) and project.private_git.tree_of(commit) != tree:
        context.tell("merge", "notice", f"{task.base_branch} moved during the merge: no gate has run on {commit[:12]}")
    return Merged(step=context.step.key, commit=commit)
