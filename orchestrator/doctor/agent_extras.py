"""Checks that the config's skill folders are there, and that its MCP servers answer."""

from collections.abc import Iterator
from functools import partial

from orchestrator.config.settings import Config
from orchestrator.domain.text import listing
from orchestrator.execution import skills
from orchestrator.execution.launch import ProgramLauncher
from orchestrator.execution.mcp_servers import McpConnector
from orchestrator.project.doctor_check import DoctorCheck, check_by_calling
from orchestrator.project.project import Project
from orchestrator.project.scratch import scratch_folder
from orchestrator.sandbox.backend import StepFolders
from orchestrator.sandbox.runs import Run


def check_skills(project: Project, config: Config, *, has_base: bool) -> Iterator[DoctorCheck]:
    base = has_base and project.repository.tip(project.base_branch(config.base))
    if base and (folders := skills.of_the_base(project.private_git, base, "")):
        yield from _describe_skills(project, "skills", "on the base", folders)
    for name, table in config.harnesses.items():
        for entry in table.skills:
            try:
                folders = skills.of_the_machine(entry)
            except OSError as error:
                yield DoctorCheck(f"{name} skills", "failed", f"cannot read {entry}: {error.strerror}.")
            else:
                yield from _describe_skills(project, f"{name} skills", f"in {entry}", folders)


def _describe_skills(project: Project, name: str, where: str, folders: list[skills.SkillFolder]) -> list[DoctorCheck]:
    problems: list[str] = []
    with scratch_folder(project.state, "trial") as scratch:
        found = [skill.name for skill in skills.install(folders, scratch, problems.append)]
    if not found:
        problems.append(f"there is no folder with a SKILL.md for agents {where}.")
    usable = [DoctorCheck(name, "ok", f"{where}: {listing(found)}")] if found else []
    return [*usable, *(DoctorCheck(name, "warning", problem) for problem in problems)]


def check_servers(project: Project, config: Config) -> Iterator[DoctorCheck]:
    for name in config.mcp:
        yield check_by_calling(f"mcp {name}", partial(_describe_server, project, config, name))


def _describe_server(project: Project, config: Config, name: str) -> str:
    launcher = ProgramLauncher(config, project.sandbox(config), project.state.parent, project.forge_tokens)
    table = config.mcp[name]
    with scratch_folder(project.state, "trial") as scratch:
        connector = McpConnector(launcher, project.settings, StepFolders(scratch, scratch, scratch), name)
        access = connector.access()
        if table.url:
            connector.check_url()
        else:
            launcher.start(run := Run(scratch / "run"), connector.trial(access))
            connector.check_trial(launcher.command_result(run, run.wait(), table.timeout))
    facts = [f"it answers, for {', '.join(table.roles) or 'no role'}"]
    if table.token_env:
        facts.append(f"{table.token_env} {'stays outside' if access.gateway else 'is inside'} the sandbox")
    if table.pass_env:
        facts.append(f"inside the sandbox: {', '.join(table.pass_env)}")
    return "; ".join(facts)
