"""What has been approved already, so that a push does not pay for it again.

An approval is of one change: from a base to a tree. It says nothing of the base, so it covers a commit only together
with whatever covers that base. It goes by trees, so work that was approved before it was committed counts too.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from orchestrator.domain import states
from orchestrator.project.project import Project
from orchestrator.standalone.new_commits import NewCommit, Start, fixed_commit
from orchestrator.standalone.options import ReviewOptions
from orchestrator.standalone.verdicts import KeptVerdict, all_verdicts, rules_digest
from orchestrator.workspace import diffs
from orchestrator.workspace.merges import merge_trees
from orchestrator.workspace.private_git import PrivateGit


class _Approval(NamedTuple):
    base: str
    head: str
    tree: str
    at: float


def with_approved(project: Project, options: ReviewOptions, start: Start, commits: Sequence[NewCommit]) -> str:
    """`start`, with every approved change among `commits` applied. What differs from it has yet to be reviewed."""
    git, by_tree = project.private_git, defaultdict[str, dict[tuple[str, str], _Approval]](dict)
    for approval in _standing(project, options, commits):
        by_tree[approval.tree][approval.base, approval.head] = approval
    covered, result = {git.tree_of(start.commit)}, start.commit
    for commit in commits:
        found = [each for each in by_tree[commit.tree].values() if project.repository.resolve(each.base)]
        if any(git.tree_of(each.base) in covered or _includes(git, each, start, result, commit.id) for each in found):
            result = commit.id
            covered.add(commit.tree)
            continue
        for base in dict.fromkeys(each.base for each in found):  # Something that nobody approved came before it.
            if not (applied := merge_trees(git, base, commit.id, result)).conflicts:
                result = fixed_commit(git, applied.tree, [result])
    return result


def _includes(git: PrivateGit, approval: _Approval, start: Start, later: str, commit: str) -> bool:
    """Whether an approval from an older base takes in the change from `later` to `commit`.

    It cannot have shown the undoing of what its own base lacked, as by `merge -X ours`. So all that lies between must
    be this branch's work, in the approved commit's history, and no file of it may be changed back.
    """
    is_ancestor = git.repository.is_ancestor
    return (
        is_ancestor(approval.base, later)
        and all(is_ancestor(point, approval.base) for point in start.fork_points)
        and all(is_ancestor(parent, approval.head) for parent in start.parents)
        and set(diffs.paths(git, later, commit)) <= set(diffs.paths(git, approval.base, commit))
    )


def _standing(project: Project, options: ReviewOptions, commits: Sequence[NewCommit]) -> Iterator[_Approval]:
    """The approvals of these commits, unless a later review has refused a part of this push that holds them."""
    places = {commit.tree: place for place, commit in enumerate(commits)}
    verdicts = [verdict for verdict in all_verdicts(project) if verdict.tree in places]
    refusals = [verdict for verdict in verdicts if not (verdict.is_approval or verdict.is_of_the_rest)]

    def overrules(refusal: KeptVerdict, approval: _Approval) -> bool:
        holds_it = places.get(refusal.base_tree, -1) < places[approval.tree] <= places[refusal.tree]
        return holds_it and refusal.at >= approval.at

    for approval in (*_by_reviews(verdicts, rules_digest(project, options), options), *_by_tasks(project, commits)):
        if approval.tree in places and not any(overrules(refusal, approval) for refusal in refusals):
            yield approval


def _by_reviews(verdicts: Sequence[KeptVerdict], rules: str, options: ReviewOptions) -> Iterator[_Approval]:
    """Those that were as strict as this review would be."""
    for verdict in verdicts:
        if verdict.is_approval and verdict.is_wholly_under(rules) and (verdict.has_evidence or not options.evidence):
            yield _Approval(verdict.base, verdict.head, verdict.tree, verdict.at)


def _by_tasks(project: Project, commits: Sequence[NewCommit]) -> Iterator[_Approval]:
    by_id = {commit.id: commit for commit in commits}
    for task in project.store.tasks():
        has_passed_review = isinstance(task.state, states.WithCheckedCommit) and task.verdict == "approve"
        at = task.approval.at if task.approval else 0  # Until the merge is approved, any refusal outweighs its panel.
        if task.change and (task.approval or has_passed_review):
            yield _Approval(task.change.base, task.change.head, task.change.tree, at)
        if task.approval and (landed := by_id.get(task.merged or "")) and landed.parents:
            yield _Approval(landed.parents[0], landed.id, landed.tree, at)
