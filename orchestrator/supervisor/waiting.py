"""The steps that gave up their threads to wait for an agent, and whose turn it is to try a paused one."""

import time
from collections.abc import Collection

from orchestrator.actions.outlook import Outlook, Wait, delay_of
from orchestrator.config.settings import AgentConfig
from orchestrator.domain.tasks import Delay
from orchestrator.steps.context import Context, Postponed

Key = tuple[int, str]
_LEAST_ROOM = 3
"""So that a task or two whose own fault looks like a provider's cannot keep all others from a trial."""


class WaitingRoom:
    def __init__(self) -> None:
        self.steps: dict[Key, Postponed] = {}
        self._refused_at: dict[int, float] = {}
        self._trials: dict[str, int] = {}

    def enter(self, context: Context, postponed: Postponed) -> None:
        self.steps[context.task.id, context.step.key] = postponed
        if context.was_refused:
            self._refused_at[context.task.id] = time.time()

    def tidy(self, pending: Collection[Key], running: Collection[Key], outlook: Outlook) -> None:
        self.steps = {key: why for key, why in self.steps.items() if key in pending}
        busy = {task_id for task_id, _ in running}
        self._trials = {harness: task_id for harness, task_id in self._trials.items() if task_id in busy}
        if self._refused_at and not outlook.pauses:
            self._refused_at.clear()

    def refused_at(self, task_id: int) -> float:
        """The task that was refused longest ago, or never, gets the next trial."""
        return self._refused_at.get(task_id, 0.0)

    def full(self, outlook: Outlook) -> Wait | None:
        """Or the whole queue would be implemented, and paid for, while no reviewer can run."""
        most = max(outlook.config.limits.parallel, _LEAST_ROOM)
        if len({task_id for task_id, _ in self.steps}) < most:
            return None
        choices = (outlook.choose(why.agent) for why in self.steps.values() if why.agent)
        waiting_for = next((choice.delay.waiting_for for choice in choices if isinstance(choice, Wait)), "provider")
        return Wait(Delay(waiting_for=waiting_for, reason="the tasks that have begun are waiting for their agents"))

    def for_agent(self, task_id: int, agent: AgentConfig, outlook: Outlook) -> Wait | None:
        """Ask it last: None for a paused harness means that this task has been given the trial."""
        choice = outlook.choose(agent)
        if isinstance(choice, Wait):
            return choice
        pause = outlook.pauses.get(choice.harness or "")
        if pause and self._trials.setdefault(choice.harness or "", task_id) != task_id:
            return Wait(delay_of(pause))
        return None
