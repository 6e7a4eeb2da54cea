"""Combines a change with a newer base, and moves the base branch."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from orchestrator.domain.errors import SetupError
from orchestrator.domain.text import listing, one_line
from orchestrator.workspace.attributes import Attributes
from orchestrator.workspace.filtered_files import without_newly_filtered
from orchestrator.workspace.git import Git, GitError, decode_name
from orchestrator.workspace.merge_drivers import merge_settings
from orchestrator.workspace.private_git import PrivateGit
from orchestrator.workspace.repository import Repository

_LONGEST_LANDING_SECONDS = 30
IN_PROGRESS_MARKERS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


class BranchMoved(Exception):
    """The branch is no longer where the merge was prepared."""


@dataclass(frozen=True)
class MergeResult:
    tree: str
    """The merged tree. Files that conflict have conflict markers in them."""
    conflicts: tuple[str, ...] = ()


def merge_trees(private_git: PrivateGit, base: str, head: str, onto: str, rules: str | None = None) -> MergeResult:
    """Apply the change from `base` to `head` on top of `onto`, without touching any checkout.

    It follows the attributes of `onto`. If that is not a commit of the base branch, give one that is as `rules`.
    """
    if onto == base:
        return MergeResult(private_git.tree_of(head))
    private_git.require_files(base)
    # Merge two temporary commits whose only parent is `base`, which forces it to be the merge base. If the base branch
    # was rewritten, git's own choice would bring back commits that the operator dropped and no reviewer saw.
    change, target = (private_git.commit(private_git.tree_of(commit), [base], "stand-in") for commit in (head, onto))
    attributes = Attributes(private_git, rules or onto)
    merged = _merge_by(attributes, change, target)
    tree, unfiltered = without_newly_filtered(attributes, merged.tree, onto, (base, head))
    return MergeResult(tree, tuple(dict.fromkeys((*merged.conflicts, *map(decode_name, unfiltered)))))


def _merge_by(attributes: Attributes, change: str, target: str) -> MergeResult:
    private_git = attributes.private_git
    settings = merge_settings(private_git.repository)
    if not (attributes.mention("merge", "binary") or "merge.default" in settings):
        return _merge(private_git.git, change, target)
    with attributes.in_force() as plain:
        # With a driver, it matters which side is "ours". A change lands as if it were merged on the base branch, and
        # a conflict is shown as if that were merged on the change's.
        git = plain.with_settings(settings)
        landed = _merge(git, target, change)
        return _merge(git, change, target) if landed.conflicts else landed


def _merge(git: Git, ours: str, theirs: str) -> MergeResult:
    done = git.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
    if done.returncode > 1 or not done.stdout:
        raise GitError("merge-tree", done.stderr.decode(errors="replace").strip())
    tree, *paths = (decode_name(field) for field in done.stdout.split(b"\0") if field)
    return MergeResult(tree, tuple(dict.fromkeys(paths)) or (("a moved folder",) if done.returncode else ()))


def has_markers(private_git: PrivateGit, commit: str, conflict: str) -> bool:
    return "\n>>>>>>> " in (private_git.text(commit, conflict) or "")


def land(repository: Repository, branch: str, old: str, new: str) -> None:
    """Fast-forward the branch from `old` to `new`, and with it the checkout that is on that branch, if any."""
    if repository.tip(branch) != old:
        raise BranchMoved
    if repository.is_rebasing(branch):
        raise SetupError("merge_refused", f"{branch} is being rebased. Finish or abort that first.")
    ref = f"refs/heads/{branch}"
    try:
        if folder := repository.checkout_of(branch):
            _fast_forward(folder, old, new)
        else:
            repository.set_ref(ref, new, expected=old if repository.resolve(ref) else "")
    except GitError as error:
        if repository.tip(branch) != old:
            raise BranchMoved from None
        raise SetupError("merge_refused", f"Git would not update {branch}: {one_line(error.reason, 600)}") from None


def recover(repository: Repository, branch: str, old: str, new: str, began: float) -> None:
    """Clean up after a `land` that started at the time `began` and was killed, so that it can be repeated."""
    folder = repository.checkout_of(branch)
    git = Git(folder or repository.root)
    own = Path(git("rev-parse", "--absolute-git-dir"))
    locks = [repository.git_dir / f"refs/heads/{branch}.lock"]
    locks += [own / name for name in ("index.lock", "HEAD.lock", "ORIG_HEAD.lock") if folder]
    for lock in locks:
        if lock.exists() and began - 1 <= lock.stat().st_mtime <= began + _LONGEST_LANDING_SECONDS:
            lock.unlink()
    if folder is None or repository.tip(branch) != old:
        return
    # Git writes the files before the index. Stage those that it had written, so that they do not block the next try as
    # uncommitted work.
    with tempfile.TemporaryDirectory() as scratch:
        target = git.using(GIT_INDEX_FILE=f"{scratch}/index")
        target("read-tree", new)
        target.attempt("update-index", "-q", "--refresh")
        differing = set(target.records("diff-files", "-z", "--name-only"))
    staged = set(git.records("diff-index", "--cached", "-z", "--name-only", "--no-renames", old))
    for path, status in _changes(git, old, new).items():
        is_written = not os.path.lexists(folder / os.fsdecode(path)) if status == b"D" else path not in differing
        if is_written and path not in staged:
            git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=path + b"\0")


def _changes(git: Git, old: str, new: str) -> dict[bytes, bytes]:
    fields = git.records("diff-tree", "-r", "-z", "--name-status", "--no-renames", old, new)
    return dict(zip(fields[1::2], fields[::2], strict=True))


def _fast_forward(folder: Path, old: str, new: str) -> None:
    git = Git(folder)
    git_dir = Path(git("rev-parse", "--absolute-git-dir"))
    if any((git_dir / name).exists() for name in IN_PROGRESS_MARKERS):
        raise SetupError("merge_refused", f"A merge, rebase or cherry-pick is under way in {folder}. Finish it first.")
    if clashes := _conflicting_uncommitted_paths(git, old, new):
        raise SetupError(
            "merge_refused",
            f"Merging would overwrite uncommitted work in {folder}: {listing(map(one_line, clashes), 10)}. "
            "Commit, stash or move it first.",
        )
    flags = ("--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-verify-signatures", "--no-squash")
    git.using(GIT_REFLOG_ACTION="agent-flow")("merge", "--quiet", *flags, new)


def _conflicting_uncommitted_paths(git: Git, old: str, new: str) -> list[str]:
    """The paths with uncommitted work that the merge would overwrite.

    Git refuses most of these itself, but it would bring back a file whose deletion is uncommitted.
    """
    changes = _changes(git, old, new)
    dirty = {record[3:] for record in git.records("status", "--porcelain", "-z", "--no-renames", "-uno")}
    untracked = {p for p, status in changes.items() if status == b"A" and (git.cwd / os.fsdecode(p)).is_file()}
    clashes = (dirty | untracked) & changes.keys()
    # A file that already matches the merge's result, in the index too, was left by an interrupted merge and is no
    # conflict.
    differing = git.records("diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", new, "--") if clashes else []
    return sorted(decode_name(path) for path in clashes.intersection(differing))
