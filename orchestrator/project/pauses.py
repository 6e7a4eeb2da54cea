"""Pausing and unpausing, by the operator and by a provider's refusal."""

import structlog

from orchestrator import clock
from orchestrator.config.harness import BUILT_IN
from orchestrator.domain.errors import SetupError
from orchestrator.domain.runs import Pause
from orchestrator.project.project import Project

log = structlog.get_logger()


def pause(project: Project, harness: str | None = None) -> None:
    if harness is not None and (known := _harnesses(project)) and harness not in known:
        raise SetupError("no_harness", f"There is no harness {harness!r}. Choose from: {', '.join(known)}.")
    by = project.operator
    project.store.pauses.begin(Pause(harness=harness, kind="operator", reason=f"by {by}", since=clock.now()), by)
    project.daemon.wake()


def _harnesses(project: Project) -> list[str] | None:
    try:
        return list(dict.fromkeys([*BUILT_IN, *project.config().harnesses]))
    except SetupError:  # The daemon goes on with its last good config, so it must be possible to stop it.
        return None


def unpause(project: Project, harness: str | None = None) -> list[Pause]:
    """With no harness named, every pause ends."""
    lifted = project.store.pauses.lift(lambda pause: harness in (None, pause.harness), project.operator)
    project.daemon.wake()
    return lifted


def provider_refused(project: Project, pause: Pause) -> None:
    """Alerts once, however many tasks meet the same refusal."""
    if project.store.pauses.begin(pause):
        log.warning("harness paused", harness=pause.harness, kind=pause.kind, reason=pause.reason, until=pause.until)


def provider_answered(project: Project, harness: str, asked_at: float) -> None:
    """A run that began before the trouble proves nothing about it."""
    if project.store.pauses.lift(lambda p: p.harness == harness and p.kind != "operator" and p.since < asked_at):
        log.info("harness resumed", harness=harness)
        project.daemon.wake()


def retry_logins(project: Project) -> None:
    """A new process may have been given a new key, so there is no need to wait."""
    for pause in project.store.pauses.all().values():
        if pause.harness and pause.kind == "auth":
            project.store.pauses.retry_at(pause.harness, clock.now())
