"""From an agent and a prompt to the program that the sandbox runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.config.settings import AgentConfig
from orchestrator.domain.runs import Role
from orchestrator.domain.text import one_line
from orchestrator.harnesses.base import Json, Request
from orchestrator.harnesses.installed import Installed
from orchestrator.sandbox.backend import Access, Places
from orchestrator.sandbox.runs import Run
from orchestrator.steps.context import Context, Program, StepFailure
from orchestrator.workspace.checkouts import Checkout
from orchestrator.workspace.files import plant, remove


@dataclass(frozen=True)
class Agent:
    role: Role
    name: str
    config: AgentConfig
    checkout: Checkout
    places: Places
    schema: Json
    seat: str = ""
    """Tells it from others of its role."""

    @property
    def writes(self) -> bool:
        return self.role in ("implementer", "gardener")

    @property
    def label(self) -> str:
        return f"{self.role} {self.seat}".strip()


@dataclass(frozen=True)
class Launcher:
    context: Context
    agent: Agent
    installed: Installed

    def program(self, prompt: str, session: str | None, attempt: int, holding: Sequence[int]) -> Program:
        context, agent, installed = self.context, self.agent, self.installed
        inside = context.sandbox.inside(agent.places)
        request = Request(
            prompt=prompt,
            schema=agent.schema,
            writable=agent.writes,
            inside=inside,
            config=installed.config,
            model=installed.model,
            key=installed.key(),
            session=session,
            budget_usd=context.outlook().dollars_left(context.task),
        )
        launch = installed.harness.launch(request)
        for name, content in launch.home_files.items():
            plant(agent.places.home, name, content)
        access = Access(agent.places, agent.writes, installed.files, self._hide_repository_config())
        program = [str(path) for path in installed.program]
        if launch.probe:
            self._probe(Program([*program, *launch.probe], access))
        env = {
            "AGENT_FLOW_ROLE": agent.role,
            "AGENT_FLOW_NAME": agent.name,
            "AGENT_FLOW_TASK": str(context.task.id),
            "AGENT_FLOW_ROUND": str(context.task.round),
            "AGENT_FLOW_ATTEMPT": str(attempt),
            "AGENT_FLOW_PACKET": str(inside.packet),
            **launch.env,
        }
        return Program([*program, *launch.args], access, env, launch.stdin, installed.harness.final_events, holding)

    def _hide_repository_config(self) -> Sequence[str]:
        """A judge's checkout is ours to prune. The implementer's is its work, so folders are masked instead."""
        names, checkout = self.installed.harness.repository_config, self.agent.checkout
        if not self.agent.writes:
            for path in list(checkout.find(names)) if names else ():
                remove(path)
            return ()
        root = checkout.path.resolve()
        folders: list[Path] = [(root / name).resolve() for name in names if (root / name).is_dir()]
        return [str(folder.relative_to(root)) for folder in folders if root in folder.parents]

    def _probe(self, program: Program) -> None:
        run = Run(self.context.folder / "probe")
        if run.started:
            run.stop()
            run.wait()
            remove(run.folder)
        result = self.context.follow(run, lambda: program)
        if result.cut_short:
            self.context.check_interruption(run, result)
        if result.exit_code != 0:
            reason = one_line(run.tail("stderr", 500) or result.error, 500)
            raise StepFailure.of("environment", f"{self.installed.name}'s own sandbox does not start here. {reason}")
