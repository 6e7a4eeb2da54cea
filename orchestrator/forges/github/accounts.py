"""Whose the token is, and who may write."""

from functools import cached_property
from urllib.parse import quote, urlsplit

from orchestrator.domain.errors import ForgeRefused
from orchestrator.forges.github.api import GitHubApi


class Accounts(GitHubApi):
    @cached_property
    def me(self) -> str:
        """Asked through GraphQL, because /user refuses an app's token, such as the one that a workflow gets."""
        return str(self._graphql("query { viewer { login } }")["viewer"]["login"])

    @cached_property
    def commit_author(self) -> tuple[str, str]:
        """With its noreply address, which an app's `[bot]` account has too. An app has no name but its login."""
        fields = "databaseId" if self.me.endswith("[bot]") else "databaseId name"
        viewer = self._graphql(f"query {{ viewer {{ {fields} }} }}")["viewer"]
        mailbox = f"{viewer['databaseId']}+{self.me}" if viewer["databaseId"] else self.me
        return viewer.get("name") or self.me, f"{mailbox}@users.noreply.{urlsplit(self.address.url).hostname}"

    def can_write(self, account: str) -> bool:
        try:
            found = self.client.get(f"{self._repo}/collaborators/{quote(account, safe='')}/permission")
        except ForgeRefused as error:
            if error.status == 404:
                return False
            raise
        return found["permission"] in ("admin", "write")
