"""The interface of a forge, and the calls that GitHub and Gitea have in common.

A call raises ForgeUnavailable for a temporary failure and ForgeRefused for any other. A write may have happened even
though it raised ForgeUnavailable, so check before repeating one, as `posting` does.
"""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from orchestrator.domain.errors import ForgeRefused
from orchestrator.forges.access import BranchRule, RepositorySettings
from orchestrator.forges.models import (
    OUR_CHECK,
    Address,
    BranchProtection,
    CheckState,
    CiCheck,
    Comment,
    Issue,
    LabelEvent,
    MergeState,
    NewLineComment,
    Pull,
    PullReview,
    QueueStanding,
    Thread,
    UploadedFile,
)

if TYPE_CHECKING:  # Without a forge, the daemon never loads httpx.
    from orchestrator.forges.client import ForgeClient, Json

DELETED_USER = "ghost"
"""Stands for an account that has been deleted."""
MAX_LOG_BYTES = 64 * 1024
_STATUS: dict[CheckState, str] = {"passed": "success", "failed": "failure", "pending": "pending"}
_MERGE_STATES: dict[str | None, MergeState] = {
    "clean": "clear",
    "has_hooks": "clear",
    "unstable": "clear",
    "blocked": "blocked",
    "behind": "behind",
    "dirty": "conflict",
}


class MergeBlocked(ForgeRefused):
    """A rule of the base branch is not met, though it may be later."""


class BranchOutdated(ForgeRefused):
    """The pull request cannot be merged until it contains the base's latest commit."""


