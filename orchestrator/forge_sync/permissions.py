"""Who has write access on the forge."""

from __future__ import annotations

from typing import TYPE_CHECKING

from orchestrator.domain.approvals import Maintainer

if TYPE_CHECKING:
    from orchestrator.forges.base import Forge


class Writers:
    """The people with write access. Answers are cached, so make a new one for each poll: access can be taken away."""

    def __init__(self, forge: Forge) -> None:
        self.forge = forge
        self._known: dict[str, bool] = {}

    def __contains__(self, account: str) -> bool:
        if account not in self._known:
            self._known[account] = self.forge.can_write(account)
        return self._known[account]

    def maintainer(self, account: str) -> Maintainer:
        return Maintainer(account=account, forge=self.forge.address.kind)

    def actor(self, account: str) -> str:
        """Their name in the audit log."""
        return self.maintainer(account).name
