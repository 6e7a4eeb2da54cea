"""One run of an agent: admitted, started or rejoined, followed, and accounted for."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from orchestrator import clock
from orchestrator.config.settings import AgentConfig
from orchestrator.domain.runs import Failure, Usage
from orchestrator.domain.text import one_line
from orchestrator.execution.admission import Admission, Admissions
from orchestrator.execution.agent_extras import AgentExtras
from orchestrator.execution.agent_launch import Agent, AgentLaunch, Extras
from orchestrator.execution.context import StepContext
from orchestrator.execution.errors import StepFailure
from orchestrator.execution.launch import Program
from orchestrator.execution.programs import Programs
from orchestrator.execution.provider_errors import PauseEffect, ProviderErrors
from orchestrator.execution.sessions import PROVIDERS_FAULTS, Session
from orchestrator.execution.usage import UsageMeter, with_price
from orchestrator.harnesses.base import AgentResult, Reader
from orchestrator.harnesses.failures import limit_notice
from orchestrator.harnesses.installed import Root, locate
from orchestrator.harnesses.pricing import with_cost
from orchestrator.project.limits import Limits
from orchestrator.project.service import service
from orchestrator.review.reading import ToolUse
from orchestrator.sandbox.backends import is_sandbox_error
from orchestrator.sandbox.runs import Run, RunResult
from orchestrator.threads import blocking
from orchestrator.workspace.files import remove, write_atomically

STDERR_BYTES = 16384
_MAX_ACTIVITIES = 5000
_NEARLY_ALL = 0.9
_VOID = "it changed the files that it was to judge, so its reply is void."


@service
class AgentServices:
    """The services that running an agent takes."""

    context: StepContext
    programs: Programs
    admissions: Admissions
    meter: UsageMeter
    provider_errors: ProviderErrors
    limits: Callable[[], Limits]
    root: Root
    """Where an agent's command is looked for, if it is a relative path."""
    extras: AgentExtras

    def packet_path(self, agent: Agent) -> Path:
        """As the agent sees it."""
        return self.programs.launcher.sandbox.inside(agent.folders).packet

    def checkout_path(self, agent: Agent) -> Path:
        """As the agent sees it."""
        return self.programs.launcher.sandbox.inside(agent.folders).checkout


