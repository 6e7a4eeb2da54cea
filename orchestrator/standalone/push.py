"""`review --pre-push`: a review for each branch of a push, of whatever is new on it and not yet approved."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from orchestrator.config.loading import FILE_NAME
from orchestrator.domain.errors import SetupError
from orchestrator.domain.standalone import ReviewTarget
from orchestrator.domain.text import one_line
from orchestrator.project.project import Project
from orchestrator.project.scratch import scratch_folder
from orchestrator.project.task_log import LogEntry
from orchestrator.standalone.approvals import with_approved
from orchestrator.standalone.base_project import BaseProject
from orchestrator.standalone.new_commits import new_commits, start_of
from orchestrator.standalone.options import ReviewOptions
from orchestrator.standalone.outcome import Outcome, document
from orchestrator.standalone.push_input import HOOK_LINE, Push, RefUpdate
from orchestrator.standalone.remote_branches import RemoteBranches
from orchestrator.standalone.run import review_source
from orchestrator.standalone.stopped_push import remember_stopped_push
from orchestrator.standalone.targets import ReviewSource, has_uncommitted_work
from orchestrator.standalone.verdicts import known_outcome, rules_digest, was_last_under
from orchestrator.views.documents import Json
from orchestrator.workspace import diffs

Status = Literal["reviewed", "already_approved", "nothing_new", "no_change", "deleted", "not_a_branch", "not_reached"]


@dataclass(frozen=True)
class RefResult:
    update: RefUpdate
    status: Status
    outcome: Outcome | None = None

    @property
    def exit_code(self) -> int:
        return self.outcome.exit_code if self.outcome else 0


@dataclass(frozen=True)
class PushOutcome:
    remote: str
    refs: tuple[RefResult, ...]
    notes: tuple[str, ...]

    @property
    def last_review(self) -> Outcome | None:
        """The one that stopped the push, if any did."""
        return next((ref.outcome for ref in reversed(self.refs) if ref.outcome), None)

    @property
    def exit_code(self) -> int:
        return self.last_review.exit_code if self.last_review else 0


def review_push(
    project: Project, push: Push, options: ReviewOptions, show: Callable[[LogEntry], None], warn: Callable[[str], None]
) -> PushOutcome:
    """It ends at the first branch that is not approved, since git then pushes none."""
    remote = RemoteBranches(project.repository, push)
    results: list[RefResult] = []
    for update in push.updates:
        if any(result.exit_code for result in results):
            results.append(RefResult(update, "not_reached"))
            continue
        with scratch_folder(project.state, "review") as scratch:
            source = _find_source(project, remote, update, options, scratch)
            if not isinstance(source, ReviewSource):
                results.append(RefResult(update, source))
                continue
            brings_config = FILE_NAME in project.private_git.entries(source.target.head)
            if brings_config and not (source.project.root / FILE_NAME).exists():
                warn(f"{FILE_NAME} is not used until the base branch on the remote has it.")
            outcome = _judge(source, options, show, warn)
        results.append(RefResult(update, "reviewed", outcome))
        if outcome.exit_code:
            # The findings of another target would be lost track of if the push moved on with its branch.
            branch = source.target.branch if outcome.review.target == source.target else None
            remember_stopped_push(project, Push(remote=remote.name, updates=(update,)), branch, options)
    return PushOutcome(remote.name, tuple(results), push.notes)


def check_plain_hook(project: Project, warn: Callable[[str], None]) -> None:
    """For a pre-push hook that runs `review` with no scope, which knows nothing of the push."""
    advice = f"In a pre-push hook, write `{HOOK_LINE}`."
    if has_uncommitted_work(project.repository):
        problem = "This would review only your uncommitted work, and none of the commits that are pushed."
        raise SetupError("usage", f"{problem} {advice} Anywhere else, give --scope.")
    warn(f"This reviews the branch that is checked out, which may not be what is pushed. {advice}")


def _judge(
    source: ReviewSource, options: ReviewOptions, show: Callable[[LogEntry], None], warn: Callable[[str], None]
) -> Outcome:
    """The last review of the same files answers for them if it can. A new panel would not know its findings."""
    project, target = source.project, source.target
    tree, reviews = project.private_git.tree_of(target.head), project.store.reviews.latest()
    last = next((review for review in reviews if review.change and review.change.tree == tree), None)
    if last and last.target.scope in ("working-tree", "branch", "push"):
        earlier = ReviewSource(last.target.but(head=target.head), project, left_out=last.current_change.left_out)
        earlier = source if earlier.target == target else earlier
        known = known_outcome(earlier, options)
        if known and _answers(known, source, is_latest=last is reviews[0]):
            if options.rejected:
                return review_source(earlier, options, show, warn)
            return replace(known, notes=(*known.notes, "These files have been reviewed, so nothing was paid again."))
    return review_source(source, options, show, warn)


def _answers(known: Outcome, source: ReviewSource, *, is_latest: bool) -> bool:
    """Whether a review of the pushed files, which may be from another base, settles the push."""
    review, target = known.review, source.target
    if known.verdict == "incomplete" or known.broken_gates:
        return False  # It may go better this time.
    if known.verdict == "approve":
        return review.target == target and is_latest  # A later review may have taken it back.
    pushed = set(diffs.paths(source.project.private_git, target.base, target.head))
    return review.target.base == target.base or any(each.blocks and each.file in pushed for each in review.findings)


def _find_source(
    project: Project, remote: RemoteBranches, update: RefUpdate, options: ReviewOptions, scratch: Path
) -> ReviewSource | Status:
    repository, git = project.repository, project.private_git
    if update.local is None:
        return "deleted"
    if update.branch is None:
        return "not_a_branch"
    if (head := repository.resolve(update.local)) is None:
        raise SetupError("no_such_commit", f"This repository has no commit {one_line(update.local, 100)} to push.")
    base_tips = remote.base_tips(project, scratch / "default")
    if not (commits := new_commits(repository, head, [*remote.commits, *base_tips])):
        return "nothing_new"
    start = start_of(git, commits, base_tips)
    if git.tree_of(start.commit) == git.tree_of(head):
        return "no_change"
    judge = BaseProject.at(project, next(iter((*base_tips, *start.parents)), None), scratch / "base", head)
    base = start.commit if options.full else with_approved(judge, options, start, commits)
    if git.tree_of(base) == git.tree_of(head):
        return "already_approved"
    target = ReviewTarget(
        scope="push",
        base=base,
        head=head,
        base_ref=f"{remote.name}/{update.branch}",
        branch=_local_branch(project, update.local_ref),
    )
    note = "What was approved before is left out. `--full` in the hook reviews it too."
    return ReviewSource(_continuing(judge, options, target), judge, notes=(note,) * (base != start.commit))


def _local_branch(project: Project, ref: str) -> str | None:
    if ref == "HEAD":
        return project.repository.current_branch()
    return ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None


def _continuing(project: Project, options: ReviewOptions, target: ReviewTarget) -> ReviewTarget:
    """After a `review` of the same branch, base and rules, its findings and dismissals must hold for the push."""
    rules = rules_digest(project, options)
    for review in project.store.reviews.latest() if target.branch else ():
        earlier = review.target
        if (earlier.name, earlier.base) == (target.name, target.base):
            break
        is_same_change = (earlier.scope, earlier.branch, earlier.base) == ("branch", target.branch, target.base)
        if is_same_change and was_last_under(project, review.id, rules):
            return earlier.but(head=target.head)
    return target


def push_document(outcome: PushOutcome) -> Json:
    """The last review's document, with every ref under `push`. A push that needed no approval has no verdict."""
    refs = [
        ref.update.model_dump() | {"status": ref.status, "review": ref.outcome and document(ref.outcome)}
        for ref in outcome.refs
    ]
    verdict = "approve" if any(ref.status == "already_approved" for ref in outcome.refs) else None
    unreviewed: Json = {"verdict": verdict, "error": None, "target": None, "coverage": None, "findings": []}
    push = {"remote": outcome.remote, "allowed": not outcome.exit_code, "refs": refs, "notes": list(outcome.notes)}
    return (document(outcome.last_review) if outcome.last_review else unreviewed) | {"push": push}
