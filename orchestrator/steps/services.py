"""Makes the services for one attempt at a step. Only this and the table of kinds are given the project."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.actions.queue import add_gardening
from orchestrator.actions.reconcile import reconciler
from orchestrator.config.settings import Config
from orchestrator.destinations.base import Destination
from orchestrator.destinations.table import Destinations
from orchestrator.domain.changes import Change
from orchestrator.domain.events import BaseRenamed
from orchestrator.domain.steps import Step
from orchestrator.domain.subjects import Subject
from orchestrator.domain.tasks import Task
from orchestrator.execution.admission import Admissions
from orchestrator.execution.agent_extras import AgentExtras
from orchestrator.execution.agent_run import AgentServices
from orchestrator.execution.context import StepContext
from orchestrator.execution.fresh_checkouts import FreshCheckouts
from orchestrator.execution.gate_checkout import GateServices
from orchestrator.execution.implementer_checkout import ImplementerCheckout
from orchestrator.execution.launch import ProgramLauncher
from orchestrator.execution.orphans import OtherSteps
from orchestrator.execution.programs import Programs
from orchestrator.execution.provider_errors import ProviderErrors
from orchestrator.execution.provisioning import Provisioner, download_cache
from orchestrator.execution.reconcile import Reconciler
from orchestrator.execution.shared_builds import SharedBuilds, build_cache, has_trusted_base
from orchestrator.execution.usage import UsageMeter
from orchestrator.project import paths
from orchestrator.project.committer import Committer
from orchestrator.project.limits import Limits
from orchestrator.project.project import Project
from orchestrator.project.renamed_base import new_base_branch
from orchestrator.steps.check import ChangeChecker
from orchestrator.steps.deliverables import Deliverables
from orchestrator.steps.gates import GateRunner
from orchestrator.steps.message_rules import MessageRules
from orchestrator.steps.packet import Packets
from orchestrator.steps.round_start import RoundStarter
from orchestrator.steps.snapshot import Snapshots
from orchestrator.steps.workspace_setup import WorkspaceSetup

if TYPE_CHECKING:
    from orchestrator.forge_sync.task_forge import TaskForge


def step_context(project: Project, subject: Subject, step: Step, *, unattended: bool) -> StepContext:
    files, task_log = project.files(subject.id).step(step.key), project.host.task_log(subject.id)
    return StepContext(subject, step, files, task_log, project.secrets, unattended)


def implementer_checkout(project: Project, task: Task) -> ImplementerCheckout:
    return ImplementerCheckout(task, project.files(task.id).implementer, reconciler(project, task).side_work)


class Services:
    """Each is made when a step asks for it, on a thread. So a step that needs no config runs with a broken one."""

    def __init__(self, project: Project, destinations: Destinations, context: StepContext) -> None:
        self.project, self.context, self.subject, self._destinations = project, context, context.subject, destinations

    @property
    def task(self) -> Task:
        assert isinstance(self.subject, Task), f"a standalone review has no {self.context.step.work.kind} step"
        return self.subject

    def follow_renamed_base(self) -> None:
        """Call it before any service is made."""
        task = self.subject
        if isinstance(task, Task) and not task.is_closed:
            branch = new_base_branch(self.project, task, lambda: self._destinations.of(task).base_tip())
            if branch:
                self.subject = self.context.subject = self.project.advance(task.id, BaseRenamed(branch=branch))
                self.context.log("git", "notice", f"{task.base_branch} is gone, so the base is now {branch}")

    @cached_property
    def config(self) -> Config:
        """The one that was frozen when the round began."""

        def current() -> Config:
            config = self.current_config()
            return self.project.with_agents(config) if self.context.step.is_paid else config

        return self.project.host.localize(self.project.store.frozen_config(self.subject, current), self.current_config)

    def current_config(self) -> Config:
        return self.project.config_for(self.subject.base_branch)

    def limits(self) -> Limits:
        return self.project.limits(unattended=self.context.unattended)

    @cached_property
    def destination(self) -> Destination:
        return self._destinations.of(self.task)

    @property
    def forge(self) -> TaskForge:
        from orchestrator.forge_sync.task_forge import TaskForge  # Only a forge's tasks need it.

        return TaskForge(self.project, self.task)

    @property
    def forge_of_pull_request(self) -> TaskForge | None:
        return self.forge if isinstance(self.subject, Task) and self.subject.pull else None

    @cached_property
    def programs(self) -> Programs:
        launcher = ProgramLauncher(
            self.config, self.project.sandbox(self.config), self.project.state.parent, self.project.forge_tokens
        )
        return Programs(self.context, launcher, self.project.recorder)

    @property
    def meter(self) -> UsageMeter:
        return UsageMeter(self.project.recorder, self.subject.id)

    @property
    def agents(self) -> AgentServices:
        project, context = self.project, self.context
        admissions = Admissions(context, self.config, self.limits, project.host, project.state)
        errors = ProviderErrors(context, project.provider_pauses, project.config)
        root = project.settings_for(self.subject.base_branch)
        extras = AgentExtras(self.programs, project.private_git, root)
        return AgentServices(context, self.programs, admissions, self.meter, errors, self.limits, root, extras)

    @cached_property
    def checkouts(self) -> FreshCheckouts:
        files = self.project.files(self.subject.id).implementer
        return FreshCheckouts(self.context, self.project.private_git, self.programs.launcher.sandbox, files)

    @property
    def packets(self) -> Packets:
        project = self.project

        def role_prompt(name: str) -> str:
            return project.settings_for(self.subject.base_branch).current().roles.prompt(name)

        return Packets(self.subject, self.config, project.store, project.artifacts, project.private_git, role_prompt)

    @property
    def builds(self) -> SharedBuilds:
        cache, sandbox = build_cache(self.project.state, self.config.retention), self.programs.launcher.sandbox
        return SharedBuilds(cache, self.project.private_git, sandbox, has_trusted_base(self.subject))

    @property
    def gate_services(self) -> GateServices:
        project = self.project
        git, artifacts = project.private_git, project.artifacts
        return GateServices(
            self.context, self.config, self.programs, self.checkouts, git, artifacts, project.state, self.builds
        )

    @property
    def gates(self) -> GateRunner:
        return GateRunner(self.gate_services, self.subject if isinstance(self.subject, Task) else None)

    @property
    def checker(self) -> ChangeChecker:
        deliverables = Deliverables(self.context, self.task, self.gates, self.project.private_git)
        return ChangeChecker(self.task, self.gates, deliverables)

    def checker_for(self, change: Change, config: Config) -> ChangeChecker:
        """For another change than the task's, under another config than the frozen one."""
        return self._with(self.task.but(change=change), config).checker

    @cached_property
    def committer(self) -> Committer:
        return Committer(self.project, self.task, self.config)

    @property
    def messages(self) -> MessageRules:
        return MessageRules(self.task, self.committer, self.project.private_git, lambda: self.gate_services)

    def messages_for(self, config: Config) -> MessageRules:
        return self._with(self.task, config).messages

    def _with(self, task: Task, config: Config) -> Services:
        services = Services(self.project, self._destinations, self.context)
        services.subject, services.config = task, config
        return services

    @cached_property
    def implementer(self) -> ImplementerCheckout:
        return ImplementerCheckout(self.task, self.project.files(self.task.id).implementer, self.reconciler.side_work)

    @cached_property
    def reconciler(self) -> Reconciler:
        return reconciler(self.project, self.task)

    @property
    def other_steps(self) -> OtherSteps:
        def pending() -> list[str]:
            return [step.key for step in self.project.store.subject(self.subject.id).pending]

        return OtherSteps(self.context.key, pending, self.project.files(self.subject.id), self.meter, self.implementer)

    @property
    def starter(self) -> RoundStarter:
        return RoundStarter(
            self.task, self.destination, self.project.private_git, self.reconciler, self.project.artifacts
        )

    @property
    def setup(self) -> WorkspaceSetup:
        project = self.project
        provisioner, downloads = Provisioner(project.private_git, self.config), download_cache(project.state)
        return WorkspaceSetup(
            self.context, self.implementer, provisioner, self.programs, downloads, self.builds, project.artifacts
        )

    @property
    def snapshots(self) -> Snapshots:
        project = self.project
        git, artifacts = project.private_git, project.artifacts
        return Snapshots(self.task, self.config, self.implementer, self.starter, self.committer, git, artifacts)

    @property
    def add_gardening(self) -> Callable[[Task], Task]:
        return partial(add_gardening, self.project)

    @property
    def merge_lock(self) -> Path:
        return paths.merge_lock(self.project.state)
