"""Lets one agent run start, if the budgets, the pauses and its harness's slots allow."""

import hashlib
import os
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path

from orchestrator import clock
from orchestrator.config.harness import HarnessConfig
from orchestrator.config.settings import AgentConfig, Config
from orchestrator.domain.model import Model
from orchestrator.domain.runs import Role
from orchestrator.execution.agent_launch import Agent
from orchestrator.execution.context import StepContext
from orchestrator.execution.errors import AgentUnavailable, StepFailure
from orchestrator.harnesses.base import Harness
from orchestrator.harnesses.credential_ids import credential_id
from orchestrator.harnesses.credentials import subscription
from orchestrator.harnesses.kinds import harness_of
from orchestrator.project.host import Host
from orchestrator.project.limits import Limits, Wait
from orchestrator.project.service import service
from orchestrator.sandbox.runs import Run
from orchestrator.threads import blocking
from orchestrator.workspace.files import write_atomically

_RECORD = "admission.json"
Locks = list[list[Path]]
"""One lock of each list is to be held."""


class Admission(Model):
    """Which agent was let run, and when. It is saved with the run, so that a later config cannot misread that."""

    harness: str
    table: HarnessConfig
    model: str | None
    at: float
    key: str = ""
    """The run's name in the usage table and the audit log."""
    label: str = "implementer"
    role: Role = "implementer"
    name: str = "implementer"
    round: int = 0
    dollars: float | None = None
    """What the budgets had left."""

    @classmethod
    def of(cls, run: Run) -> "Admission":
        return cls.model_validate_json((run.folder / _RECORD).read_bytes())

    def save(self, run: Run) -> None:
        write_atomically(run.folder / _RECORD, self.model_dump_json())

    @property
    def kind(self) -> Harness:
        return harness_of(self.table)


@service
class Admissions:
    context: StepContext
    config: Config
    limits: Callable[[], Limits]
    host: Host
    state: Path

    async def admit(self, agent: Agent, key: str, stack: AsyncExitStack) -> tuple[Admission, list[int]]:
        """Also returns the locks that the runner must hold: a slot of its harness, and its login. `stack` has them."""
        waited_for: Locks = []
        while True:
            held = [await stack.enter_async_context(self.context.holding(*any_of)) for any_of in waited_for]
            await self.context.detach_if_asked()
            answer = await blocking(self._try, agent, key, waited_for)
            if isinstance(answer, Admission):
                return answer, held
            await stack.aclose()
            waited_for = answer

    def _try(self, agent: Agent, key: str, held: Locks) -> Admission | Locks:
        """Returns the locks that it needs, if they are not those held. The choice may change during a wait for them."""
        subject, store = self.context.subject, self.host.store
        # Under these locks, or two runs could each take the last of an allowance.
        with self.host.lock("admission.lock", seconds=15), self.host.machine.admitting():
            limits = self.limits()
            chosen = self._choose(agent, limits)
            name = chosen.harness or ""
            table = (self.config if name == agent.config.harness else limits.config).harness(name)
            if (needed := self._locks_for(name, table, chosen.model, limits.config)) != held:
                return needed
            store.usage.begin(subject.id, key, name)
            self.host.machine.runs.begin(subject.id, key, credential_id(limits.config, name))
            if name in limits.pauses:  # This run is its one trial, and the others wait for the result.
                limits.provider_pauses.retry_at(name, clock.now() + limits.config.limits.provider_retry)
        if name != agent.config.harness:
            self.context.log(agent.label, "notice", f"{agent.config.harness} is paused, so {name} stands in")
        dollars = self.limits().dollars_left(subject)
        return Admission(harness=name, table=table, model=chosen.model, at=clock.now(), dollars=dollars)

    def _locks_for(self, name: str, table: HarnessConfig, model: str | None, current: Config) -> Locks:
        needed = []
        if most := current.harness(name).parallel:  # For every repository whose harness of this name has the same key.
            stem = self.host.machine.folder / "slots" / _short_hash(f"{name} {credential_id(current, name)}")
            needed.append([stem.with_suffix(f".{number}") for number in range(most)])
        if (plan := subscription(table, model)) and plan.login.takes_turns:
            needed.append([self.state.parent / "logins" / _short_hash(plan.login.file)])  # For every repository.
        return needed

    def _choose(self, agent: Agent, limits: Limits) -> AgentConfig:
        if overspent := limits.overspent(self.context.subject):
            raise StepFailure.of("budget", overspent)
        choice = limits.choose(agent.config)
        if isinstance(choice, Wait) or self.context.only_harness not in (None, choice.harness):
            raise AgentUnavailable(agent.config)
        return choice


def _short_hash(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:12]
