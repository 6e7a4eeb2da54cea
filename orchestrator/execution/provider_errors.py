"""What a failed run means: trouble for its whole harness, or for its own task only."""

from collections.abc import Sequence
from typing import Literal

from orchestrator import clock
from orchestrator.core import rounds
from orchestrator.domain.runs import Failure, Pause, PauseKind, Quota
from orchestrator.execution.context import Context

Trouble = Literal["began", "continued", "own", ""]
"""Whether a run began its harness's pause, or prolonged it, or has only its own step to blame."""
MOST_PAUSES = 2
"""A step that would pause its harness more often, when it has worked for others in between, is the odd one out."""
MOST_OUTAGE_TRIALS = 36


def refusal(context: Context, harness: str, failure: Failure, earlier: Sequence[str]) -> Trouble:
    """Pause the harness if that is called for. `earlier` is what this step's other runs came to."""
    now, pauses = clock.now(), context.project.store.pauses
    # An `unpause` is no sign that the harness has worked in between.
    paused = harness in pauses.all() or ("began" in earlier and pauses.was_lifted_by_hand(harness))
    kind: PauseKind
    if failure.kind == "limit" or failure.kind == "auth":
        kind = failure.kind
    elif failure.kind == "transient" and context.unattended:
        if not paused and context.step.tries < len(rounds.BACKOFF_SECONDS):
            return ""
        if earlier.count("continued") >= MOST_OUTAGE_TRIALS:
            return "own"
        kind = "outage"
    else:
        return ""
    reset = failure.resets_at if failure.resets_at and failure.resets_at > now else None
    if not (paused or reset) and earlier.count("began") >= MOST_PAUSES:
        return "own"
    until = reset or now + context.project.config().limits.provider_retry
    context.project.provider_pauses.refused(
        Pause(harness=harness, kind=kind, reason=failure.message, since=now, until=until)
    )
    return "continued" if paused or reset else "began"


def reserve_pause(context: Context, harness: str, quotas: Sequence[Quota]) -> Pause | None:
    now, reserve = clock.now(), context.project.config().harness(harness).reserve
    spent = [quota for quota in quotas if reserve and quota.used >= 1 - reserve and quota.resets_at > now]
    if not spent:
        return None
    last = max(spent, key=lambda quota: quota.resets_at)
    reason = f"{last.used:.0%} of the plan is used, and {reserve:.0%} is kept for you."
    return Pause(harness=harness, kind="reserve", reason=reason, since=now, until=last.resets_at)
