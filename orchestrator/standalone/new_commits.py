"""The commits that a push would add to a remote, and the files as they would be without them."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.domain.errors import SetupError
from orchestrator.workspace.git import GitError
from orchestrator.workspace.private_git import PrivateGit
from orchestrator.workspace.repository import Repository

_FIXED_DATE = "2000-01-01T00:00:00Z"


@dataclass(frozen=True)
class NewCommit:
    id: str
    tree: str
    parents: tuple[str, ...]


def new_commits(repository: Repository, head: str, known: Sequence[str]) -> list[NewCommit]:
    """Those of `head` that none of `known` has, parents first."""
    revisions = "".join(f"{line}\n" for line in (head, *(f"^{commit}" for commit in known)))
    flags = ("--topo-order", "--reverse", "--no-commit-header", "--format=%H %T %P", "--stdin")
    rows = map(str.split, repository.git("rev-list", *flags, stdin=revisions.encode()).splitlines())
    commits = [NewCommit(commit, tree, tuple(parents)) for commit, tree, *parents in rows]
    shallow = repository.git_dir / "shallow"
    if shallow.exists() and {commit.id for commit in commits}.intersection(shallow.read_text().split()):
        problem = "This clone is shallow, and its history ends before any commit that the remote is known to have."
        raise SetupError("shallow_clone_no_base", f"{problem} Run `git fetch --unshallow`.")
    return commits


@dataclass(frozen=True)
class Start:
    """The files as they would be without the new commits."""

    commit: str
    parents: tuple[str, ...]
    """The remote's commits of which it is made."""
    fork_points: tuple[str, ...]
    """The latest commits of the base branch that the push holds."""


def start_of(private_git: PrivateGit, commits: Sequence[NewCommit], base_tips: Sequence[str]) -> Start:
    repository = private_git.repository
    parents = _built_on(repository, commits)
    fork_points = (repository.git.maybe("merge-base", tip, commits[-1].id) for tip in base_tips)
    return Start(merged(private_git, parents), tuple(parents), tuple(filter(None, fork_points)))


def _built_on(repository: Repository, commits: Sequence[NewCommit]) -> list[str]:
    """The latest older commits that these descend from. There are several after a merge, and none for a root."""
    own = {commit.id for commit in commits}
    parents = list(dict.fromkeys(parent for commit in commits for parent in commit.parents if parent not in own))
    latest = repository.git("merge-base", "--independent", *parents).split() if len(parents) > 1 else parents
    return [parent for parent in parents if parent in latest]


def merged(private_git: PrivateGit, commits: Sequence[str]) -> str:
    """Git's own merge of these, with any conflict markers.

    So a diff from it to somebody's merge shows only what they did themselves: how they resolved a conflict, and
    whatever else they put in the merge commit.
    """
    if not commits:
        return fixed_commit(private_git, private_git.git("mktree"), [])
    result, *others = commits
    for other in others:
        private_git.require_files(result, other, *filter(None, [private_git.git.maybe("merge-base", result, other)]))
        done = private_git.git.attempt("merge-tree", "--write-tree", "--allow-unrelated-histories", result, other)
        if done.returncode > 1 or not done.stdout:
            raise GitError("merge-tree", done.stderr.decode(errors="replace").strip())
        result = fixed_commit(private_git, done.stdout.split()[0].decode(), [result, other])
    return result


def fixed_commit(private_git: PrivateGit, tree: str, parents: Sequence[str]) -> str:
    """It has the same id each time, so the next review finds that its base has not changed."""
    git = private_git.git.using(GIT_AUTHOR_DATE=_FIXED_DATE, GIT_COMMITTER_DATE=_FIXED_DATE)
    return git("commit-tree", tree, *(word for parent in parents for word in ("-p", parent)), "-m", "Before the change")
