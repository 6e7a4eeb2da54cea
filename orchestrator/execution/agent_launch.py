"""From an agent and a prompt to the program that the sandbox runs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.config.settings import AgentConfig
from orchestrator.domain.runs import Role
from orchestrator.domain.text import one_line
from orchestrator.execution.context import Context, StepFailure
from orchestrator.execution.launch import Program
from orchestrator.harnesses.base import AgentRequest, Json
from orchestrator.harnesses.credentials import subscription
from orchestrator.harnesses.installed import InstalledHarness
from orchestrator.sandbox.backend import Access, Places
from orchestrator.sandbox.network import Reach, gateway_to
from orchestrator.sandbox.runs import Run
from orchestrator.sandbox.services import with_services
from orchestrator.workspace.checkouts import Checkout
from orchestrator.workspace.files import remove, write_beneath

_MOST_LINKS = 40


@dataclass(frozen=True)
class Agent:
    role: Role
    name: str
    config: AgentConfig
    checkout: Checkout
    places: Places
    schema: Json
    assignment: str = ""
    """Tells it from others of its role."""

    @property
    def writes(self) -> bool:
        return self.role in ("implementer", "gardener")

    @property
    def label(self) -> str:
        return f"{self.role} {self.assignment}".strip()


@dataclass(frozen=True)
class Launcher:
    context: Context
    agent: Agent
    installed: InstalledHarness

    def program(self, prompt: str, session: str | None, attempt: int, holding: Sequence[int]) -> Program:
        context, agent, installed = self.context, self.agent, self.installed
        inside = context.sandbox.inside(agent.places)
        reach, key, url = self._way_to_the_model()
        request = AgentRequest(
            prompt=prompt,
            schema=agent.schema,
            writable=agent.writes,
            inside=inside,
            config=installed.config,
            model=installed.model,
            key=key,
            url=url,
            login=reach.login,
            session=session,
            budget_usd=context.limits().dollars_left(context.task),
        )
        launch = installed.harness.launch(request)
        for name, content in launch.home_files.items():
            write_beneath(agent.places.home, name, content)
        access = Access(agent.places, agent.writes, installed.files, self._hide_repository_config())
        program = [str(path) for path in installed.program]
        if launch.probe:
            self._probe(Program([*program, *launch.probe], access))
        env = {
            "AGENT_FLOW_ROLE": agent.role,
            "AGENT_FLOW_NAME": agent.name,
            "AGENT_FLOW_TASK": str(context.task.number),
            "AGENT_FLOW_ROUND": str(context.task.round),
            "AGENT_FLOW_ATTEMPT": str(attempt),
            "AGENT_FLOW_PACKET": str(inside.packet),
            **launch.env,
        }
        services = context.config.workspace.services if agent.role == "implementer" else ()
        argv = with_services([*program, *launch.args], services, are_needed=False)
        return Program(argv, access, env, launch.stdin, installed.harness.final_events, holding, reach, is_paid=True)

    def _way_to_the_model(self) -> tuple[Reach, tuple[str, str] | None, str | None]:
        """What it may reach; and the credential and the address that it is given."""
        installed, table, writes = self.installed, self.installed.config, self.agent.writes
        reach = Reach(packages=writes, hosts=table.hosts, table="sandbox" if writes else f"harnesses.{installed.name}")
        key, url = installed.key(), table.base_url
        if plan := subscription(table, installed.model):
            return replace(reach, endpoints=[*plan.endpoints, *filter(None, [url])], login=plan.login), None, url
        endpoint = installed.endpoint
        if key and endpoint and self.context.sandbox.confines and not installed.harness.is_login(key):
            gateway, inside = gateway_to(endpoint)
            return replace(reach, gateway=gateway, key=key[1]), (key[0], gateway.placeholder), inside
        return replace(reach, endpoints=list(filter(None, [endpoint]))), key, url

    def _hide_repository_config(self) -> Sequence[str]:
        """A judge's checkout is ours to prune. The implementer's is its work, so folders are masked instead."""
        names, checkout = self.installed.harness.repository_config, self.agent.checkout
        if not self.agent.writes:
            for path in list(checkout.find(names)) if names else ():
                remove(path)
            return ()
        root, inside = checkout.path.resolve(), self.context.sandbox.inside(self.agent.places).checkout
        folders = (_as_seen(root, inside, root / name) for name in names)
        return [str(folder.relative_to(root)) for folder in folders if folder.is_dir() and root in folder.parents]

    def _probe(self, program: Program) -> None:
        run = Run(self.context.folder / "probe")
        if run.started:
            run.stop()
            run.wait()
            remove(run.folder)
        result = self.context.follow(run, self.agent.label, lambda: program)
        if result.cut_short:
            self.context.check_interruption(run, result)
        if result.exit_code != 0:
            reason = one_line(run.tail("stderr", 500) or result.error, 500)
            raise StepFailure.of("environment", f"{self.installed.name}'s own sandbox does not start here. {reason}")


def _as_seen(root: Path, inside: Path, path: Path) -> Path:
    """Where a path leads for a program that sees `root` at `inside`."""
    for _ in range(_MOST_LINKS):
        path = Path(os.path.realpath(path))
        if not path.is_relative_to(inside) or inside == root:
            break
        path = root / path.relative_to(inside)
    return path
