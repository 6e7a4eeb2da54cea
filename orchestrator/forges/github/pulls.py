"""Opening and merging pull requests."""

from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable
from orchestrator.forges.base import BranchOutdated, MergeBlocked
from orchestrator.forges.github import queries
from orchestrator.forges.github.api import GitHubApi
from orchestrator.forges.models import (
    Pull,
)


class Pulls(GitHubApi):
    def open_pull(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> Pull:
        wanted = {"head": branch, "base": base, "title": title, "body": body, "draft": draft}
        return self._pull(self.client.send("POST", f"{self._repo}/pulls", wanted))

    def set_draft(self, pull: Pull, draft: bool) -> None:
        node = self.client.get(f"{self._repo}/pulls/{pull.number}")["node_id"]
        self._graphql(queries.TO_DRAFT if draft else queries.TO_READY, id=node)

    def merge(self, number: int, head: str, method: str, message: str) -> None:
        title, _, body = message.partition("\n")
        wanted = {"sha": head, "merge_method": method, "commit_title": title, "commit_message": body.strip()}
        try:
            self.client.send("PUT", f"{self._repo}/pulls/{number}/merge", wanted)
        except ForgeRefused as error:
            if "Base branch was modified" in error.message or "already in progress" in error.message:
                raise ForgeUnavailable("transient", "the base moved, or another merge is under way") from None
            if error.status != 405:
                raise
            # GitHub also finds conflicts that git settles by the repository's merge drivers.
            is_outdated = self.pull(number).merge_state in ("behind", "conflict")
            raise (BranchOutdated if is_outdated else MergeBlocked)(error.message) from None
