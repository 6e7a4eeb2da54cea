"""`doctor --live`: one tiny paid run for each role, harness and model, by the same code as a step's runs."""

import secrets
from contextlib import AsyncExitStack
from dataclasses import dataclass

import anyio

from orchestrator import clock
from orchestrator.config.effort import effort_for
from orchestrator.config.settings import AgentConfig, Config
from orchestrator.doctor import live_task
from orchestrator.domain.errors import SetupError
from orchestrator.domain.runs import Failure, Role, Usage
from orchestrator.domain.standalone import LIVE_RUNS
from orchestrator.domain.steps import PlanStep, Step
from orchestrator.domain.subjects import Subject
from orchestrator.execution.admission import Admissions
from orchestrator.execution.agent_extras import AgentExtras
from orchestrator.execution.agent_run import AgentRun, AgentServices
from orchestrator.execution.context import StepContext
from orchestrator.execution.errors import AgentUnavailable, StepFailure
from orchestrator.execution.fresh_checkouts import FreshCheckouts
from orchestrator.execution.launch import ProgramLauncher
from orchestrator.execution.orphans import end_runs
from orchestrator.execution.programs import Programs
from orchestrator.execution.provider_errors import PauseEffect, ProviderErrors
from orchestrator.execution.sessions import Session
from orchestrator.execution.usage import UsageMeter
from orchestrator.harnesses.installed import locate, with_detected_agents
from orchestrator.project.doctor_check import DoctorCheck
from orchestrator.project.limits import Limits
from orchestrator.project.project import Project
from orchestrator.project.service import service
from orchestrator.project.task_log import FileTaskLog
from orchestrator.threads import blocking
from orchestrator.views import phrases
from orchestrator.workspace.files import locked, remove

_LONGEST_SECONDS = 120


@dataclass(frozen=True)
class LiveRun:
    role: Role
    harness: str
    model: str | None
    effort: str | None

    def __str__(self) -> str:
        settings = ", ".join(filter(None, [self.model, self.effort and f"effort {self.effort}"]))
        return f"{self.role} on {self.harness}" + (f" ({settings})" if settings else "")


@dataclass(frozen=True)
class LiveResult:
    run: LiveRun
    problem: str | None
    seconds: float = 0.0
    usage: Usage | None = None
    """None if no agent was started."""
    notices: tuple[str, ...] = ()

    @property
    def check(self) -> DoctorCheck:
        figures = f" ({self.seconds:.0f} s, {phrases.cost(self.usage)})" if self.usage else ""
        lines = [(self.problem or "it used its tools and gave a valid reply") + figures, *self.notices]
        name, detail = f"live {self.run}", "\n".join(lines)
        return DoctorCheck(name, "failed" if self.problem else "warning" if self.notices else "ok", detail)


def total_check(results: list[LiveResult]) -> DoctorCheck:
    if not (used := [result.usage for result in results if result.usage]):
        return DoctorCheck("live", "failed", "no run was made, because of what failed above.")
    return DoctorCheck(
        "live", "ok", f"{len(used)} of {len(results)} runs were made: {phrases.cost(sum(used, Usage()))}"
    )


def planned_runs(project: Project) -> dict[LiveRun, AgentConfig]:
    """Each role's agent, and its harness's fallback. Reviewers that differ only in their lens share a run."""
    config = with_detected_agents(project.config(), project.settings)
    roles: list[tuple[Role, AgentConfig | None]] = [
        ("planner", config.planner),
        ("implementer", config.implementer),
        ("tester", config.tester if config.has_tester else None),
        *(("reviewer", reviewer) for reviewer in config.reviewers),
        ("verifier", config.verifier if config.review.verify else None),
        ("gardener", config.gardener if config.gardener.enabled else None),
    ]
    runs = {}
    for role, usual in roles:
        if usual and usual.harness:
            for name in filter(None, [usual.harness, config.harness(usual.harness).fallback]):
                table, model = config.harness(name), usual.model if name == usual.harness else None
                effort = effort_for(role, usual.effort, table.effort, table.kind)
                run = LiveRun(role, name, model or table.model, effort.level if effort else None)
                runs[run] = AgentConfig(harness=name, model=model, effort=usual.effort)
    return runs


