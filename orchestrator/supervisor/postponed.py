"""The steps that gave up their threads to wait for an agent or the forge, and whose turn it is to try a paused one."""

from collections.abc import Collection

from orchestrator import clock
from orchestrator.config.settings import AgentConfig
from orchestrator.domain.errors import ForgeUnavailable
from orchestrator.domain.waiting import Delay
from orchestrator.execution.context import Context, Postponed
from orchestrator.project.limits import Limits, Wait, delay_of

Key = tuple[int, str]
_LEAST_ROOM = 3
"""So that a task or two whose own fault looks like a provider's cannot keep all others from a trial."""
_LONGEST_BACKOFF_SECONDS = 300


class PostponedSteps:
    def __init__(self) -> None:
        self.steps: dict[Key, Postponed] = {}
        self._refused_at: dict[int, float] = {}
        self._trials: dict[str, int] = {}
        self._troubles: dict[Key, tuple[int, ForgeUnavailable]] = {}
        """Each with how often the step has met one."""

    def enter(self, context: Context, postponed: Postponed) -> None:
        key = (context.task.id, context.step.key)
        if trouble := postponed.trouble:
            times = self._troubles[key][0] if key in self._troubles else 0
            trouble.retry_at = max(trouble.retry_at, clock.now() + min(2**times, _LONGEST_BACKOFF_SECONDS))
            self._troubles[key] = (times + 1, trouble)
            return
        self.steps[key] = postponed
        if context.was_refused:
            self._refused_at[context.task.id] = clock.now()

    def tidy(self, pending: Collection[Key], running: Collection[Key], limits: Limits) -> None:
        self.steps = {key: why for key, why in self.steps.items() if key in pending}
        self._troubles = {key: why for key, why in self._troubles.items() if key in pending}
        busy = {task_id for task_id, _ in running}
        self._trials = {harness: task_id for harness, task_id in self._trials.items() if task_id in busy}
        if self._refused_at:
            paused = {key[0] for key, why in self.steps.items() if why.agent and why.agent.harness in limits.pauses}
            self._refused_at = {task_id: at for task_id, at in self._refused_at.items() if task_id in paused}

    def refused_at(self, task_id: int) -> float:
        """The task that was refused longest ago, or never, gets the next trial."""
        return self._refused_at.get(task_id, 0.0)

    def full(self, limits: Limits) -> Wait | None:
        """Or the whole queue would be implemented, and paid for, while no reviewer can run."""
        most = max(limits.config.limits.parallel, _LEAST_ROOM)
        if len({task_id for task_id, _ in self.steps}) < most:
            return None
        choices = (limits.choose(why.agent) for why in self.steps.values() if why.agent)
        waiting_for = next((choice.delay.waiting_for for choice in choices if isinstance(choice, Wait)), "provider")
        reason = "the tasks that have begun are waiting for their agents"
        return Wait(Delay(waiting_for=waiting_for, reason=reason), comes_and_goes=True)

    def for_forge(self, key: Key, now: float) -> ForgeUnavailable | None:
        return self._troubles[key][1] if key in self._troubles and self._troubles[key][1].retry_at > now else None

    def for_agent(self, task_id: int, agent: AgentConfig, limits: Limits) -> Wait | None:
        """Ask it last: None for a paused harness means that this task has been given the trial."""
        choice = limits.choose(agent)
        if isinstance(choice, Wait):
            return choice
        pause = limits.pauses.get(choice.harness or "")
        if pause and self._trials.setdefault(choice.harness or "", task_id) != task_id:
            return Wait(delay_of(pause))
        return None
