"""The kinds of token that the double knows beside the accounts' own, and what each may do."""

import re
from dataclasses import dataclass

from tests.forges.github_state import No

EVERYTHING = frozenset({"contents", "issues", "pull_requests", "statuses"})
# github/docs, "Permissions required for GitHub Apps": what each write needs. A comment is let through by either of
# two permissions, so it is not listed.
_NEEDS = {r"/issues": "issues", r"/pulls(/\d+(/reviews)?)?": "pull_requests", r"/statuses/\w+": "statuses"}


@dataclass(frozen=True)
class Token:
    account: str
    writes: frozenset[str] = EVERYTHING
    scopes: str | None = None
    """Only a classic token has them (github/docs, scopes-for-oauth-apps.md)."""
    expires: float = float("inf")

    def require(self, method, path):
        """github/docs, troubleshooting-the-rest-api.md, "Resource not accessible".

        That this comes before the body is validated is in no doc. Users report it: see pull request 1116 of
        stefan-jansen/machine-learning-for-trading.
        """
        needed = next((need for pattern, need in _NEEDS.items() if re.fullmatch(pattern, path)), None)
        if method != "GET" and needed and needed not in self.writes:
            kind = "integration" if self.account.endswith("[bot]") else "personal access token"
            refusal = No(403, f"Resource not accessible by {kind}")
            refusal.headers = {"X-Accepted-GitHub-Permissions": f"{needed}=write"}
            raise refusal
