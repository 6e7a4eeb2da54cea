"""What the remote of a push has already, as far as this clone knows. No remote is asked."""

import re
from pathlib import Path

from orchestrator.project.project import Project
from orchestrator.standalone.base_project import BaseProject
from orchestrator.standalone.push_input import Push
from orchestrator.workspace.git import decode_name
from orchestrator.workspace.repository import USUAL_BASES, Repository

_HOME_REMOTES = ("origin", "upstream")
"""Their base branch is the project's history, also in a push to a fork that is behind."""


class RemoteBranches:
    def __init__(self, repository: Repository, push: Push) -> None:
        self.name = _remote_name(repository, push.remote)
        self._tips: dict[str, dict[str, str]] = {name: {} for name in (self.name, *_HOME_REMOTES)}
        self._defaults: list[str] = []
        for remote, tips in self._tips.items():
            prefix = f"refs/remotes/{remote}/"
            listed = repository.git.output("for-each-ref", "--format=%(objectname) %(refname) %(symref)", prefix)
            for commit, ref, target in (decode_name(line).split(" ") for line in listed.splitlines()):
                if target:
                    self._defaults.append(target.removeprefix(prefix))
                else:
                    tips[ref.removeprefix(prefix)] = commit
        # What git has just heard from the remote is newer than the last fetch.
        for update in (update for update in push.updates if update.remote_ref.startswith("refs/heads/")):
            branch = update.remote_ref.removeprefix("refs/heads/")
            if update.remote is None:
                self._tips[self.name].pop(branch, None)
            elif known := repository.resolve(update.remote):
                self._tips[self.name][branch] = known

    @property
    def commits(self) -> list[str]:
        return list(self._tips[self.name].values())

    def base_tips(self, project: Project, scratch: Path) -> list[str]:
        """The base branch on this remote, and then on the project's own. The local one may hold the pushed change."""
        usual = next(filter(None, map(self._tips_of, (*self._defaults, *USUAL_BASES))), [])
        named = BaseProject.at(project, next(iter(usual), None), scratch).config().base
        return (self._tips_of(named) or self._tips_of(named.removeprefix("origin/")) or usual) if named else usual

    def _tips_of(self, branch: str) -> list[str]:
        return [tips[branch] for tips in self._tips.values() if branch in tips]


def without_login(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", url).encode(errors="replace").decode()


def _remote_name(repository: Repository, given: str | None) -> str:
    """A URL that is no remote's stands for itself, less any password."""
    names = repository.git("remote").split()
    if given is None:
        return names[0] if len(names) == 1 else "the remote"
    urls = {without_login(repository.settings.get(f"remote.{name}.url", "")): name for name in reversed(names)}
    return given if given in names else urls.get(without_login(given), without_login(given))
