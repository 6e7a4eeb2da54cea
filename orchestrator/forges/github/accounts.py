"""Whose the token is, and who may write."""

from functools import cached_property
from urllib.parse import quote

from orchestrator.domain.errors import ForgeRefused
from orchestrator.forges.github.api import GitHubApi


class Accounts(GitHubApi):
    @cached_property
    def me(self) -> str:
        """Asked through GraphQL, because /user refuses an app's token, such as the one that a workflow gets."""
        return str(self._graphql("query { viewer { login } }")["viewer"]["login"])

    def can_write(self, account: str) -> bool:
        try:
            found = self.client.get(f"{self._repo}/collaborators/{quote(account, safe='')}/permission")
        except ForgeRefused as error:
            if error.status == 404:
                return False
            raise
        return found["permission"] in ("admin", "write")