class Forge(ABC):
    page_size: ClassVar[tuple[str, int]]

    def __init__(self, address: Address, client: ForgeClient) -> None:
        self.address, self.client = address, client
        self._repo = f"/repos/{address.repo}"
        self._name = address.repo
        """The repository's present name, as far as we have seen."""

    @cached_property
    def me(self) -> str:
        """The login that our posts appear under."""
        return login(self.client.get("/user"))

    @property
    def git_url(self) -> str:
        return f"{self.address.url}/{self._name}.git"

    def find_git_url(self) -> str:
        """As `git_url`, after asking whether the repository has been renamed."""
        self.settings()
        return self.git_url

    def is_named(self, name: str) -> bool:
        """Whether this `owner/name` leads to the repository, as its names from before a rename do."""
        if name.lower() in (self.address.repo.lower(), self._name.lower()):
            return True
        try:
            return bool(self.client.get(f"/repos/{name}")["full_name"] == self.settings().name)
        except ForgeRefused:
            return False

    def settings(self) -> RepositorySettings:
        found = self.client.get(self._repo)
        self._name = found["full_name"]
        return RepositorySettings(
            name=self._name,
            is_read_only=bool(found.get("archived") or found.get("mirror")),
            has_issues=found.get("has_issues", True),
            has_pulls=found.get("has_pull_requests", True),
        )

    def missing_permissions(self, base: str) -> Iterator[tuple[str, str]]:
        """What the token cannot write, each with the forge's refusal."""
        if refusal := self._refusal_of("/pulls", {"head": base, "base": base, "title": "agent-flow"}):
            yield "pull requests", refusal
        if self.settings().has_issues and (refusal := self._refusal_of("/issues", {"title": ""})):
            yield "issues", refusal

    def _refusal_of(self, path: str, invalid: Json) -> str | None:
        """Try a write that can never succeed. The forge looks at the token first, and only then at the body."""
        try:
            self.client.send("POST", self._repo + path, invalid)
        except ForgeRefused as error:
            return error.message if error.status in (403, 404) else None
        return None

    def rules(self, branch: str, *, merging: bool = False) -> list[BranchRule]:
        """Those of the forge's rulesets that bind a push to the branch, or `merging` into it. It need not exist."""
        return []

    def label_names(self) -> list[str]:
        return [label["name"] for label in self._list("/labels")]

    @abstractmethod
    def uploads(self, number: int, links: Sequence[str]) -> list[UploadedFile]:
        """The files that were uploaded with an issue, given the links in its text."""

    @property
    @abstractmethod
    def commit_author(self) -> tuple[str, str]:
        """The name and address by which the forge knows a commit as our account's. Never a private address."""

    @abstractmethod
    def can_write(self, account: str) -> bool: ...

    @abstractmethod
    def protection(self, branch: str) -> BranchProtection: ...

    def issue(self, number: int) -> Issue:
        found = self.client.get(f"{self._repo}/issues/{number}")
        # GitHub redirects to a transferred issue, whose number and comments are another repository's.
        if (home := found.get("repository_url", "").rpartition("/repos/")[2]) and not self.is_named(home):
            raise ForgeRefused(f"Issue {number} has been transferred to {home}.", 410)
        return _issue(found)

    def labelled(self, label: str) -> list[Issue]:
        """The open issues that have this label, oldest first."""
        # Gitea ignores a filter on a label that does not exist.
        found = {issue.number: issue for issue in map(_issue, self._list("/issues", state="open", labels=label))}
        return [issue for _, issue in sorted(found.items()) if issue.has_label(label) and not issue.is_pull]

    def changed(self, since: float) -> list[Issue]:
        """The issues and pull requests, open or closed, that were updated since this time on the forge's clock."""
        moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(since))
        return [_issue(issue) for issue in self._list("/issues", state="all", since=moment)]

    @abstractmethod
    def last_label_event(self, number: int, label: str) -> LabelEvent | None: ...

    def close(self, number: int) -> None:
        """Close an issue or a pull request."""
        self.client.send("PATCH", f"{self._repo}/issues/{number}", {"state": "closed"})

    @abstractmethod
    def comments(self, number: int) -> list[Comment]:
        """The conversation of an issue or a pull request, oldest first."""

    def comment(self, number: int, body: str) -> Comment:
        return comment_from(self.client.send("POST", f"{self._repo}/issues/{number}/comments", {"body": body}))

    def edit_comment(self, comment: int, body: str) -> None:
        self.client.send("PATCH", f"{self._repo}/issues/comments/{comment}", {"body": body})

    def pull(self, number: int) -> Pull:
        return self._pull(self.client.get(f"{self._repo}/pulls/{number}"))

    def open_pulls(self) -> list[Pull]:
        return [self._pull(entry) for entry in self._list("/pulls", state="open")]

    def find_pull(self, branch: str) -> Pull | None:
        """The open pull request from this branch. A fork's branch of the same name does not count."""
        ours = (branch, self.address.repo.lower())
        return next((p for p in self.open_pulls() if (p.branch, (p.head_repo or "").lower()) == ours), None)

    @abstractmethod
    def open_pull(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> Pull: ...

    def describe_pull(self, number: int, body: str) -> None:
        self.client.send("PATCH", f"{self._repo}/pulls/{number}", {"body": body})

    @abstractmethod
    def set_draft(self, pull: Pull, draft: bool) -> None: ...

    @abstractmethod
    def merge(self, number: int, head: str, method: str, message: str) -> None:
        """Merge a pull request, but only if its head is still this commit and the base's protection allows it."""

    def enqueue(self, number: int, head: str) -> None:
        """Add a pull request to the base's merge queue, but only if its head is still this commit."""
        raise ForgeRefused("This forge has no merge queue.")

    def dequeue(self, number: int) -> None:
        """Remove a pull request from the merge queue, if it is there."""
        return

    def queue_standing(self, number: int) -> QueueStanding:
        return QueueStanding()

    @abstractmethod
    def reviews(self, number: int) -> list[PullReview]:
        """The submitted reviews of a pull request, oldest first."""

    def review_stamps(self, numbers: Sequence[int]) -> dict[int, object]:
        """For each pull request, a value that changes with its reviews. Empty where `changed` can be relied on."""
        return {}

    @abstractmethod
    def threads(self, number: int) -> list[Thread]: ...

    def resolve_thread(self, thread: Thread) -> None:
        raise ForgeRefused("This forge cannot resolve a thread.")

    def post_review(self, number: int, head: str, body: str, notes: Sequence[NewLineComment] = ()) -> None:
        """Post a review as a comment. This interface deliberately cannot approve a pull request."""
        review = {
            "commit_id": head,
            "event": "COMMENT",
            "body": body,
            "comments": [self._line_comment_json(n) for n in notes],
        }
        self.client.send("POST", f"{self._repo}/pulls/{number}/reviews", review)

    @abstractmethod
    def checks(self, commit: str) -> list[CiCheck]:
        """The checks on a commit that no later one has superseded, including agent-flow's own status."""

    def statuses(self, commit: str) -> list[CiCheck]:
        """Those of its checks that are commit statuses."""
        return self.checks(commit)

    def hides_checks(self, commit: str) -> bool:
        """Whether the commit may have checks that the token cannot read."""
        return False

    @abstractmethod
    def output(self, check: CiCheck) -> str:
        """As much of what a check printed as the forge gives out."""

    def rerun_once(self, failed: Sequence[CiCheck]) -> bool:
        """Run these failed checks again, unless one has been rerun already. Returns whether to expect a new result."""
        return False

    def set_status(self, commit: str, state: CheckState, summary: str) -> None:
        status = {"context": OUR_CHECK, "state": _STATUS[state], "description": summary}
        self.client.send("POST", f"{self._repo}/statuses/{commit}", status)

    @abstractmethod
    def _line_comment_json(self, note: NewLineComment) -> Json: ...

    def _list(self, path: str, within: str = "", **query: str) -> Iterator[Json]:
        return self.client.pages(self._repo + path, self.page_size, within, **query)

    def _statuses(self, commit: str, key: str) -> Iterator[CiCheck]:
        states: dict[str, CheckState] = {"success": "passed", "skipped": "passed", "pending": "pending"}
        for status in self._list(f"/commits/{commit}/status", "statuses"):
            yield CiCheck(
                name=status["context"],
                state=states.get(status[key], "failed"),
                summary=status["description"] or "",
                url=status["target_url"] or "",
                commit=commit,
            )

    def _pull(self, pull: Json) -> Pull:
        head_repo = (pull["head"]["repo"] or {}).get("full_name")
        return Pull(
            number=pull["number"],
            title=pull["title"],
            body=pull["body"] or "",
            author=login(pull["user"]),
            state="merged" if pull["merged_at"] else pull["state"],
            draft=pull.get("draft", False),
            head=pull["head"]["sha"],
            branch=pull["head"]["ref"],
            # After a rename, the forge has another name for the repository than the config does.
            head_repo=self.address.repo if head_repo == pull["base"]["repo"]["full_name"] else head_repo,
            base=pull["base"]["sha"],
            base_branch=pull["base"]["ref"],
            # Before a merge, GitHub puts a test merge in this field.
            merge_commit=pull.get("merge_commit_sha") if pull["merged_at"] else None,
            updated=pull["updated_at"],
            url=pull["html_url"],
            merge_state=_MERGE_STATES.get(pull.get("mergeable_state"), "unknown"),
        )


def login(user: Json) -> str:
    return str(user["login"]) if user else DELETED_USER


def comment_from(comment: Json) -> Comment:
    return Comment(
        id=comment["id"],
        author=login(comment["user"]),
        body=comment.get("body") or "",
        created=comment.get("created_at") or comment["submitted_at"],
        url=comment["html_url"],
    )


def _issue(issue: Json) -> Issue:
    return Issue(
        number=issue["number"],
        title=issue["title"],
        body=issue.get("body") or "",
        author=login(issue["user"]),
        labels=tuple(label["name"] for label in issue["labels"] or ()),
        is_open=issue["state"] == "open",
        is_not_planned=issue["state"] != "open" and issue.get("state_reason") in ("not_planned", "duplicate"),
        is_pull=bool(issue.get("pull_request")),
        updated=issue["updated_at"],
        url=issue["html_url"],
    )
