"""Work that an agent or a person made, and that is not in the task's change."""

from orchestrator.domain.model import Model


class KeptWork(Model):
    ref: str
    """agent-flow never overwrites or deletes it."""
    commit: str
    what: str
    why: str
    """Why it is not in the change."""
    may_belong: bool = True
    """Whether the change may be incomplete without it. The next round is then told, and only a person may approve."""
    made_on: str | None = None
    """The commit that its changes were made to, if the ref has all of them. A later head may then be seen to, too."""

    @property
    def sentence(self) -> str:
        return f"{self.what}, at {self.ref}: {self.why}"
