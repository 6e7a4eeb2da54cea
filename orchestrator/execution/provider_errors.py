"""Decides whether a failed run means trouble for its whole harness, which is then paused, or for its own task only."""

from collections.abc import Callable, Sequence
from typing import Literal

from orchestrator import clock
from orchestrator.config.settings import Config
from orchestrator.core import rounds
from orchestrator.domain.runs import Failure, Pause, PauseKind, Quota
from orchestrator.execution.context import StepContext
from orchestrator.project.provider_pauses import ProviderPauses
from orchestrator.project.service import service

PauseEffect = Literal["began", "continued", "own", "resumed", ""]
"""Whether a run began its harness's pause, or prolonged it, or has only its own step to blame; or whether its
conversation is to be resumed after a short wait, with no pause."""
MAX_PAUSES = 2
"""If one step would pause a harness more often, though it works for others in between, the fault is the step's."""
MAX_OUTAGE_TRIALS = 36


@service
class ProviderErrors:
    context: StepContext
    pauses: ProviderPauses
    current_config: Callable[[], Config]

    def pause_for(self, harness: str, failure: Failure, *, can_resume: bool) -> PauseEffect:
        """Pause the harness if this failure calls for that."""
        now, table, earlier = clock.now(), self.pauses.host.store.pauses, self.context.files.accounted()
        # An `unpause` is no sign that the harness has worked in between.
        paused = harness in self.pauses.all() or ("began" in earlier and table.was_lifted_by_hand(harness))
        resumed = earlier.count("resumed")
        # The rules would try again in a new step, which begins a new conversation and pays for it all again.
        if failure.kind == "transient" and can_resume and not paused and resumed < len(rounds.BACKOFF_SECONDS):
            return "resumed"
        kind: PauseKind
        if failure.kind == "limit" or failure.kind == "auth":
            kind = failure.kind
        elif failure.kind == "transient" and self.context.unattended:
            if not paused and self.context.step.tries + resumed < len(rounds.BACKOFF_SECONDS):
                return ""
            if earlier.count("continued") >= MAX_OUTAGE_TRIALS:
                return "own"
            kind = "outage"
        else:
            return ""
        reset = failure.resets_at if failure.resets_at and failure.resets_at > now else None
        if not (paused or reset) and earlier.count("began") >= MAX_PAUSES:
            return "own"
        until = reset or now + self.current_config().limits.provider_retry
        self.pauses.refused(Pause(harness=harness, kind=kind, reason=failure.message, since=now, until=until))
        return "continued" if paused or reset else "began"

    def time_to_resume(self) -> float:
        return clock.now() + rounds.BACKOFF_SECONDS[self.context.files.accounted().count("resumed") - 1]

    def pause_for_reserve(self, harness: str, quotas: Sequence[Quota]) -> Pause | None:
        """Pause the harness if no more of its plan is left than the operator keeps for their own use."""
        now, reserve = clock.now(), self.current_config().harness(harness).reserve
        spent = [quota for quota in quotas if reserve and quota.used >= 1 - reserve and quota.resets_at > now]
        if not spent:
            return None
        last = max(spent, key=lambda quota: quota.resets_at)
        reason = f"{last.used:.0%} of the plan is used, and {reserve:.0%} is kept for you."
        pause = Pause(harness=harness, kind="reserve", reason=reason, since=now, until=last.resets_at)
        self.pauses.refused(pause)
        return pause
