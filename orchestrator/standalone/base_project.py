"""The project as a standalone review sees it: with a config that the change under review cannot have written."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from itertools import cycle
from pathlib import Path

from orchestrator.config.forge import ForgeConfig
from orchestrator.config.reload import FixedFolder, LiveSettings
from orchestrator.config.settings import Config, GardenerConfig, ReviewerConfig
from orchestrator.domain.errors import SetupError
from orchestrator.harnesses.installed import detect, with_detected_agents
from orchestrator.project.host import SingleHost
from orchestrator.project.project import Project
from orchestrator.workspace.checkouts import Checkout
from orchestrator.workspace.files import remove
from orchestrator.workspace.git import Git
from orchestrator.workspace.repository import USUAL_BASES, Repository


class BaseProject(Project):
    """It leaves nothing in the operator's checkout."""

    def __init__(self, project: Project, root: Path, settings: LiveSettings | None = None) -> None:
        """With no `settings`, they are those in `root`."""
        # A review is recorded in a fleet's store, but it runs where its commits are.
        super().__init__(project.repository.root, partial(SingleHost, store=project.store))
        self.private_git = project.private_git
        self.root, self.settings = root, settings or LiveSettings(FixedFolder(root))
        self._with_panel: Config | None = None
        self._forge: ForgeConfig | None = None

    @classmethod
    def at(cls, project: Project, base: str | None, scratch: Path, head: str | None = None) -> BaseProject:
        """With the config, prompts and agents' scripts of `base`, and whatever of the operator's git does not track."""
        checkout = Checkout(project.private_git, scratch)
        remove(scratch)
        checkout.path.mkdir(parents=True)
        if base:
            checkout.reset(base)
        theirs = {path.partition("/")[0] for path in (project.private_git.entries(head) if head else ())}
        for root in _checkouts(project.repository):
            theirs |= {os.fsdecode(path).partition("/")[0] for path in Git(root).records("ls-files", "-z")}
            for entry in root.iterdir():
                if entry.name not in theirs and not os.path.lexists(checkout.path / entry.name):
                    (checkout.path / entry.name).symlink_to(entry)
        return cls(project, checkout.path)

    def config(self) -> Config:
        return self._with_panel or super().config()

    def settings_for(self, base_branch: str) -> LiveSettings:
        return self.settings

    def config_for(self, base_branch: str) -> Config:
        return self.config()

    def forge_config(self) -> ForgeConfig:
        """A review needs no `[forge]` table where the git remote says enough."""
        return self._forge or self.config().forge or ForgeConfig()

    def take_forge_from(self, other: BaseProject) -> None:
        self._forge, self._connection = other.forge_config(), other._connection

    def lenses(self) -> tuple[str, ...]:
        """The chosen panel, as a review records it."""
        return tuple(f"{entry.name}: {entry.lens}" for entry in self.config().reviewers)

    def choose_evidence(self, *, enabled: bool) -> None:
        """Call it after `choose_panel`. Only the command's own flag says whether a review runs the change's code."""
        config = self.config()
        self._with_panel = config.but(evidence=config.evidence.but(enabled=enabled))

    def choose_panel(self, lenses: Sequence[str], *, has_claims: bool) -> None:
        """Choose the panel. Nobody implements here, so reviewers that name no harness share out all that there are."""
        config = super().config()
        if unknown := [lens for lens in lenses if lens not in self.roles.lenses()]:
            raise SetupError(
                "usage", f"There is no lens {unknown[0]!r}. Choose from: {', '.join(self.roles.lenses())}."
            )
        listed = config.reviewers if "reviewers" in config.model_fields_set else ()
        wanted = lenses or ([] if listed else [entry.lens for entry in config.reviewers])
        panel = [entry for lens in wanted for entry in _with_lens(listed, lens)] or list(listed)
        if not (listed or config.reviewer.harness or config.reviewer.model):
            fallbacks = {table.fallback for table in config.harnesses.values()}
            usable = [
                name for name, has_key in detect(config, self.settings).items() if has_key and name not in fallbacks
            ]
            panel = [entry.but(harness=name) for entry, name in zip(panel, cycle(usable or [None]))]
        panel = [entry if has_claims else entry.but(two_pass=False) for entry in panel]
        config = with_detected_agents(config.but(reviewers=tuple(panel)), self.settings)
        self._with_panel = config.but(
            planner=None, tester=None, implementer=config.reviewers[0], gardener=GardenerConfig(enabled=False)
        )


def _checkouts(repository: Repository) -> list[Path]:
    """This one, and from a linked worktree the main one too, since that is where an untracked config is."""
    main = repository.git_dir.parent
    is_linked = repository.git_dir.name == ".git" and main != repository.root
    return [repository.root, main] if is_linked else [repository.root]


def _with_lens(listed: Sequence[ReviewerConfig], lens: str) -> list[ReviewerConfig]:
    """Asked for by name, a lens reviews whatever the risk."""
    found = [entry.but(min_risk=None, triggers=()) for entry in listed if entry.lens == lens]
    harness, model = (listed[0].harness, listed[0].model) if listed else (None, None)
    name = f"{lens}-lens" if any(entry.name == lens for entry in listed) else lens
    return found or [ReviewerConfig(name=name, lens=lens, harness=harness, model=model)]


def default_base(project: Project) -> str | None:
    repository = project.repository
    remote = repository.git.maybe("symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD")
    names = (remote, *USUAL_BASES, *(f"origin/{name}" for name in USUAL_BASES))
    return next((name for name in names if name and repository.resolve(name)), None)


def trusted(project: Project, scratch: Path) -> BaseProject:
    """For finding the base and the forge, before the change's own base is known."""
    name = default_base(project)
    return BaseProject.at(project, project.repository.resolve(name) if name else None, scratch)
