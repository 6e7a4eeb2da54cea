"""The merge step. What lands is the approved tree, or its clean merge with a newer base once that has passed."""

import json
from contextlib import suppress

from orchestrator.domain.errors import SetupError
from orchestrator.domain.events import MergeBounced, Merged, VetoLapsed
from orchestrator.domain.steps import Approval
from orchestrator.execution.context import Context, StepFailure
from orchestrator.project.project import Project
from orchestrator.steps.commit_message import commit_message
from orchestrator.steps.gates import run_gates
from orchestrator.workspace.files import write_atomically
from orchestrator.workspace.git import inherit_lock
from orchestrator.workspace.merges import BranchMoved, land, merge_trees, recover
from orchestrator.workspace.task_refs import TaskRefs

TRIES = 10


def veto(context: Context) -> VetoLapsed:
    return VetoLapsed(step=context.step.key, still_automatic=context.project.config().merge.policy == "auto")


def merge(context: Context, approval: Approval) -> Merged | MergeBounced:
    if context.config.merge.policy == "never":
        return _leave_on_branch(context, approval)
    with context.holding(context.project.state / "merge.lock") as lock, inherit_lock(lock):
        finish_landing(context.project)
        return _merge(context, approval)


def _leave_on_branch(context: Context, approval: Approval) -> Merged:
    task, repository = context.task, context.project.repository
    refs = TaskRefs(repository, task)
    if not refs.added_by_hand():
        refs.publish(approval.head)
    if repository.resolve(f"refs/heads/{task.branch}") != approval.head:
        advice = f"Leave it if you have it checked out, and run `git branch -f {task.branch} {approval.head[:12]}`."
        raise StepFailure.of("environment", f"{task.branch} is not at the approved commit. {advice}")
    return Merged(step=context.step.key, commit=None)


def finish_landing(project: Project) -> None:
    """If the last merge of any task was cut in half, finish it."""
    marker = project.state / "landing.json"
    if marker.exists():
        branch, old, new = json.loads(marker.read_bytes())
        # If it cannot be finished, its own task will meet the same refusal and say so.
        with suppress(BranchMoved, SetupError):
            recover(project.repository, branch, old, new, marker.stat().st_mtime)
            land(project.repository, branch, old, new)
        marker.unlink()


def _merge(context: Context, approval: Approval) -> Merged | MergeBounced:
    task, repository = context.task, context.project.repository
    refs = TaskRefs(repository, task)
    refs.clear_stale_locks()
    landing = repository.resolve(refs.landing)
    if landing and repository.is_ancestor(landing, repository.tip(task.base_branch)):
        return Merged(step=context.step.key, commit=landing)  # It landed just before a crash.
    refuse_commits_by_hand(context, approval)
    context.tell("merge", "begins", f"merging {approval.head[:12]} into {task.base_branch}")
    for _ in range(TRIES):
        try:
            return _merge_onto(context, refs, approval, repository.tip(task.base_branch))
        except BranchMoved:
            continue
    raise StepFailure.of("environment", f"{task.base_branch} moved {TRIES} times during the merge.")


def refuse_commits_by_hand(context: Context, approval: Approval) -> None:
    task = context.task
    if TaskRefs(context.project.repository, task).added_by_hand():
        raise StepFailure.of(
            "environment",
            f"{task.branch} has commits that nobody reviewed. `agent-flow rework {task.id} -m …` takes them in; "
            f"`git branch -f {task.branch} {approval.head[:12]}` drops them.",
        )


def rehearse(context: Context, approval: Approval, onto: str) -> str | Merged | MergeBounced:
    """The commit that would land on `onto`, once its tree has passed the gates; or why none will."""
    task, project, step = context.task, context.project, context.step.key
    change, private_git, repository = task.frozen, project.private_git, project.repository
    combined = merge_trees(private_git, change.base, approval.head, onto)
    if combined.conflicts:
        return MergeBounced(step=step, onto=onto, conflicts=combined.conflicts)
    if combined.tree == private_git.tree_of(onto):
        return Merged(step=step, commit=onto)  # The base has it already.

    # If the base was rewritten, a second parent would bring the dropped commits back into its history.
    keeps_history = context.config.merge.method == "merge" and repository.is_ancestor(change.base, onto)
    parents = [onto, approval.head] if keeps_history else [onto]
    commit = private_git.commit(combined.tree, parents, commit_message(task, approval), repository.identity)
    if combined.tree != change.tree:
        gates = run_gates(context, f"onto-{onto[:12]}", commit, onto)
        if any(gate.outcome == "failed" for gate in gates):
            return MergeBounced(step=step, onto=onto, gates=gates)
        if approval.is_automatic and any(gate.outcome != "passed" for gate in gates):
            raise StepFailure.of("environment", "On the newer base a gate did not simply pass, so it needs you.")
    return commit


def _merge_onto(context: Context, refs: TaskRefs, approval: Approval, onto: str) -> Merged | MergeBounced:
    task, project, step, repository = context.task, context.project, context.step.key, context.project.repository
    if not isinstance(commit := rehearse(context, approval, onto), str):
        return commit
    repository.set_ref(refs.landing, commit)
    land_recoverably(project, task.base_branch, onto, commit)
    return Merged(step=step, commit=commit)


def land_recoverably(project: Project, branch: str, old: str, new: str) -> None:
    marker = project.state / "landing.json"
    write_atomically(marker, json.dumps([branch, old, new]))
    try:
        land(project.repository, branch, old, new)
    finally:
        marker.unlink()
