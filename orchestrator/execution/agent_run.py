"""One run of an agent: watched, and accounted for."""

from contextlib import ExitStack
from dataclasses import replace

from orchestrator.config.settings import AgentConfig
from orchestrator.domain.runs import Failure, Usage
from orchestrator.domain.text import one_line
from orchestrator.execution import usage
from orchestrator.execution.admission import Admission, admit
from orchestrator.execution.agent_launch import Agent, Launcher
from orchestrator.execution.context import Context
from orchestrator.execution.launch import Program
from orchestrator.execution.provider_errors import Trouble, refusal, reserve_pause
from orchestrator.harnesses.base import AgentResult, Reader
from orchestrator.harnesses.failures import limit_notice
from orchestrator.harnesses.installed import locate
from orchestrator.harnesses.pricing import with_cost
from orchestrator.sandbox.backends import is_sandbox_error
from orchestrator.sandbox.runs import Run, RunResult
from orchestrator.workspace.files import write_atomically

_MOST_ACTIVITIES = 5000
_NEARLY_ALL = 0.9
_VOID = "it changed the files that it was to judge, so its reply is void."


class AgentRun:
    """Creating one admits it, or raises, unless it has been started before."""

    def __init__(self, context: Context, agent: Agent, attempt: int, locks: ExitStack) -> None:
        self.context, self.agent, self.attempt = context, agent, attempt
        self.run = Run(context.folder / f"agent-{attempt}")
        self._shown = 0
        self._over_budget = False
        key = f"{context.label}/{attempt}"
        facts = {"key": key, "label": agent.label, "role": agent.role, "name": agent.name, "round": context.task.round}
        if not self.run.started:
            admission, self._slot = admit(context, agent, key, locks)
            admission.but(**facts).keep(self.run)
        self.admission = Admission.of(self.run).but(**facts)
        self.harness = self.admission.harness

    def play(self, prompt: str, session: str | None, earlier: Usage) -> AgentResult | None:
        """None if it came to nothing through no fault of the agent's, and should be played again."""
        context, reader = self.context, self.admission.kind.reader(earlier)
        result = context.follow(
            self.run,
            self.agent.label,
            lambda: self._program(prompt, session),
            lambda line, live: self._read(reader, line, live),
        )
        outcome = conclude(reader, result, self.run.tail("stderr", 16384), context.confinement.overrun(result))
        outcome = usage.with_price(self._vetted(outcome), self.admission)
        trouble = context.once(f"accounted-{self.attempt}", lambda: self._account(reader, result, outcome))

        if result.cut_short and not self._over_budget:
            context.check_interruption(self.run, result)
        kind = outcome.reply.kind if isinstance(outcome.reply, Failure) else None
        # A CLI that stops for a budget which we do not see as spent would otherwise be run for ever.
        if kind == "budget" and self.run.ours and not (self._is_over_budget() or self._used_its_share(outcome.usage)):
            return outcome
        return None if result.cut_short or kind == "budget" or trouble in ("began", "continued") else outcome

    def _program(self, prompt: str, session: str | None) -> Program:
        config = self.context.config.but(harnesses={self.harness: self.admission.table})
        chosen = AgentConfig(harness=self.harness, model=self.admission.model)
        launcher = Launcher(self.context, self.agent, locate(config, chosen, self.context.project.root))
        program = launcher.program(prompt, session, self.attempt, self._slot)
        if not (self.agent.writes or self.context.sandbox.confines):
            write_atomically(self.run.folder / "tree", repr(self.agent.checkout.snapshot()))
        return program

    def _vetted(self, outcome: AgentResult) -> AgentResult:
        if not isinstance(outcome.reply, str):
            return outcome
        given = self.run.folder / "tree"
        if given.exists() and given.read_text() != repr(self.agent.checkout.snapshot()):
            return replace(outcome, reply=Failure(kind="crash", message=_VOID))
        # The runner cannot see a secret that a CLI streams in pieces.
        return replace(outcome, reply=self.context.confinement.secrets_now().mask(outcome.reply))

    def _read(self, reader: Reader, line: bytes, live: bool) -> None:
        context, before = self.context, reader.so_far
        for activity in reader.feed(line):
            self._shown += 1
            if live and self._shown <= _MOST_ACTIVITIES:
                checkout = f"{context.sandbox.inside(self.agent.places).checkout}/"
                context.tell(self.agent.label, activity.kind, activity.text.replace(checkout, ""))
                if activity.kind == "tool":
                    context.project.provider_pauses.answered(self.harness, self.admission.at)
        if live and reader.so_far is not before and not self._over_budget:
            so_far = with_cost(reader.so_far, self.admission.table.prices)
            usage.count(context.project, context.task.id, self.admission, so_far)
            if self._is_over_budget():
                self._over_budget = True
                self.run.stop()

    def _used_its_share(self, usage: Usage) -> bool:
        """If there is money left all the same, midnight has passed or a cap was raised."""
        return bool(self.admission.dollars and usage.known_cost_usd >= self.admission.dollars * _NEARLY_ALL)

    def _is_over_budget(self) -> bool:
        limits = self.context.limits()
        return bool(limits.day_spent or limits.overspent(self.context.task))

    def _account(self, reader: Reader, result: RunResult, outcome: AgentResult) -> Trouble:
        context, project = self.context, self.context.project
        if not self.run.reached_program:
            return ""
        failure = outcome.reply if isinstance(outcome.reply, Failure) else None
        after = usage.record(project, context.task.id, self.admission, outcome, result.seconds)
        context.task = context.task.but(usage=after.usage)
        earlier = [marker.read_text() for marker in context.folder.glob("accounted-*.done")]
        trouble = refusal(context, self.harness, failure, earlier) if failure else ""
        if failure and trouble in ("began", "continued"):
            context.was_refused = True
            context.tell(self.agent.label, "notice", f"{self.harness} is paused: {failure.message}")
        elif pause := reserve_pause(context, self.harness, reader.quotas):
            context.tell(self.agent.label, "notice", f"{self.harness} is paused: {pause.reason}")
            project.provider_pauses.refused(pause)
        elif not (result.cut_short or (failure and failure.kind == "transient")):
            project.provider_pauses.answered(self.harness, self.admission.at)
        return trouble


def conclude(reader: Reader, result: RunResult, stderr: str, overrun: str | None) -> AgentResult:
    """What the stream says, unless the way that the process ended says more."""
    outcome = reader.finish(0 if result.ending == "lingered" else result.exit_code or 0, stderr)
    failure: Failure | None = None
    if result.ending == "unstarted" or (result.exit_code and is_sandbox_error(stderr)):
        failure = Failure(kind="environment", message=result.error or one_line(stderr, 500))
    elif result.cut_short:
        failure = Failure(kind="crash", message="it was stopped.")
    elif overrun:
        failure = Failure(kind="timeout" if result.ending in ("timeout", "stalled") else "crash", message=overrun)
    elif isinstance(outcome.reply, str):
        failure = limit_notice(outcome.reply)
    return AgentResult(failure or outcome.reply, outcome.usage, outcome.session)
