"""An approval: who said yes, and to which commit."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from orchestrator.domain.model import Model


class Operator(Model):
    """A person who used the command line, the console or the API."""

    kind: Literal["operator"] = "operator"
    name: str


class Maintainer(Model):
    """A person with write access who approved on the forge, where an approval can also be taken back."""

    kind: Literal["maintainer"] = "maintainer"
    account: str
    forge: str

    @property
    def name(self) -> str:
        return f"{self.account} ({self.forge})"


class MergePolicy(Model):
    """No person: the veto window closed under the merge policy `auto`."""

    kind: Literal["policy"] = "policy"
    name: ClassVar[str] = "merge policy"


Approver = Annotated[Operator | Maintainer | MergePolicy, Field(discriminator="kind")]


class Approval(Model):
    approver: Approver
    head: str
    at: float = 0.0

    @property
    def by(self) -> str:
        """The approver's name, for the commit message and for display. Rules look at `approver` instead."""
        return self.approver.name

    @property
    def is_automatic(self) -> bool:
        return isinstance(self.approver, MergePolicy)
