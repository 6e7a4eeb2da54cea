"""Checks the branch that an operator has chosen for one task, as for a backport."""

from orchestrator.domain.errors import ForgeRefused, SetupError
from orchestrator.domain.text import one_line
from orchestrator.project.project import Project
from orchestrator.workspace.repository import TASK_BRANCHES


def checked_base(project: Project, typed: str, *, has_forge: bool) -> str:
    """The branch's name, once it is known to exist where the change will land, and to have a usable config."""
    repository = project.repository
    is_name = typed.isprintable() and repository.git.maybe("check-ref-format", f"refs/heads/{typed}") is not None
    if not is_name or typed.startswith("-") or typed == "HEAD":
        raise SetupError("no_base", f"{one_line(typed, 80)!r} is not the name of a branch.")
    branch = repository.base_branch(typed)
    if branch.startswith(TASK_BRANCHES):
        raise SetupError("no_base", f"{branch} is a task's branch. To build on that task, use --after.")
    _require_branch(project, branch, has_forge)
    if (project.config_for(branch).forge is not None) != has_forge:
        advice = "Give both the same [forge], or put it in the machine's config."
        raise SetupError("invalid_config", f"Only one of {branch} and the usual base has a [forge] table. {advice}")
    return branch


def _require_branch(project: Project, branch: str, has_forge: bool) -> None:
    """Fetching it also brings its config to this clone."""
    try:
        (project.remote().tip if has_forge else project.host.base_tip)(branch)
    except (ForgeRefused, SetupError) as error:
        if f'no branch "{branch}"' not in error.message:
            raise
        place = "The forge" if has_forge else "The fleet's remote" if project.host.is_shared else "This repository"
        raise SetupError("no_base", f'{place} has no branch "{branch}".') from None
