"""What may start right now: pauses, budgets, working hours and the disk."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

from orchestrator import clock
from orchestrator.config.hours import opens_at
from orchestrator.config.settings import AgentConfig, Config
from orchestrator.domain.runs import Pause, Usage
from orchestrator.domain.subjects import Subject
from orchestrator.domain.waiting import Delay, WaitingFor
from orchestrator.harnesses.credential_ids import credential_id
from orchestrator.project.host import Host
from orchestrator.project.provider_pauses import ProviderPauses

_CAUSES = {
    "limit": "usage limit",
    "auth": "cannot sign in",
    "outage": "provider errors",
    "reserve": "reserve",
    "operator": "paused",
}


@dataclass(frozen=True)
class Wait:
    delay: Delay
    until: float | None = None
    """When it is worth asking again, if nothing else happens."""
    comes_and_goes: bool = False
    """Whether each approval or agent run may lift it for a moment."""
    is_brief: bool = False
    """Whether a command that runs in the foreground should wait it out."""


def _wait(waiting_for: WaitingFor, reason: str, until: float | None = None) -> Wait:
    return Wait(Delay(waiting_for=waiting_for, reason=reason), until)


PAUSED = _wait("operator", "the daemon is paused; `agent-flow unpause` goes on")


def delay_of(pause: Pause) -> Delay:
    reason = f"{pause.harness} ({_CAUSES[pause.kind]}); `agent-flow status` has more"
    return Delay(waiting_for="operator" if pause.kind == "operator" else "provider", reason=reason)


class Limits:
    """The facts of one moment, each read at most once.

    Pausing, working hours, run caps and reserves exist to restrain the daemon. They bind only
    `unattended` work, and not a run that a person starts and watches.
    """

    def __init__(
        self,
        config: Callable[[], Config],
        host: Host,
        provider_pauses: ProviderPauses,
        disks: Sequence[Path],
        *,
        unattended: bool = False,
        now: float | None = None,
    ) -> None:
        self._config, self._host, self._disks, self.unattended = config, host, disks, unattended
        self.provider_pauses, self._machine = provider_pauses, provider_pauses.machine
        self.now = now or clock.now()
        self._agents: dict[AgentConfig, AgentConfig | Wait] = {}

    @cached_property
    def config(self) -> Config:
        """As it is now. Limits on spending are not frozen with a round."""
        return self._config()

    @cached_property
    def pauses(self) -> dict[str | None, Pause]:
        return self.provider_pauses.all()

    @cached_property
    def _midnight(self) -> datetime:
        return datetime.fromtimestamp(self.now).replace(hour=0, minute=0, second=0, microsecond=0)

    @cached_property
    def today(self) -> Usage:
        return self._host.reader.usage_since(self._midnight.timestamp())

    @property
    def machine_slots(self) -> int | None:
        """A fleet's tasks run on other machines too, so no `[machine]` limit binds them."""
        return self.config.machine.parallel if self._machine else None

    @cached_property
    def _day_budgets(self) -> list[tuple[str, Usage, float | None, int | None]]:
        """Those that are set: the start of their keys, what has been used, and their caps in dollars and tokens."""
        own, shared = self.config.budget, self.config.machine
        budgets = []
        if own.day_usd is not None or own.day_tokens is not None:
            budgets.append(("budget.day", self.today, own.day_usd, own.day_tokens))
        if self._machine and (shared.day_usd is not None or shared.day_tokens is not None):
            used = self._machine.runs.since(self._midnight.timestamp())
            budgets.append(("machine.day", used, shared.day_usd, shared.day_tokens))
        return budgets

    @cached_property
    def low_disk(self) -> Wait | None:
        least = self.config.limits.min_free_disk
        for folder in self._disks:
            if shutil.disk_usage(folder).free < least:
                reason = f"the disk of {folder} has under {least.human_readable()} free (limits.min_free_disk)"
                return _wait("operator", reason, self.now + 30)
        return None

    @cached_property
    def stops_all_work(self) -> Wait | None:
        """What stops every step but a clean-up and a hand-over. A merge has rules of its own."""
        if self.unattended and None in self.pauses:
            return PAUSED
        return self.low_disk

    @cached_property
    def backlog(self) -> Wait | None:
        """What stops new tasks only."""
        most = self.config.limits.awaiting_approval
        if self.unattended and most and self._host.store.count_waiting_for("approval", "ci", "forge") >= most:
            reason = f"{most} tasks already wait for approval (limits.awaiting_approval)"
            return Wait(Delay(waiting_for=None, reason=reason), comes_and_goes=True)
        return None

    @cached_property
    def day_spent(self) -> Wait | None:
        cap = next(filter(None, (reached(*budget) for budget in self._day_budgets)), None)
        tomorrow = (self._midnight + timedelta(days=1)).timestamp()
        return _wait("budget", f"today's spending has reached {cap}", tomorrow) if cap else None

    def overspent(self, task: Subject) -> str | None:
        budget = self.config.budget
        if budget.task_usd is None and budget.task_tokens is None:
            return None
        used = self._used_by(task)
        cap = reached("budget.task", used, budget.task_usd, budget.task_tokens)
        return cap and f"the task has used ${used.known_cost_usd:.2f} and {used.tokens} tokens, and so reached {cap}."

    def dollars_left(self, task: Subject) -> float | None:
        budget = self.config.budget
        left = [cap - used.known_cost_usd for _, used, cap, _ in self._day_budgets if cap is not None]
        left += [] if budget.task_usd is None else [budget.task_usd - self._used_by(task).known_cost_usd]
        return min(left, default=None)

    def _used_by(self, task: Subject) -> Usage:
        total, granted = self._host.reader.usage_of(task.id), task.budget_from
        return Usage.of(total.tokens - granted.tokens, 0, total.known_cost_usd - granted.known_cost_usd)

    def choose(self, agent: AgentConfig) -> AgentConfig | Wait:
        """The agent, or its fallback while its provider refuses, or why neither may run."""
        if agent not in self._agents:
            self._agents[agent] = self.stops_all_work or self.day_spent or self._choose(agent)
        return self._agents[agent]

    def _choose(self, agent: AgentConfig) -> AgentConfig | Wait:
        name = agent.harness or ""
        wait = self._paused(name)
        if wait is None:
            return self._outside_allowance(name) or agent
        fallback = self.config.harness(name).fallback
        if fallback is None or self.pauses[name].kind in ("operator", "reserve"):
            return wait
        other = self._paused(fallback) or self._outside_allowance(fallback)
        if other is None:
            return AgentConfig(harness=fallback)
        return Wait(wait.delay, min(filter(None, (wait.until, other.until)), default=None))

    def _paused(self, harness: str) -> Wait | None:
        pause = self.pauses.get(harness)
        if pause is None or (pause.until is not None and pause.until <= self.now):
            return None
        return Wait(delay_of(pause), pause.until) if self.unattended or pause.kind in ("limit", "auth") else None

    def _outside_allowance(self, harness: str) -> Wait | None:
        table = self.config.harness(harness)
        if not self.unattended:
            return None
        now = datetime.fromtimestamp(self.now)
        if (opening := opens_at(table.hours, now)) > now:
            return _wait(
                "budget", f"{harness} is outside its working hours until {opening:%a %H:%M}", opening.timestamp()
            )
        if table.max_runs and len(starts := self._starts(harness, self.now - table.window)) >= table.max_runs:
            oldest = sorted(starts)[-table.max_runs]
            reason = f"{harness} has had its {table.max_runs} runs (max_runs)"
            return Wait(Delay(waiting_for="budget", reason=reason), oldest + table.window, comes_and_goes=True)
        return None

    def _starts(self, harness: str, since: float) -> list[float]:
        """Of its runs here, and of those in other repositories with the same credential."""
        starts = self._host.store.usage.starts(harness, since)
        if self._machine and (credential := credential_id(self.config, harness)):
            starts += self._machine.runs.starts_elsewhere(credential, since)
        return starts


def reached(key: str, used: Usage, dollars: float | None, tokens: int | None) -> str | None:
    if dollars is not None and round(used.known_cost_usd, 6) >= dollars:
        return f"{key}_usd (${dollars:.2f})"
    return f"{key}_tokens ({tokens})" if tokens is not None and used.tokens >= tokens else None
