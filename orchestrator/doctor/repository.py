"""Checks that we can work with this git and this repository, and says where we differ from git."""

from collections.abc import Iterator

from orchestrator.config.settings import Config
from orchestrator.domain.errors import SetupError
from orchestrator.domain.text import listing, one_line
from orchestrator.project.doctor_check import DoctorCheck
from orchestrator.project.project import Project
from orchestrator.workspace.attributes import Attributes
from orchestrator.workspace.merge_drivers import drivers_not_run


def describe_git(project: Project) -> str:
    project.repository.require_recent_git()
    return ".".join(map(str, project.repository.git_version))


def describe_base(project: Project, config: Config) -> str:
    branch = project.base_branch(config.base)
    tip = project.repository.tip(branch)
    project.private_git.require_files(tip)
    return f"{branch} at {tip[:12]}"


def require_usable_repository(project: Project, config: Config) -> None:
    """Raise the SetupError that would fail `doctor`. A missing base is for whoever needs one to report."""
    describe_git(project)
    if project.repository.promisors:
        try:
            describe_base(project, config)
        except SetupError as error:
            if error.code not in ("no_base", "no_commits"):
                raise


def check_differences_from_git(project: Project, config: Config) -> Iterator[DoctorCheck]:
    repository, private_git = project.repository, project.private_git
    if repository.promisors:
        advice = "The files of each base are fetched as needed, but agents and gates cannot read older versions."
        yield DoctorCheck("clone", "warning", f"it is partial. {advice}")
    base = repository.tip(project.base_branch(config.base))
    attributes, paths = Attributes(private_git, base), [path.encode() for path in private_git.entries(base)]
    if filters := sorted(set(attributes.values("filter", paths).values())):
        names = listing(map(one_line, filters))
        yield DoctorCheck("filters", "warning", f"{names}: not run, so a task cannot add or edit those files.")
    if drivers := sorted(drivers_not_run(repository) & set(attributes.values("merge", paths).values())):
        names = listing(map(one_line, drivers))
        yield DoctorCheck("merge drivers", "warning", f"{names}: not run, so edits on both sides are a conflict.")
