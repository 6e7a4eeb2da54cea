"""The report that `doctor` prints: every check, in order. None of them calls a model: see `live.py`."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from orchestrator.config.loading import FILE_NAME
from orchestrator.doctor.agent_extras import check_servers, check_skills
from orchestrator.doctor.commits import check_commits
from orchestrator.doctor.confinement import check_confinement
from orchestrator.doctor.forge import check_forge
from orchestrator.doctor.gates import check_gates
from orchestrator.doctor.harnesses import check_harnesses
from orchestrator.doctor.machine_limits import check_machine_limits
from orchestrator.doctor.preflight import unpriced
from orchestrator.doctor.repository import check_differences_from_git, describe_base, describe_git
from orchestrator.doctor.sandbox import check_sandbox, check_sandbox_settings
from orchestrator.domain.errors import FlowError, SetupError
from orchestrator.project.doctor_check import DoctorCheck, check_by_calling
from orchestrator.project.project import Project


def run_checks(project: Project, *, quick: bool = False) -> Iterator[DoctorCheck]:
    """Unless `quick`, this also tries the confinement, the setup and the gates, and asks the package managers again."""
    yield (git := check_by_calling("git", partial(describe_git, project)))
    if git.status == "failed":
        return  # Even the config is read with git.
    config = project.config()
    yield (base := check_by_calling("base", partial(describe_base, project, config)))
    if base.status != "failed":
        yield from check_differences_from_git(project, config)
        yield from check_commits(project, config)
    yield from _check_config_source(project)
    yield (sandbox := check_sandbox(project, config))
    if not quick and sandbox.status == "ok":
        yield from check_confinement(project, config)
    yield from check_forge(project, config)
    try:
        yield from project.host.doctor_checks(config.base or project.settings.default_base(), project.settings.folder)
    except FlowError as error:
        yield DoctorCheck("fleet", "failed", error.message)
    yield from check_harnesses(project, config, can_launch=sandbox.status != "failed")
    yield from check_skills(project, config, has_base=base.status != "failed")
    if sandbox.status != "failed":
        yield from check_servers(project, config)
    yield from check_sandbox_settings(project, config, afresh=not quick)
    if not config.gates:
        yield DoctorCheck(
            "gates", "warning", "none, so only reviewers judge a change. Add [[gates]] to agent-flow.toml."
        )
    if not quick and "failed" not in (sandbox.status, base.status):
        yield from check_gates(project, config)
    elif config.gates:
        yield DoctorCheck("gates", "ok", "not tried: " + "; ".join(f"{gate.name}: {gate.run}" for gate in config.gates))
    if low := project.limits().low_disk:
        yield DoctorCheck("disk", "failed", low.delay.reason)
    with suppress(SetupError):  # A harness that is missing has been reported.
        yield from (DoctorCheck("budget", "warning", gap) for gap in unpriced(project, config))
        yield from check_machine_limits(project, config)


def _check_config_source(project: Project) -> Iterator[DoctorCheck]:
    """An edit of this checkout's config has no effect while the config comes from elsewhere, which can surprise."""
    folder, base = project.settings.folder, project.settings.base()
    if problem := project.settings.source.problem:
        yield DoctorCheck("config", "warning", problem)
    elif folder != project.root and (project.root / FILE_NAME).exists():
        where = f"as committed on {base}" if folder.is_relative_to(project.state) else f"in {folder}, which has {base}"
        yield DoctorCheck("config", "ok", f"{FILE_NAME} is read {where}, and not from this checkout")