class AgentRun:
    """Call `admit`, and then `complete`."""

    admission: Admission
    session: Session
    """The one that it continues, and once it has ended, the one for the next run."""
    _reader: Reader
    _result: AgentResult

    def __init__(self, agents: AgentServices, agent: Agent, attempt: int) -> None:
        self._agents, self._agent, self._attempt = agents, agent, attempt
        self._context, self._launcher = agents.context, agents.programs.launcher
        self._run = self._context.files.agent_run(attempt)
        self._tree_record = self._run.folder / "tree"
        self._locks: Sequence[int] = ()
        self._activities = 0
        self._stopped_for_budget = False
        self._pause_effect = ""

    async def admit(self, locks: AsyncExitStack) -> None:
        """A run that was started before is not asked again."""
        context, agent, key = self._context, self._agent, f"{self._context.label}/{self._attempt}"
        if self._run.started:
            admission = Admission.of(self._run)
        else:
            admission, self._locks = await self._agents.admissions.admit(agent, key, locks)
        self.admission = admission.but(
            key=key, label=agent.label, role=agent.role, name=agent.name, round=context.subject.round
        )

    async def complete(self, prompt: str, session: Session) -> AgentResult | None:
        """None if it gave no reply through no fault of the agent's, and another run should be made."""
        programs, run, self.session = self._agents.programs, self._run, session
        if not run.started:
            async with self._context.on_stop(partial(blocking, self._agents.meter.forget, self.admission)):
                await self._start(prompt, session.id)
        self._reader = self.admission.kind.reader(session.used)
        ending = await programs.follow(run, self._agent.label, self)
        if self._pause_effect == "resumed":
            await self._wait_for_provider()
            return None
        cut_short = ending.cut_short and not self._reader.refusal
        if cut_short and not self._stopped_for_budget:
            await programs.check_interruption(run, ending)
        kind = self._result.reply.kind if isinstance(self._result.reply, Failure) else None
        # A CLI that stops for a budget which we do not see as spent would otherwise be run for ever.
        if kind == "budget" and run.ours and not (await blocking(self._is_over_budget) or self._used_its_share()):
            return self._result
        is_void = cut_short or kind == "budget" or self._pause_effect in ("began", "continued")
        return None if is_void else self._result

    async def _wait_for_provider(self) -> None:
        """The time is saved, so that a step which is run again from the top does not wait again."""
        errors, files = self._agents.provider_errors, self._context.files
        until = await blocking(files.once, f"wait-{self._attempt}", lambda: str(errors.time_to_resume()))
        with self._context.detachable():
            await clock.sleep(float(until) - clock.now())

    @property
    def has_worked(self) -> bool:
        return self._reader.has_worked

    @property
    def reports_tools(self) -> bool:
        return self._reader.reports_tools

    def tool_uses(self) -> Iterator[ToolUse]:
        """Read from the finished run's file, so that nothing is held in memory and a restart loses nothing."""
        return self.admission.kind.reader(Usage()).tool_uses(Run(self._run.folder).new_lines(to_the_end=True))

    async def _start(self, prompt: str, session: str | None) -> None:
        extras = await self._agents.extras.gather(self._agent, self.admission.table)
        probe, program = await blocking(self._prepare, prompt, session, extras)
        if probe:
            await self._try_own_sandbox(probe)
        await blocking(self._launch, program)

    def _prepare(self, prompt: str, session: str | None, extras: Extras) -> tuple[Program | None, Program]:
        admission, subject, config = self.admission, self._context.subject, self._launcher.config
        admission.save(self._run)
        chosen = AgentConfig(harness=admission.harness, model=admission.model)
        installed = locate(config.but(harnesses={admission.harness: admission.table}), chosen, self._agents.root)
        launch = AgentLaunch(subject, self._launcher.sandbox, config.workspace.services, self._agent, installed, extras)
        return launch.programs(prompt, session, self._attempt, self._agents.limits().dollars_left(subject), self._locks)

    async def _try_own_sandbox(self, program: Program) -> None:
        programs, run = self._agents.programs, self._context.files.run("probe")
        if run.started:
            run.stop()
            await run.finished()
            await blocking(remove, run.folder)
        await blocking(self._launcher.start, run, program)
        ending = await programs.follow(run, self._agent.label)
        if ending.cut_short:
            await programs.check_interruption(run, ending)
        if ending.exit_code != 0:
            reason = one_line(run.tail("stderr", 500) or ending.error, 500)
            raise StepFailure.of("environment", f"{self.admission.harness}'s own sandbox does not start here. {reason}")

    def _launch(self, program: Program) -> None:
        """With no sandbox to make a checkout read-only, its files are compared before and after."""
        if not (self._agent.writes or self._launcher.sandbox.confines):
            write_atomically(self._tree_record, repr(self._agent.checkout.snapshot()))
        self._launcher.start(self._run, program)

    def on_line(self, line: bytes, *, is_live: bool) -> None:
        agents, reader, before = self._agents, self._reader, self._reader.so_far
        for activity in reader.feed(line):
            self._activities += 1
            if is_live and self._activities <= _MAX_ACTIVITIES:
                text = activity.text.replace(f"{agents.checkout_path(self._agent)}/", "")
                self._context.log(self._agent.label, activity.kind, text)
                if activity.kind == "tool":
                    agents.provider_errors.pauses.answered(self.admission.harness, self.admission.at)
        if is_live and reader.refusal:
            self._run.stop()
        if is_live and reader.so_far is not before and not self._stopped_for_budget:
            agents.meter.count(self.admission, with_cost(reader.so_far, self.admission.table.prices))
            if self._is_over_budget():
                self._stopped_for_budget = True
                self._run.stop()

    def on_end(self, result: RunResult) -> None:
        said = conclude(self._reader, result, self._run.tail("stderr", STDERR_BYTES), self._launcher.overrun(result))
        checked = self._checked(said)
        self.session = self.session.after(checked, has_worked=self.has_worked)
        self._result = with_price(checked, self.admission)
        self._pause_effect = self._context.files.account_once(self._attempt, lambda: self._account(result))

    def _checked(self, result: AgentResult) -> AgentResult:
        if not isinstance(result.reply, str):
            return result
        if self._tree_record.exists() and self._tree_record.read_text() != repr(self._agent.checkout.snapshot()):
            return replace(result, reply=Failure(kind="crash", message=_VOID))
        # The runner masks secrets too, but cannot see one that a CLI streams in pieces.
        return replace(result, reply=self._launcher.secrets_now().mask(result.reply))

    def _account(self, ending: RunResult) -> PauseEffect:
        if not self._run.reached_program:
            return ""
        context, errors, harness = self._context, self._agents.provider_errors, self.admission.harness
        failure = self._result.reply if isinstance(self._result.reply, Failure) else None
        context.usage = self._agents.meter.record(self.admission, self._result, ending.seconds)
        effect = errors.pause_for(harness, failure, can_resume=bool(self.session.id)) if failure else ""
        if failure and effect in ("began", "continued"):
            context.was_refused = True
            context.log(self._agent.label, "notice", f"{harness} is paused: {failure.message}")
        elif failure and effect == "resumed":
            context.log(self._agent.label, "notice", f"its conversation will be resumed: {failure.message}")
        elif pause := errors.pause_for_reserve(harness, self._reader.quotas):
            context.log(self._agent.label, "notice", f"{harness} is paused: {pause.reason}")
        elif not (ending.cut_short or (failure and failure.kind in PROVIDERS_FAULTS)):
            errors.pauses.answered(harness, self.admission.at)
        return effect

    def _used_its_share(self) -> bool:
        """Whether it spent what was left when it began. If there is more now, the day or a cap has changed."""
        share = self.admission.dollars
        return bool(share and self._result.usage.known_cost_usd >= share * _NEARLY_ALL)

    def _is_over_budget(self) -> bool:
        limits = self._agents.limits()
        return bool(limits.day_spent or limits.overspent(self._context.subject))


def conclude(reader: Reader, result: RunResult, stderr: str, overrun: str | None) -> AgentResult:
    """What the stream says, unless the way that the process ended says more."""
    outcome = reader.finish(0 if result.ending == "lingered" else result.exit_code or 0, stderr)
    failure: Failure | None = None
    if result.ending == "unstarted" or (result.exit_code and is_sandbox_error(stderr)):
        failure = Failure(kind="environment", message=result.error or one_line(stderr, 500))
    elif result.cut_short:
        failure = reader.refusal or Failure(kind="crash", message="it was stopped.")
    elif overrun:
        failure = Failure(kind="timeout" if result.ending in ("timeout", "stalled") else "crash", message=overrun)
    elif isinstance(outcome.reply, str):
        failure = limit_notice(outcome.reply)
    return AgentResult(failure or outcome.reply, outcome.usage, outcome.session)
