"""Issues, pull requests, comments and checks, in one form for every forge. All text in them is untrusted."""

from collections.abc import Iterable
from typing import Literal
from urllib.parse import quote, urlsplit

from orchestrator.config.forge import ForgeKind
from orchestrator.domain.model import Model

OUR_CHECK = "agent-flow"
"""The name of the commit status that agent-flow sets. It does not count as CI."""
CheckState = Literal["passed", "failed", "pending"]
MergeState = Literal["clear", "blocked", "behind", "conflict", "unknown"]
ReviewState = Literal["approved", "changes_requested", "commented", "dismissed"]


class Address(Model):
    kind: ForgeKind
    url: str
    repo: str

    @property
    def is_hosted_by_github(self) -> bool:
        """Whether it is on github.com or ghe.com, and not on a server of the company's own."""
        host = urlsplit(self.url).netloc
        return host == "github.com" or host.endswith(".ghe.com")

    def lines_url(self, commit: str, path: str, first: int, last: int) -> str:
        """The page that shows a file as that commit has it, with these lines highlighted."""
        page, lines = "blob" if self.kind == "github" else "src/commit", f"L{first}" + f"-L{last}" * (last > first)
        return f"{self.url}/{self.repo}/{page}/{commit}/{quote(path, errors='surrogateescape')}#{lines}"


class Issue(Model):
    number: int
    title: str
    body: str
    author: str
    labels: tuple[str, ...]
    is_open: bool
    is_pull: bool
    updated: str
    url: str
    is_not_planned: bool = False
    """It was closed without being done. Only GitHub says so."""

    def has_label(self, label: str) -> bool:
        return label.casefold() in map(str.casefold, self.labels)


class UploadedFile(Model):
    """A file that was uploaded to the forge with an issue."""

    name: str
    url: str
    links: tuple[str, ...]
    """The links to it in the issue's text, of which there may be none."""
    needs_token: bool = False


class LabelEvent(Model):
    """The last time that a label was put on an issue, and the issue's text now."""

    id: str
    by: str
    title: str
    body: str
    editors: tuple[str, ...]
    """The accounts that have edited the text since it was labelled, or may have."""


class Pull(Model):
    number: int
    title: str
    body: str
    author: str
    state: Literal["open", "merged", "closed"]
    draft: bool
    head: str
    branch: str
    head_repo: str | None
    """None if the pull request came from a fork that has been deleted."""
    base: str
    base_branch: str
    merge_commit: str | None
    updated: str
    url: str
    merge_state: MergeState = "unknown"
    """Whether the forge would merge it now. Only GitHub says, and only of a pull request that is read by itself."""

    @property
    def ref(self) -> str:
        """Where its head can be fetched from the repository, even if it comes from a fork."""
        return f"refs/pull/{self.number}/head"


class Comment(Model):
    id: int
    author: str
    """An app's login ends in `[bot]`."""
    body: str
    created: str
    url: str
    minimized: bool = False


class PullReview(Comment):
    """A submitted review of a pull request."""

    state: ReviewState
    commit: str | None
    """GitHub may move this to a newer commit, so it does not prove what the author saw."""


class InlineComment(Comment):
    review: int | None = None
    original_commit: str | None = None
    diff_hunk: str = ""


class Thread(Model):
    """The comments on one place in a diff, oldest first."""

    path: str
    line: int | None
    """The line in the pull request's head. None if the thread is outdated, or is about the whole file."""
    start_line: int | None = None
    original_line: int | None
    """The line in the first comment's `original_commit`."""
    original_start_line: int | None = None
    on_old_side: bool = False
    """Whether the line numbers refer to the base's side of the diff."""
    resolved: bool
    outdated: bool
    comments: tuple[InlineComment, ...]
    id: str = ""


class NewLineComment(Model):
    """An inline comment to post. GitHub refuses a whole review if one is on a line outside the diff's hunks."""

    path: str
    line: int
    start_line: int | None = None
    body: str


class CiCheck(Model):
    """A check run or a commit status."""

    name: str
    state: CheckState
    summary: str = ""
    url: str = ""
    run: int | None = None
    workflow_run: int | None = None
    """Set for a job of GitHub Actions, if the token may read those."""
    commit: str = ""


class BranchProtection(Model):
    """What the token's account may do, and what a branch demands."""

    can_merge: bool
    is_admin: bool
    protected: bool
    approvals: int | None
    """How many approvals a merge requires. None if the token is not allowed to read that."""
    checks: tuple[str, ...]
    """The names or glob patterns of the checks that a merge requires."""
    methods: tuple[str, ...]
    """Which of squash, merge and rebase the repository and the branch's rules all allow."""
    up_to_date: bool = False
    """A pull request must contain the base's latest commit."""
    resolved_threads: bool = False
    linear_history: bool = False
    merge_queue: bool = False
    """Pull requests are merged by the forge's queue, with the queue's own method."""
    queue_checks_only_last: bool = False
    """The queue merges a whole group of pull requests once the last of them has passed."""
    signed_commits: bool = False

    def method_for(self, wanted: str) -> str | None:
        """A squash or a rebase may stand in for any method, since either is made to land just one commit."""
        choices = self.methods if self.merge_queue else (wanted, "squash", "rebase")
        return next((method for method in choices if method in self.methods), None)


class QueueStanding(Model):
    """Where a pull request stands with the forge's merge queue."""

    is_queued: bool = False
    group: str | None = None
    """The commit that the queue has built to test and land it, or had built when it was removed."""
    removed_for: str | None = None
    """Why it was removed without being merged."""


def ci_state(checks: Iterable[CiCheck]) -> CheckState | None:
    """The worst state among the CI checks, or None if there are none."""
    states = {check.state for check in checks if check.name != OUR_CHECK}
    worst_first: tuple[CheckState, ...] = ("failed", "pending", "passed")
    return next((state for state in worst_first if state in states), None)
