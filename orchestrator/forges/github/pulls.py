"""Opening and merging pull requests."""

from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable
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
            if "Base branch was modified" in error.message:
                raise ForgeUnavailable("transient", "the base moved during the merge") from None
            raise
