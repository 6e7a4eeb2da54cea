"""The checks that a run or a daemon makes before anything is paid for."""

from collections.abc import Iterator
from contextlib import suppress

from orchestrator.config.settings import Config
from orchestrator.doctor.repository import require_usable_repository
from orchestrator.domain.errors import ForgeUnavailable
from orchestrator.harnesses.installed import detect, locate, with_detected_agents
from orchestrator.project.project import Project


def require_ready(project: Project, config: Config | None = None) -> None:
    """Raise SetupError unless every agent has its harness and key, and git, the sandbox and the forge are usable."""
    config = with_detected_agents(config or project.config(), project.settings)
    for agent in config.agents:
        locate(config, agent, project.settings).connection()
    require_ready_to_join(project, config)


def require_ready_to_join(project: Project, config: Config) -> None:
    """The same for a fleet's worker, which needs no harness because it is sent only the steps that it can run."""
    require_usable_repository(project, config)
    project.sandbox(config).verify()
    _require_forge(project, config)


def unpriced(project: Project, config: Config) -> Iterator[str]:
    """A warning for each harness that reports no cost, if there is a budget in dollars."""
    if config.budget.task_usd is not None or config.budget.day_usd is not None:
        here = detect(config, project.settings)
        agents = project.with_agents(config).agents if here else ()
        found = {agent.harness: locate(config, agent, project.settings) for agent in agents if agent.harness in here}
        for installed in found.values():
            if not installed.has_known_cost:
                yield f"{installed.name} reports no cost, so it is not counted. Set harnesses.{installed.name}.prices."


def _require_forge(project: Project, config: Config) -> None:
    """The forge must have an address and a token. It need not answer just now."""
    if config.forge:
        with suppress(ForgeUnavailable):
            project.remote(config.forge)
