"""What has been approved already, so that a push does not pay for it again.

An approval is of one change: from a base to a tree. It says nothing of the base, so it covers a commit only together
with whatever covers that base. It goes by trees, so work that was approved before it was committed counts too.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pydantic import TypeAdapter

from orchestrator import clock
from orchestrator.config.loading import FILE_NAME
from orchestrator.config.roles import FOLDER, prompt_files
from orchestrator.domain import states
from orchestrator.domain.model import Model
from orchestrator.domain.subjects import ReviewId
from orchestrator.project.project import Project
from orchestrator.standalone.new_commits import NewCommit, fixed_commit
from orchestrator.standalone.options import ReviewOptions
from orchestrator.standalone.outcome import Outcome
from orchestrator.workspace import diffs
from orchestrator.workspace.merges import merge_trees
from orchestrator.workspace.private_git import PrivateGit

_ARTIFACT = "verdicts.json"
_MAX_VERDICTS = 100
"""For each target. An approval that has been forgotten only costs another review."""


class _Verdict(Model):
    base: str
    base_tree: str
    tree: str
    is_approval: bool
    is_of_the_rest: bool
    """It is a push's review, which leaves out what is approved, and so says nothing against that."""
    rules: str | None
    """A digest of the config, the prompts and the lenses. None if it builds on a review that had others."""
    has_evidence: bool
    at: float


_VERDICTS = TypeAdapter(list[_Verdict])


def record_verdict(project: Project, options: ReviewOptions, rules: str, outcome: Outcome) -> None:
    """`rules` is the digest from when the review began."""
    review, change = outcome.review, outcome.review.current_change
    if outcome.verdict == "incomplete":
        return
    is_delta = review.panel is not None and review.panel.since is not None
    verdict = _Verdict(
        base=change.base,
        base_tree=project.private_git.tree_of(change.base),
        tree=change.tree,
        is_approval=outcome.verdict == "approve",
        is_of_the_rest=review.target.scope == "push" and not options.full,
        rules=None if is_delta and last_rules(project, review.id) != rules else rules,
        has_evidence=options.evidence,
        at=clock.now(),
    )
    verdicts = [*_verdicts(project, review.id), verdict][-_MAX_VERDICTS:]
    project.store.put_artifact(review.id, _ARTIFACT, _VERDICTS.dump_json(verdicts))


def last_rules(project: Project, review: ReviewId) -> str | None:
    return next((verdict.rules for verdict in reversed(_verdicts(project, review))), None)


def with_approved(project: Project, options: ReviewOptions, start: str, commits: Sequence[NewCommit]) -> str:
    """`start`, with every approved change among `commits` applied. What differs from it has yet to be reviewed."""
    git, bases = project.private_git, defaultdict[str, list[str]](list)
    for base, tree in (*_by_reviews(project, options, commits), *_by_tasks(project, commits)):
        bases[tree].append(base)
    covered, result = {git.tree_of(start)}, start
    for commit in commits:
        found = [base for base in dict.fromkeys(bases[commit.tree]) if project.repository.resolve(base)]
        if any(git.tree_of(base) in covered or _includes(git, base, result, commit.id) for base in found):
            result = commit.id
            covered.add(commit.tree)
            continue
        for base in found:  # Something that nobody approved came before it.
            if not (applied := merge_trees(git, base, commit.id, result)).conflicts:
                result = fixed_commit(git, applied.tree, [result])
    return result


def _includes(git: PrivateGit, base: str, later: str, head: str) -> bool:
    """Whether the change from `base` takes in the one from `later`. It does not show a file that is changed back."""
    if not git.repository.is_ancestor(base, later):
        return False
    return set(diffs.paths(git, later, head)) <= set(diffs.paths(git, base, head))


def _by_reviews(project: Project, options: ReviewOptions, commits: Sequence[NewCommit]) -> Iterator[tuple[str, str]]:
    """Those under the same rules, unless a later review has refused a part of this push that holds them."""
    places, rules = {commit.tree: place for place, commit in enumerate(commits)}, rules_digest(project, options)
    verdicts = [v for review in project.store.reviews.latest() for v in _verdicts(project, review.id)]
    refusals = [v for v in verdicts if v.tree in places and not (v.is_approval or v.is_of_the_rest)]

    def overrules(refusal: _Verdict, approval: _Verdict) -> bool:
        holds_it = places.get(refusal.base_tree, -1) < places[approval.tree] <= places[refusal.tree]
        return holds_it and refusal.at >= approval.at

    for verdict in (verdict for verdict in verdicts if verdict.tree in places and verdict.is_approval):
        is_as_strict = verdict.rules == rules and (verdict.has_evidence or not options.evidence)
        if is_as_strict and not any(overrules(refusal, verdict) for refusal in refusals):
            yield verdict.base, verdict.tree


def _by_tasks(project: Project, commits: Sequence[NewCommit]) -> Iterator[tuple[str, str]]:
    by_id = {commit.id: commit for commit in commits}
    for task in project.store.tasks():
        has_passed_review = isinstance(task.state, states.WithCheckedCommit) and task.verdict == "approve"
        if task.change and (task.approval or has_passed_review):
            yield task.change.base, task.change.tree
        if task.approval and (landed := by_id.get(task.merged or "")) and landed.parents:
            yield landed.parents[0], landed.tree


def _verdicts(project: Project, review: ReviewId) -> list[_Verdict]:
    return _VERDICTS.validate_json(project.store.artifact(review, _ARTIFACT) or b"[]")


def rules_digest(project: Project, options: ReviewOptions) -> str:
    """Uncommitted work is judged by the checkout's own config, so its approval must not count if it edits that."""
    folder = project.settings.source.folder()
    files = {FILE_NAME: folder / FILE_NAME, **prompt_files(folder / FOLDER)}
    texts = sorted((name, file.read_bytes().replace(b"\r\n", b"\n")) for name, file in files.items() if file.is_file())
    return hashlib.sha256(ascii((texts, sorted(options.lenses))).encode()).hexdigest()
