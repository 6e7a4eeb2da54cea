"""Lets one agent run start, if the budgets, pauses and its harness's slots allow."""

import hashlib
import os
from contextlib import ExitStack
from pathlib import Path

from orchestrator import clock
from orchestrator.config.harness import HarnessConfig
from orchestrator.config.settings import AgentConfig
from orchestrator.domain.model import Model
from orchestrator.domain.runs import Role
from orchestrator.execution.agent_launch import Agent
from orchestrator.execution.context import Context, Postponed, StepFailure
from orchestrator.harnesses.base import Harness
from orchestrator.harnesses.credentials import subscription
from orchestrator.harnesses.kinds import HARNESSES
from orchestrator.project.limits import Wait
from orchestrator.sandbox.runs import Run
from orchestrator.workspace.files import write_atomically

_RECORD = "admission.json"


class Admission(Model):
    """Who was let run, and when. It is kept with the run, so that a later config cannot misread that."""

    harness: str
    table: HarnessConfig
    model: str | None
    at: float
    key: str = ""
    """The run's, in the meter and the audit log."""
    label: str = "implementer"
    role: Role = "implementer"
    name: str = "implementer"
    round: int = 0
    dollars: float | None = None
    """What the budgets had left."""

    @classmethod
    def of(cls, run: Run) -> "Admission":
        return cls.model_validate_json((run.folder / _RECORD).read_bytes())

    def keep(self, run: Run) -> None:
        write_atomically(run.folder / _RECORD, self.model_dump_json())

    @property
    def kind(self) -> Harness:
        return HARNESSES[self.table.kind or "command"]


def admit(context: Context, agent: Agent, key: str, locks: ExitStack) -> tuple[Admission, list[int]]:
    """Also returns the locks of its harness's slot and its login, if it needs them. `locks` holds them."""
    project = context.project
    while True:
        wanted = _choice(context, agent)
        name, config = wanted.harness or "", project.config()
        stem = project.state / "slots" / hashlib.sha256(name.encode()).hexdigest()[:12]
        slots = [stem.with_suffix(f".{number}") for number in range(config.harness(name).parallel or 0)]
        held = [locks.enter_context(context.holding(*slots))] if slots else []
        table = (context.config if name == agent.config.harness else config).harness(name)
        if (plan := subscription(table, wanted.model)) and plan.login.takes_turns:
            held.append(locks.enter_context(context.holding(_turn_lock(context, plan.login.file))))
        context.check_stop()
        # Under a lock, or two runs could each take the last of an allowance.
        with project.host.lock("admission.lock", seconds=15):
            if _choice(context, agent) == wanted:
                project.store.usage.begin(context.task.id, key, name)
                # If it is paused, this run is the one trial. The others wait to hear how it went.
                project.store.pauses.retry_at(name, clock.now() + config.limits.provider_retry)
                break
        locks.close()
    if name != agent.config.harness:
        context.tell(agent.label, "notice", f"{agent.config.harness} is paused, so {name} stands in")
    dollars = context.limits().dollars_left(context.task)
    return Admission(harness=name, table=table, model=wanted.model, at=clock.now(), dollars=dollars), held


def _turn_lock(context: Context, login: str) -> Path:
    """Shared by every repository, as the login is."""
    return context.project.state.parent / "logins" / hashlib.sha256(os.fsencode(login)).hexdigest()[:12]


def _choice(context: Context, agent: Agent) -> AgentConfig:
    limits = context.limits()
    if overspent := limits.overspent(context.task):
        raise StepFailure.of("budget", overspent)
    choice = limits.choose(agent.config)
    if isinstance(choice, Wait) or context.only_harness not in (None, choice.harness):
        raise Postponed(agent.config)
    return choice