def run_live(project: Project, runs: dict[LiveRun, AgentConfig]) -> list[LiveResult]:
    """Their cost is recorded under a subject of their own, so the day's budget and the audit log have it."""
    config = with_detected_agents(project.config(), project.settings)
    limits = config.limits.but(step_timeout=min(config.limits.step_timeout, _LONGEST_SECONDS))
    base = project.repository.tip(project.base_branch(config.base))
    with locked(project.state / "live.lock"):
        subject = project.store.reviews.begin(LIVE_RUNS.but(base=base, head=base))
        _clean_up(project, subject)  # After a `doctor` that was killed.
        subject = subject.but(refusals=(), budget_from=project.store.reader.usage_of(subject.id))
        try:
            return anyio.run(_LiveRuns(project, config.but(limits=limits), subject, base).run_all, runs)
        finally:
            _clean_up(project, subject)


def _clean_up(project: Project, subject: Subject) -> None:
    files = project.files(subject.id)
    anyio.run(end_runs, UsageMeter(project.recorder, subject.id), *files.steps())
    remove(files.folder)


class _ReportedErrors(ProviderErrors):
    """A failure is the answer that was asked for. It is not tried again, and pauses nobody's tasks."""

    def pause_for(self, harness: str, failure: Failure, *, can_resume: bool) -> PauseEffect:
        return ""


@service
class _LiveRuns:
    project: Project
    config: Config
    subject: Subject
    base: str

    async def run_all(self, runs: dict[LiveRun, AgentConfig]) -> list[LiveResult]:
        results, slots = {}, anyio.Semaphore(self.config.limits.parallel)

        async def run_one(run: LiveRun) -> None:
            async with slots:
                results[run] = await self._run(run, runs[run])

        async with anyio.create_task_group() as group:
            for run in runs:
                group.start_soon(run_one, run)
        return [results[run] for run in runs]

    async def _run(self, run: LiveRun, chosen: AgentConfig) -> LiveResult:
        project, subject = self.project, self.subject
        files = project.files(subject.id).step(f"live-{secrets.token_hex(6)}")
        log = FileTaskLog(files.folder / "log.jsonl")
        # The work of a step is only for the scheduler, which never sees this one.
        context = StepContext(subject, Step(key=files.key, work=PlanStep()), files, log, project.secrets)
        usage, began = None, clock.monotonic()
        try:
            locate(self.config, chosen, project.settings).connection()
            agents = self._services(context)
            sandbox, cache = agents.programs.launcher.sandbox, project.files(subject.id).implementer
            checkouts = FreshCheckouts(context, project.private_git, sandbox, cache)
            task = await blocking(live_task.prepare, run.role, chosen, checkouts, self.base)
            agent_run = AgentRun(agents, task.agent, attempt=1)
            async with AsyncExitStack() as locks:
                await agent_run.admit(locks)
                result = await agent_run.complete(task.prompt, Session(run.harness))
            usage = result.usage if result else Usage.of()
            problem = await blocking(task.problem_with, result.reply) if result else "a budget stopped it."
        except AgentUnavailable:
            wait = self._limits().day_spent or self._limits().low_disk
            problem = f"it was not run: {wait.delay.reason if wait else 'it may not start now'}."
        except (StepFailure, SetupError, OSError) as error:
            problem = str(error)
        notices = dict.fromkeys(entry.text for entry in log.unread() if entry.kind == "notice")
        return LiveResult(run, problem and context.secrets.mask(problem), clock.monotonic() - began, usage, (*notices,))

    def _services(self, context: StepContext) -> AgentServices:
        project, config, root = self.project, self.config, self.project.settings
        programs = Programs(
            context, ProgramLauncher(config, project.sandbox(config), project.state.parent), project.recorder
        )
        return AgentServices(
            context,
            programs,
            Admissions(context, config, self._limits, project.host, project.state),
            UsageMeter(project.recorder, self.subject.id),
            _ReportedErrors(context, project.provider_pauses, project.config),
            self._limits,
            root,
            AgentExtras(programs, project.private_git, root),
        )

    def _limits(self) -> Limits:
        """Budgets hold, but pauses do not: this is how to learn whether a paused harness works again."""
        limits = self.project.limits()
        limits.pauses = {}
        return limits
