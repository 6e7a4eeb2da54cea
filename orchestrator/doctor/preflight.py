"""The checks that a run or a daemon makes before anything is paid for."""

from collections.abc import Iterator
from contextlib import suppress

from orchestrator import clock
from orchestrator.config.settings import Config
from orchestrator.doctor.repository import require_usable_repository
from orchestrator.domain.errors import ForgeUnavailable, SetupError
from orchestrator.harnesses.installed import detect, locate, with_detected_agents
from orchestrator.project.project import Project

_FORGE_CHECK_SECONDS = 3600
"""How long a forge that has passed is not asked again."""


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


def require_forge_allows_tasks(project: Project, config: Config, base: str) -> list[str]:
    """Raises SetupError if the forge would stop a task for this base, and ForgeUnavailable if it cannot tell now.

    Returns the warnings. A standalone review pushes nothing, so it does not ask.
    """
    key = base + config.model_dump_json(include={"forge", "merge", "commit"})
    if config.forge is None or clock.now() < project.forge_passed_until.get(key, 0):
        return []
    from orchestrator.doctor.forge import check_for_tasks  # Only a forge's tasks need it.

    checks = list(check_for_tasks(project, config, config.forge, base))
    if failures := [f"{check.name}: {check.detail}" for check in checks if check.status == "failed"]:
        raise SetupError(
            "forge_not_ready", "\n".join(["The forge would stop a task after it was paid for.", *failures])
        )
    project.forge_passed_until[key] = clock.now() + _FORGE_CHECK_SECONDS
    return [f"{check.name}: {check.detail}" for check in checks if check.status == "warning"]


def check_forge_at_start(project: Project, base: str | None = None) -> list[str]:
    """The same, but a forge that is down is only a warning, since each task asks before its first paid step."""
    if (config := project.config()).forge is None:
        return []
    try:
        return require_forge_allows_tasks(project, config, project.base_branch(base or config.base))
    except ForgeUnavailable as error:
        return [f"no new task starts until it can be checked: {error.message}"]


def unpriced(project: Project, config: Config) -> Iterator[str]:
    """A warning for each harness that reports no cost, if there is a budget in dollars."""
    if any(cap is not None for cap in (config.budget.task_usd, config.budget.day_usd, config.machine.day_usd)):
        here = detect(config, project.settings)
        agents = project.with_agents(config).agents if here else ()
        found = {agent.harness: locate(config, agent, project.settings) for agent in agents if agent.harness in here}
        for installed in found.values():
            name = installed.name
            if installed.has_known_cost:
                continue
            # Only a run shows whether an ACP agent reports one.
            is_priced = project.store.usage.was_last_priced(name) if installed.config.kind == "acp" else False
            if is_priced is None:
                yield f"{name} has not run yet. Unless it reports a cost, set harnesses.{name}.prices to count it."
            elif not is_priced:
                yield f"{name} reports no cost, so it is not counted. Set harnesses.{name}.prices."


def _require_forge(project: Project, config: Config) -> None:
    """The forge must have an address and a token. It need not answer just now."""
    if config.forge:
        with suppress(ForgeUnavailable):
            project.remote(config.forge)
