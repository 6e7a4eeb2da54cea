"""Checks that commits can be made as the repository wants them."""

from collections.abc import Iterator
from contextlib import suppress

from orchestrator.config.settings import Config
from orchestrator.domain.errors import SetupError, SigningUnavailable
from orchestrator.project.committer import must_sign
from orchestrator.project.doctor_check import DoctorCheck
from orchestrator.project.project import Project
from orchestrator.workspace.message_hooks import MessageHook, find_hooks
from orchestrator.workspace.repository import OUR_IDENTITY
from orchestrator.workspace.signing import Signer


def require_signing_key(project: Project, config: Config) -> None:
    """A key that is only locked is no reason not to start. The task waits for it."""
    if not must_sign(config, project.repository):
        return
    signer = Signer(project.repository, project.state)
    with suppress(SigningUnavailable):
        if missing := signer.what_is_missing(project.repository.identity or OUR_IDENTITY):
            why = "commit.sign" if config.commit.sign else "git's commit.gpgsign"
            advice = "To land commits that are not signed, set `sign = false` under [commit]."
            raise SetupError("no_signing_key", f"{why} asks for signed commits. {missing} {advice}")


def check_commits(project: Project, config: Config) -> Iterator[DoctorCheck]:
    base = project.repository.tip(project.base_branch(config.base))
    if must_sign(config, project.repository):
        yield _check_signing(project, config, base)
    hooks = hooks_of(project, config, base)
    if rules := [*["commit.subject"] * bool(config.commit.subject), *(hook.name for hook in hooks)]:
        yield DoctorCheck("messages", "ok", f"checked by {' and '.join(rules)}")


def hooks_of(project: Project, config: Config, base: str) -> list[MessageHook]:
    return find_hooks(project.private_git, base) if config.commit.hook else []


def _check_signing(project: Project, config: Config, base: str) -> DoctorCheck:
    """It signs a commit that no ref holds."""
    signer, person = Signer(project.repository, project.state), project.repository.identity or OUR_IDENTITY
    try:
        require_signing_key(project, config)
        signer.commit(project.private_git.tree_of(base), [], "A trial of the signing key\n", person, person)
    except SetupError as error:
        return DoctorCheck("signing", "failed", error.message)
    except SigningUnavailable as error:
        return DoctorCheck("signing", "warning", f"tasks will wait. {error.message}")
    return DoctorCheck("signing", "ok", f"commits are signed ({signer.format})")
