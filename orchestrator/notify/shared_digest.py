"""One daily digest for all the repositories of `serve --all`, if the machine's config asks for a digest."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from orchestrator.actions.all_repositories import Reading, T, read_each
from orchestrator.config.console import NotifyConfig
from orchestrator.config.loading import load_machine_config
from orchestrator.domain.errors import SetupError
from orchestrator.machine.repositories import Listed, listed, machine_folder
from orchestrator.project.project import Project
from orchestrator.workspace.files import locked, write_atomically


@dataclass(frozen=True)
class SharedDigest:
    open_listed: Callable[[Listed], Project]

    def read(self, read: Callable[[Project], T]) -> list[Reading[T]]:
        """Also those that are still starting, or that another daemon serves."""
        return read_each(listed(), self.open_listed, read)

    def may_go_through(self, config: NotifyConfig) -> bool:
        """A repository with targets of its own keeps its own digest, since its team must not read of the others.

        So does each while the machine's config or list is damaged, which must not hold up any notification.
        """
        try:
            return bool(listed()) and config == load_machine_config("notify").notify
        except SetupError:
            return False

    def post_once(self, key: str, post: Callable[[], None]) -> None:
        """Whichever repository comes to it first puts it in its outbox."""
        last = machine_folder() / "digest"
        with locked(last.with_suffix(".lock")):
            with suppress(FileNotFoundError):
                if last.read_text() == key:
                    return
            post()
            write_atomically(last, key)
