"""What a token of the console allows."""

from orchestrator.domain.model import Model


class Access(Model):
    """A browser that signs in with a token or a link gets the same."""

    operator: str
    read_only: bool = False
    repositories: tuple[str, ...] | None = None
    """The ids of those that it reaches, or None for all. A name would not do, since another may take it later."""
    is_owner: bool = False
    """It is of the user who runs the daemon, and acts in each repository under the name that their terminal has."""

    def reaches(self, repository_id: str) -> bool:
        return self.repositories is None or repository_id in self.repositories
