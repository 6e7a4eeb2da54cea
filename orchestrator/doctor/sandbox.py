"""Checks that the sandbox works, and reports what it lets through."""

from collections.abc import Iterator
from contextlib import suppress

from orchestrator.config.settings import Config
from orchestrator.domain.errors import SetupError
from orchestrator.domain.text import listing
from orchestrator.execution.launch import ProgramLauncher
from orchestrator.harnesses.installed import with_detected_agents
from orchestrator.project.doctor_check import DoctorCheck, check_by_calling
from orchestrator.project.project import Project
from orchestrator.sandbox.backends import BACKENDS
from orchestrator.sandbox.index_cache import known_indexes
from orchestrator.sandbox.runner.routes import Target


def check_sandbox(project: Project, config: Config) -> DoctorCheck:
    sandbox = project.sandbox(config)
    if not sandbox.confines:
        return DoctorCheck("sandbox", "warning", "off: agents and gates run with all your access")

    def verify() -> str:
        sandbox.verify()
        return f"{sandbox.name} works"

    return check_by_calling("sandbox", verify)


def check_sandbox_settings(project: Project, config: Config, *, afresh: bool) -> Iterator[DoctorCheck]:
    sandbox = project.sandbox(config)
    if sandbox.confines:
        indexes = known_indexes(project.state.parent, afresh=afresh)
        hosts = dict.fromkeys([*(Target.of(url).host for url in indexes.urls), *config.sandbox.hosts])
        yield DoctorCheck(
            "network", "ok", f"the implementer, setup and gates may reach {listing(hosts, 12) or 'no host'}"
        )
    if (config.sandbox.memory or config.sandbox.processes) and not sandbox.enforces_limits:
        able = " or ".join(backend.name for backend in BACKENDS.values() if backend.enforces_limits)
        yield DoctorCheck("limits", "warning", f"sandbox.memory and sandbox.processes need {able}.")
    with suppress(SetupError):
        config = with_detected_agents(config, project.settings)
    for name in ProgramLauncher(config, project.sandbox(config), project.state.parent).withheld:
        yield DoctorCheck(
            "sandbox.env", "warning", f"{name} is not passed in: it holds a harness's or a forge's credential."
        )
