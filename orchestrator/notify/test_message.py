"""Sends a test message directly, without the outbox, so that the operator sees the result at once."""

import time

from orchestrator import clock
from orchestrator.domain.errors import SetupError
from orchestrator.domain.notifications import Notice
from orchestrator.notify.targets import targets
from orchestrator.notify.wording import compose
from orchestrator.project.project import Project


async def try_targets(project: Project) -> dict[str, str | None]:
    """For each target, what went wrong, or None."""
    known = targets(project.config().notify)
    if not known:
        raise SetupError("no_targets", "There is nowhere to send it. Set notify.apprise or notify.webhook.")
    message = compose(project, Notice(key=f"test/{time.time_ns()}", kind="test", at=clock.now()))
    assert message is not None
    return {target.label: await target.send(message) for target in known}
