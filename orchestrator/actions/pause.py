"""The operator's `pause` and `unpause`."""

from orchestrator import clock
from orchestrator.config.harness import NEED_NO_TABLE
from orchestrator.domain.errors import SetupError
from orchestrator.domain.runs import Pause
from orchestrator.project.project import Project


def pause(project: Project, harness: str | None = None) -> None:
    if harness is not None and (known := harnesses(project)) and harness not in known:
        raise SetupError("no_harness", f"There is no harness {harness!r}. Choose from: {', '.join(known)}.")
    by = project.operator
    project.store.pauses.begin(Pause(harness=harness, kind="operator", reason=f"by {by}", since=clock.now()), by)
    project.daemon.wake()


def harnesses(project: Project) -> list[str] | None:
    try:
        return list(dict.fromkeys([*NEED_NO_TABLE, *project.config().harnesses]))
    except SetupError:  # The daemon goes on with its last good config, so it must be possible to stop it.
        return None


def unpause(project: Project, harness: str | None = None) -> list[Pause]:
    """With no harness named, every pause ends."""
    return project.provider_pauses.end(lambda pause: harness in (None, pause.harness), project.operator)
