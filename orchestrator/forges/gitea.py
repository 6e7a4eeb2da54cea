"""Gitea."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from urllib.parse import quote, urlsplit

from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable
from orchestrator.forges.base import MAX_LOG_BYTES, BranchOutdated, Forge, MergeBlocked, comment_from, login
from orchestrator.forges.client import ForgeClient, Json
from orchestrator.forges.models import (
    Address,
    BranchProtection,
    CiCheck,
    Comment,
    InlineComment,
    LabelEvent,
    NewLineComment,
    Pull,
    PullReview,
    ReviewState,
    Thread,
    UploadedFile,
)

_DRAFT = re.compile(r"(?i)^(WIP:|\[WIP\])\s*")
"""Gitea treats a pull request as a draft if its title starts with this prefix."""
_EDITED_AT = re.compile(r'datetime="([^"]+)"')
_JOB_PAGE = re.compile(r"/actions/runs/\d+/jobs/\d+$")
_STATES: dict[str, ReviewState] = {
    "APPROVED": "approved",
    "REQUEST_CHANGES": "changes_requested",
    "COMMENT": "commented",
}


class Gitea(Forge):
    page_size = ("limit", 50)

    def __init__(self, address: Address, find_token: Callable[[], str]) -> None:
        super().__init__(address, ForgeClient(f"{address.url}/api/v1", find_token, {"Accept": "application/json"}))

    @cached_property
    def commit_author(self) -> tuple[str, str]:
        """A private address is replaced as Gitea does it, with its default NO_REPLY_ADDRESS."""
        user, is_private = self.client.get("/user"), self.client.get("/user/settings")["hide_email"]
        hidden = f"{user['login'].lower()}@noreply.{urlsplit(self.address.url).hostname}"
        return user["full_name"] or user["login"], hidden if is_private else user["email"]

    def can_write(self, account: str) -> bool:
        try:
            found = self.client.get(f"{self._repo}/collaborators/{quote(account, safe='')}/permission")
        except ForgeRefused as error:
            if error.status not in (403, 404):
                raise
            return error.status == 403 and account in self._writers()
        return found["permission"] in ("owner", "admin", "write")

    def _writers(self) -> list[str]:
        """The accounts with write access, for a token that may not ask about each one.

        Gitea's possible assignees are the writers plus the members of read-only teams, so this refuses if such a team
        exists.
        """
        try:
            teams = self.client.get(f"{self._repo}/teams")
        except ForgeRefused as error:
            if error.status != 405:  # The owner is no organization.
                raise
            teams = []
        if any((team["units_map"] or {}).get("repo.code") not in ("owner", "admin", "write") for team in teams):
            raise ForgeRefused(
                f"Some teams can only read {self.address.repo}, and Gitea will not tell {self.me} who is in them. "
                f"Make {self.me} an administrator of the repository."
            )
        return [login(user) for user in self.client.get(f"{self._repo}/assignees")]

    def protection(self, branch: str) -> BranchProtection:
        repository, found = self.client.get(self._repo), self.client.get(f"{self._repo}/branches/{quote(branch)}")
        methods = {"squash": "allow_squash_merge", "merge": "allow_merge_commits", "rebase": "allow_rebase"}
        return BranchProtection(
            can_merge=found["user_can_merge"],
            is_admin=repository["permissions"]["admin"],
            protected=found["protected"],
            approvals=found["required_approvals"],
            checks=tuple(found["status_check_contexts"] or ()) if found["enable_status_check"] else (),
            methods=tuple(method for method, key in methods.items() if repository[key]),
        )

    def label_names(self) -> list[str]:
        """An organization's labels can be used in all of its repositories."""
        shared = []
        with suppress(ForgeRefused):  # The owner is a person, or the token may not read organizations.
            shared = list(self.client.pages(f"/orgs/{self._name.partition('/')[0]}/labels", self.page_size))
        return [*super().label_names(), *(label["name"] for label in shared)]

    def uploads(self, number: int, links: Sequence[str]) -> list[UploadedFile]:
        """Gitea lists an issue's files, and shows them under its text whether or not that links to them."""
        return [
            UploadedFile(
                name=asset["name"],
                url=f"{self.address.url}/attachments/{asset['uuid']}",
                links=tuple(link for link in links if link.endswith(f"attachments/{asset['uuid']}")),
                needs_token=True,
            )
            for asset in self.client.get(f"{self._repo}/issues/{number}").get("assets") or ()
        ]

    def last_label_event(self, number: int, label: str) -> LabelEvent | None:
        # Read the issue before its timeline, so that the timeline covers every edit in the text that we read.
        issue, editors = self.issue(number), []
        for event in reversed(self.client.get(f"{self._repo}/issues/{number}/timeline") or []):
            if event["type"] == "change_title":
                editors.append(login(event["user"]))
            elif event["body"] == "1" and (event["label"] or {}).get("name", "").casefold() == label.casefold():
                # Only its author and people with write access can edit an issue.
                editors += [issue.author] if self._edited_since(number, issue.updated, event["created_at"]) else []
                by = login(event["user"])
                return LabelEvent(
                    id=str(event["id"]), by=by, title=issue.title, body=issue.body, editors=tuple(editors)
                )
        return None

    def _edited_since(self, number: int, updated: str, moment: str) -> bool:
        """Whether the issue's text may have been edited since this moment.

        The API has no edit history. A public repository's site has one; for a private one, any update counts as an
        edit.
        """
        since = datetime.fromisoformat(moment)
        history = self.client.get_outside_api(
            f"{self.address.url}/{self.address.repo}/issues/{number}/content-history/list"
        )
        if not isinstance(history, dict) or "results" not in history:
            return datetime.fromisoformat(updated) > since
        entries = [_EDITED_AT.search(entry["name"]) for entry in (history["results"] or [])[:-1]]
        return any(entry is None or datetime.fromisoformat(entry[1]) >= since for entry in entries)

    def comments(self, number: int) -> list[Comment]:
        """Gitea returns all of an issue's comments at once, without pages."""
        return [comment_from(comment) for comment in self.client.get(f"{self._repo}/issues/{number}/comments")]

    def open_pull(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> Pull:
        wanted = {"head": branch, "base": base, "title": f"WIP: {title}" if draft else title, "body": body}
        return self._pull(self.client.send("POST", f"{self._repo}/pulls", wanted))

    def set_draft(self, pull: Pull, draft: bool) -> None:
        title = "WIP: " * draft + _DRAFT.sub("", pull.title)
        self.client.send("PATCH", f"{self._repo}/pulls/{pull.number}", {"title": title})

    def merge(self, number: int, head: str, method: str, message: str) -> None:
        title, _, body = message.partition("\n")
        wanted = {"head_commit_id": head, "Do": method, "MergeTitleField": title, "MergeMessageField": body.strip()}
        try:
            self.client.send("POST", f"{self._repo}/pulls/{number}/merge", wanted)
        except ForgeRefused as error:
            if "try again later" in error.message or "push out of date" in error.message:
                raise ForgeUnavailable("transient", "Gitea is still checking whether it can merge") from None
            if "behind the base branch" in error.message:  # Only an administrator could have read that rule.
                raise BranchOutdated(error.message) from None
            if error.status == 405:
                raise MergeBlocked(error.message) from None
            raise

    def reviews(self, number: int) -> list[PullReview]:
        """Gitea marks a request for changes as dismissed when its author makes another. We count both as active."""
        submitted = self._submitted(number)
        requests = [review for review in submitted if _STATES[review["state"]] == "changes_requested"]
        requesters = {login(review["user"]) for review in requests if not review["dismissed"]}
        active_ids = {review["id"] for review in requests if login(review["user"]) in requesters}
        return [
            PullReview(
                **dict(comment_from(review)),
                state="dismissed"
                if review["dismissed"] and review["id"] not in active_ids
                else _STATES[review["state"]],
                commit=review["commit_id"] or None,
            )
            for review in submitted
        ]

    def _submitted(self, number: int) -> list[Json]:
        return [review for review in self._list(f"/pulls/{number}/reviews") if review["state"] in _STATES]

    def threads(self, number: int) -> list[Thread]:
        """Gitea has no threads, so comments on the same line are grouped, as its own pages do."""
        places: dict[tuple[str, int, str], list[tuple[Json, Json]]] = defaultdict(list)
        for review in self._submitted(number):
            if review["comments_count"]:
                for comment in self.client.get(f"{self._repo}/pulls/{number}/reviews/{review['id']}/comments"):
                    # A comment on the same line of a later commit is about other code.
                    places[
                        comment["path"], comment["position"] or -comment["original_position"], comment["commit_id"]
                    ].append((review, comment))
        # Gitea lists a review's comments in no fixed order.
        threads = [sorted(entries, key=lambda pair: pair[1]["id"]) for entries in places.values()]
        return [_thread(entries) for entries in sorted(threads, key=lambda entries: entries[0][1]["id"])]

    def _line_comment_json(self, note: NewLineComment) -> Json:
        return {"path": note.path, "body": note.body, "new_position": note.line}

    def checks(self, commit: str) -> list[CiCheck]:
        return list(self._statuses(commit, "status"))

    def output(self, check: CiCheck) -> str:
        """A status from Gitea Actions links to its job's page, which is all that ties the two together."""
        if page := _JOB_PAGE.search(check.url):
            with suppress(ForgeRefused):  # Only an owner of the repository may list its runs.
                for run in self._list("/actions/runs", "workflow_runs", head_sha=check.commit):
                    for job in self._list(f"/actions/runs/{run['id']}/jobs", "jobs"):
                        if job["html_url"].endswith(page[0]):
                            return self.client.tail(f"{self._repo}/actions/jobs/{job['id']}/logs", MAX_LOG_BYTES)
        return check.summary


def _thread(entries: list[tuple[Json, Json]]) -> Thread:
    review, first = entries[0]
    line = first["position"] or first["original_position"] or None
    return Thread(
        path=first["path"],
        line=None if review["stale"] else line,
        original_line=line,
        on_old_side=not first["position"],
        resolved=first["resolver"] is not None,
        outdated=review["stale"],
        comments=tuple(
            InlineComment(
                **dict(comment_from(comment)),
                review=review["id"],
                # A comment's own commit is the one that last changed its line.
                original_commit=review["commit_id"] or comment["commit_id"] or None,
                diff_hunk=comment["diff_hunk"],
            )
            for review, comment in entries
        ),
    )
