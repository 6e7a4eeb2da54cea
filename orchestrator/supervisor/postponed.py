"""The steps that wait for an agent, the forge or a signing key, and whose turn it is to try a paused harness."""

from collections.abc import Collection
from dataclasses import dataclass

from orchestrator import clock
from orchestrator.config.settings import AgentConfig
from orchestrator.domain.errors import Unavailable
from orchestrator.domain.subjects import SubjectId
from orchestrator.domain.waiting import Delay
from orchestrator.project.limits import Limits, Wait, delay_of
from orchestrator.supervisor.job import StepKey

_MIN_WAITING_TASKS = 3
"""So that a task or two whose own fault looks like a provider's cannot keep all others from a trial."""
_LONGEST_BACKOFF_SECONDS = 300
_LONGEST_WAIT_FOR_KEY_SECONDS = 30
"""Trying costs little, and whoever has unlocked the key is watching."""


@dataclass(frozen=True)
class Postponement:
    """Why a step may not go on now. With no agent and no trouble, it is the disk or a pause.

    The step is run again from the top.
    """

    agent: AgentConfig | None = None
    trouble: Unavailable | None = None
    was_refused: bool = False
    """Whether the provider turned this very step's agent away."""


class PostponedSteps:
    def __init__(self) -> None:
        self.steps: dict[StepKey, Postponement] = {}
        """Those that wait for anything but the forge or a key."""
        self._refused_at: dict[SubjectId, float] = {}
        self._trials: dict[str, SubjectId] = {}
        self._troubles: dict[StepKey, tuple[int, Unavailable]] = {}
        """Each with how often the step has met one."""

    def add(self, key: StepKey, postponement: Postponement) -> None:
        if trouble := postponement.trouble:
            times = self._troubles[key][0] if key in self._troubles else 0
            longest = _LONGEST_WAIT_FOR_KEY_SECONDS if trouble.kind == "signing" else _LONGEST_BACKOFF_SECONDS
            trouble.retry_at = max(trouble.retry_at, clock.now() + min(2**times, longest))
            self._troubles[key] = (times + 1, trouble)
            return
        self.steps[key] = postponement
        if postponement.was_refused:
            self._refused_at[key[0]] = clock.now()

    def prune(self, pending: Collection[StepKey], running: Collection[StepKey], limits: Limits) -> None:
        self.steps = {key: why for key, why in self.steps.items() if key in pending}
        self._troubles = {key: why for key, why in self._troubles.items() if key in pending}
        busy = {subject_id for subject_id, _ in running}
        self._trials = {harness: subject_id for harness, subject_id in self._trials.items() if subject_id in busy}
        if self._refused_at:
            paused = {key[0] for key, why in self.steps.items() if why.agent and why.agent.harness in limits.pauses}
            self._refused_at = {subject_id: at for subject_id, at in self._refused_at.items() if subject_id in paused}

    def refused_at(self, subject_id: SubjectId) -> float:
        """The task that was refused longest ago, or never, gets the next trial."""
        return self._refused_at.get(subject_id, 0.0)

    def wait_to_begin(self, limits: Limits) -> Wait | None:
        """Begin no new task while enough others wait for an agent.

        Otherwise the whole queue would be implemented, and paid for, while no reviewer can run.
        """
        if len({subject_id for subject_id, _ in self.steps}) < max(limits.config.limits.parallel, _MIN_WAITING_TASKS):
            return None
        choices = (limits.choose(why.agent) for why in self.steps.values() if why.agent)
        waiting_for = next((choice.delay.waiting_for for choice in choices if isinstance(choice, Wait)), "provider")
        reason = "the tasks that have begun are waiting for their agents"
        return Wait(Delay(waiting_for=waiting_for, reason=reason), comes_and_goes=True)

    def trouble(self, key: StepKey, now: float) -> Unavailable | None:
        return self._troubles[key][1] if key in self._troubles and self._troubles[key][1].retry_at > now else None

    def wait_for_agent(self, subject_id: SubjectId, agent: AgentConfig, limits: Limits) -> Wait | None:
        """Ask this last: for a paused harness, None means that this task has now been given the one trial."""
        choice = limits.choose(agent)
        if isinstance(choice, Wait):
            return choice
        pause = limits.pauses.get(choice.harness or "")
        if pause and self._trials.setdefault(choice.harness or "", subject_id) != subject_id:
            return Wait(delay_of(pause))
        return None
