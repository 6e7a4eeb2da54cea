"""Where steps run. The scheduler says what may start, and a placer says whether there is anywhere to start it."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass

from orchestrator.config.settings import AgentConfig, Config
from orchestrator.destinations.table import Destinations
from orchestrator.domain.subjects import SubjectId
from orchestrator.execution.context import StepContext
from orchestrator.project.limits import Limits, Wait
from orchestrator.project.project import Project
from orchestrator.steps.services import Services
from orchestrator.supervisor.job import Job, StepKey
from orchestrator.supervisor.postponed import Postponement
from orchestrator.supervisor.run_step import run_step
from orchestrator.workspace.files import locked


@dataclass(frozen=True)
class Candidate:
    """A job that the scheduler might start now."""

    job: Job
    limits: Limits
    postponed_for: AgentConfig | None = None
    """The agent that it last had to wait for."""


class Placer(ABC):
    """The defaults are those of one machine, which can run any step. A fleet's placers are in `fleet`."""

    def __init__(self, project: Project, destinations: Destinations) -> None:
        self.project, self.destinations = project, destinations
        self._with_agents: tuple[Config, Config] | None = None

    @abstractmethod
    def claim(self, subject_id: SubjectId) -> bool:
        """Become the one that starts this subject's steps. False if somebody else is."""

    @abstractmethod
    def release(self, subject_ids: Collection[SubjectId]) -> None: ...

    @property
    @abstractmethod
    def claimed(self) -> Collection[SubjectId]: ...

    @abstractmethod
    def has_begun(self, job: Job) -> bool:
        """Whether an earlier attempt may have left an agent to rejoin."""

    def renew(self, running: Collection[StepKey]) -> set[StepKey]:
        """At the start of each tick. Returns those that have been taken over, and must stop here."""
        return set()

    def is_in_charge(self) -> bool:
        """False once others have taken over the starting of steps."""
        return True

    def limits(self, *, unattended: bool) -> Limits:
        return self.project.limits(unattended=unattended)

    def with_agents(self, config: Config) -> Config:
        """With a harness for every role. Detecting them is slow, so it is done once for each config."""
        if self._with_agents is None or self._with_agents[0] is not config:
            self._with_agents = (config, self.project.with_agents(config))
        return self._with_agents[1]

    def forget_agents(self) -> None:
        self._with_agents = None

    def wait_for(self, candidate: Candidate) -> Wait | None:
        """A reason, which the operator is shown, why it has nowhere to run."""
        return None

    def has_room(self, candidate: Candidate) -> bool:
        """False if it only has to wait its turn."""
        return True

    def place(self, candidate: Candidate) -> None:
        """It is to start. Raises Stale if it no longer may."""
        return


class LocalPlacer(Placer):
    """Runs steps in this process. A lock for each subject keeps other processes from running its steps too."""

    def __init__(self, project: Project, destinations: Destinations | None = None) -> None:
        super().__init__(project, destinations or Destinations.on_this_machine(project))
        self._locks: dict[SubjectId, ExitStack] = {}

    def claim(self, subject_id: SubjectId) -> bool:
        if subject_id not in self._locks:
            stack = ExitStack()
            try:
                stack.enter_context(locked(self.project.driver_lock(subject_id), wait=False))
            except BlockingIOError:
                return False
            self._locks[subject_id] = stack
        return True

    def release(self, subject_ids: Collection[SubjectId]) -> None:
        for subject_id in self._locks.keys() & subject_ids:
            self._locks.pop(subject_id).close()

    @property
    def claimed(self) -> Collection[SubjectId]:
        return self._locks.keys()

    def has_begun(self, job: Job) -> bool:
        return self.project.files(job.subject.id).step(job.step.key).has_begun

    async def run(self, context: StepContext) -> Postponement | None:
        return await run_step(Services(self.project, self.destinations, context))
