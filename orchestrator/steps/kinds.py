"""The table of step kinds: what each is given, and what the scheduler and the fleet must know about it.

The steps that many projects never have, and that bring much code with them, are imported when they are first built.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from orchestrator.config.settings import AgentConfig, Config
from orchestrator.domain import steps
from orchestrator.domain.events import StepEnded
from orchestrator.domain.runs import Role
from orchestrator.domain.subjects import Subject
from orchestrator.domain.tasks import Task
from orchestrator.project.committer import Committer
from orchestrator.project.limits import Limits
from orchestrator.steps.check import Check, CheckForReview
from orchestrator.steps.clean_up import CleanUp
from orchestrator.steps.hand_over import HandOver
from orchestrator.steps.implement import Implement
from orchestrator.steps.merge import Merge
from orchestrator.steps.plan import Plan
from orchestrator.steps.probe import Probe
from orchestrator.steps.repro import RunScripts
from orchestrator.steps.review import Review, reviewer_named
from orchestrator.steps.services import Services
from orchestrator.steps.triage import TriageFeedback, triage_reviewer
from orchestrator.steps.verify import Verify
from orchestrator.steps.veto import Veto

W = TypeVar("W")


class Runnable(Protocol):
    async def run(self) -> StepEnded:
        """It must be safe to run again from the top, after a kill or a cancellation at any point."""


@dataclass(frozen=True)
class StepDefinition(Generic[W]):
    work: type[W]
    """Its class in `domain/steps.py`, which also says whether it is paid."""
    build: Callable[[Services, W], Runnable]
    agent: Callable[[Config, Subject, W], AgentConfig | None] = lambda config, subject, work: None
    """The one that it will run, if any."""
    role: Role | None = None
    """That agent's, unless it is the task's own writer."""
    max_at_once: Callable[[Limits, Subject], int | None] = lambda limits, subject: None
    """A limit for steps of this kind, in place of the usual ones."""
    runs_while_paused: bool = False
    """Whether it starts though the daemon is paused or the disk is low."""
    starts_from_base: bool = False
    moves_base: bool = False
    uses_implementer_checkout: bool = False


def _writer(config: Config, subject: Subject, work: steps.ImplementStep) -> AgentConfig | None:
    return config.writer(subject.role) if isinstance(subject, Task) else None


def _check(s: Services, work: steps.GatesStep) -> Runnable:
    if isinstance(s.subject, Task):
        return Check(s.context, s.task, work, s.config, s.checker, s.gates, s.project.recorder)
    return CheckForReview(s.context, s.gates)


def _write_tests(s: Services, work: steps.TesterStep) -> Runnable:
    from orchestrator.steps.tester import WriteTests

    return WriteTests(s.context, s.task, s.config, s.destination, s.gate_services, s.packets, s.agents)


def _gather_evidence(s: Services, work: steps.EvidenceStep) -> Runnable:
    from orchestrator.steps.evidence import GatherEvidence

    return GatherEvidence(s.context, s.subject, s.config, s.gate_services)


def _publish(s: Services, work: steps.PublishStep) -> Runnable:
    from orchestrator.steps.publish import Publish

    return Publish(s.context, s.task, s.forge, s.project.repository, s.project.host.check_lease)


def _max_clean_ups(limits: Limits, subject: Subject) -> int | None:
    """Deleting checkouts takes longer than merging, so after merges they would pile up and fill the pool."""
    return max(limits.config.limits.parallel // 2, 1) if subject.status == "done" else None


_KINDS: tuple[StepDefinition[Any], ...] = (
    StepDefinition[steps.PlanStep](
        steps.PlanStep,
        lambda s, work: Plan(
            s.context, s.task, s.config, s.other_steps, s.destination, s.forge, s.checkouts, s.packets, s.agents
        ),
        agent=lambda config, subject, work: config.planner,
        role="planner",
        starts_from_base=True,
    ),
    StepDefinition[steps.ImplementStep](
        steps.ImplementStep,
        lambda s, work: Implement(
            s.context,
            s.task,
            work,
            s.config,
            s.other_steps,
            s.implementer,
            s.starter,
            s.setup,
            s.packets,
            s.agents,
            s.snapshots,
            s.messages,
        ),
        agent=_writer,
        starts_from_base=True,
        uses_implementer_checkout=True,
    ),
    StepDefinition[steps.TesterStep](
        steps.TesterStep,
        _write_tests,
        agent=lambda config, subject, work: config.tester,
        role="tester",
        starts_from_base=True,
    ),
    StepDefinition[steps.GatesStep](
        steps.GatesStep,
        _check,
    ),
    StepDefinition[steps.EvidenceStep](steps.EvidenceStep, _gather_evidence),
    StepDefinition[steps.ReproStep](steps.ReproStep, lambda s, work: RunScripts(s.context, s.subject, s.gate_services)),
    StepDefinition[steps.ProbeStep](steps.ProbeStep, lambda s, work: Probe(s.context, s.task, s.gates)),
    StepDefinition[steps.ReviewStep](
        steps.ReviewStep,
        lambda s, work: Review(
            s.context, s.subject, work.assignment, s.config, s.forge_of_pull_request, s.checkouts, s.packets, s.agents
        ),
        agent=lambda config, subject, work: reviewer_named(config, work.assignment.reviewer),
        role="reviewer",
    ),
    StepDefinition[steps.VerifyStep](
        steps.VerifyStep,
        lambda s, work: Verify(s.context, s.subject, work.finding, s.config.verifier, s.checkouts, s.packets, s.agents),
        agent=lambda config, subject, work: config.verifier,
        role="verifier",
    ),
    StepDefinition[steps.PublishStep](steps.PublishStep, _publish),
    StepDefinition[steps.TriageStep](
        steps.TriageStep,
        lambda s, work: TriageFeedback(s.context, s.task, work, s.config, s.checkouts, s.packets, s.agents),
        agent=lambda config, subject, work: triage_reviewer(config),
        role="reviewer",
    ),
    StepDefinition[steps.VetoStep](steps.VetoStep, lambda s, work: Veto(s.context, s.current_config(), s.reconciler)),
    StepDefinition[steps.MergeStep](
        steps.MergeStep,
        lambda s, work: Merge(
            s.context,
            s.task,
            work.approval,
            s.current_config,
            s.checker_for,
            s.messages_for,
            s.destination,
            s.project.private_git,
            s.project.recorder,
            s.merge_lock,
        ),
        max_at_once=lambda limits, subject: 1,
        moves_base=True,
    ),
    StepDefinition[steps.HandOverStep](
        steps.HandOverStep,
        lambda s, work: HandOver(
            s.context, s.other_steps, s.implementer, s.starter, lambda: Committer(s.project, s.task, s.current_config())
        ),
        runs_while_paused=True,
        uses_implementer_checkout=True,
    ),
    StepDefinition[steps.CleanUpStep](
        steps.CleanUpStep,
        lambda s, work: CleanUp(
            s.context,
            s.task,
            s.other_steps,
            s.implementer,
            s.reconciler,
            s.destination,
            s.current_config,
            s.add_gardening,
            s.project.dependencies,
        ),
        max_at_once=_max_clean_ups,
        runs_while_paused=True,
        uses_implementer_checkout=True,
    ),
)
_BY_WORK = {kind.work: kind for kind in _KINDS}


def kind_of(step: steps.Step) -> StepDefinition[Any]:
    return _BY_WORK[type(step.work)]
