"""From an agent and a prompt to the program that the sandbox runs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from orchestrator.config.effort import effort_for
from orchestrator.config.sandbox import Service
from orchestrator.config.settings import AgentConfig
from orchestrator.domain.runs import Role
from orchestrator.domain.subjects import Subject
from orchestrator.domain.tasks import Task
from orchestrator.execution.launch import Program
from orchestrator.execution.mcp_servers import AgentServers
from orchestrator.execution.prompts import render
from orchestrator.execution.skills import Skill
from orchestrator.harnesses.base import AgentRequest, Json
from orchestrator.harnesses.connection import NO_METADATA, Connection
from orchestrator.harnesses.installed import InstalledHarness
from orchestrator.project.service import service
from orchestrator.sandbox.backend import Access, Sandbox, StepFolders
from orchestrator.sandbox.network import NetworkAccess, gateway_to
from orchestrator.sandbox.services import with_services
from orchestrator.workspace.checkouts import Checkout
from orchestrator.workspace.files import remove, write_beneath

_MAX_LINKS = 40
_NEVER_LISTEN = ("claude", "codex", "gemini", "pi")
"""Any other agent may be a client and a server of its own."""


@dataclass(frozen=True)
class Agent:
    role: Role
    name: str
    config: AgentConfig
    checkout: Checkout
    folders: StepFolders
    instructions: str
    """Its role's prompt. Nothing in it depends on the task or the round."""
    schema: Json
    qualifier: str = ""
    """Tells it from others of its role in the log."""
    base: str | None = None
    """The commit whose skills it gets."""

    @property
    def writes(self) -> bool:
        return self.role in ("implementer", "tester", "gardener")

    @property
    def label(self) -> str:
        return f"{self.role} {self.qualifier}".strip()


class Extras(NamedTuple):
    """What an agent gets besides its CLI's own tools."""

    skills: Sequence[Skill] = ()
    mcp: AgentServers = AgentServers()


@service
class AgentLaunch:
    subject: Subject
    sandbox: Sandbox
    services: Sequence[Service]
    agent: Agent
    installed: InstalledHarness
    extras: Extras = Extras()

    def programs(
        self, prompt: str, session: str | None, attempt: int, budget_usd: float | None, holding: Sequence[int]
    ) -> tuple[Program | None, Program]:
        """A probe, if the CLI has a sandbox of its own that must be seen to start; and then the agent."""
        agent, installed, mcp = self.agent, self.installed, self.extras.mcp
        inside = self.sandbox.inside(agent.folders)
        to_model = installed.connection()
        allowed, key, url = self._model_access(to_model)
        allowed = mcp.added_to(allowed)
        request = AgentRequest(
            instructions=self._instructions(),
            prompt=prompt,
            schema=agent.schema,
            writable=agent.writes,
            inside=inside,
            config=installed.config,
            model=installed.model,
            key=key,
            url=url,
            login=allowed.login,
            connection=to_model,
            session=session,
            budget_usd=budget_usd,
            has_images=isinstance(self.subject, Task) and any(file.is_image for file in self.subject.attachments),
            effort=effort_for(agent.role, agent.config.effort, installed.config.effort, installed.config.kind),
            servers=[each.server for each in mcp.reachable],
            may_nest=self.sandbox.allows_nesting,
        )
        launch = installed.harness.launch(request)
        for name, content in launch.home_files.items():
            write_beneath(agent.folders.home, name, content)
        programs, listens = [*installed.files_for(launch), *mcp.files], installed.config.kind not in _NEVER_LISTEN
        access = Access(agent.folders, agent.writes, programs, self._hide_repository_config(), listens=listens)
        program = [str(path) for path in installed.program]
        probe = Program([*program, *launch.probe], access) if launch.probe else None
        env = {
            "AGENT_FLOW_ROLE": agent.role,
            "AGENT_FLOW_NAME": agent.name,
            "AGENT_FLOW_TASK": str(self.subject.number),
            "AGENT_FLOW_ROUND": str(self.subject.round),
            "AGENT_FLOW_ATTEMPT": str(attempt),
            "AGENT_FLOW_PACKET": str(inside.packet),
            **(NO_METADATA if installed.config.kind != "command" else {}),
            **to_model.env,
            **launch.env,
            **mcp.env,
            **installed.harness.configured_variables(request),
        }
        services = self.services if agent.role in ("implementer", "tester") else ()
        argv = with_services(installed.command(launch), services, are_needed=False)
        run = Program(argv, access, env, launch.stdin, installed.harness.final_events, holding, allowed)
        return probe, replace(run, is_paid=True, unset=to_model.unset)

    def _instructions(self) -> str:
        """The tools are described only now, because a paused harness may have been replaced by another."""
        tools = "" if self.agent.writes else f"\n\n## What you can run\n\n{self.installed.harness.read_only_tools}"
        return self.agent.instructions + tools + self._about_extras()

    def _about_extras(self) -> str:
        skills, mcp = self.extras
        if not (skills or mcp.reachable or mcp.failed):
            return ""
        servers = [each.server.name for each in mcp.reachable]
        packet = self.sandbox.inside(self.agent.folders).packet
        return "\n" + render("extras", skills=skills, packet=packet, servers=servers, failed=mcp.failed)

    def _model_access(self, connection: Connection) -> tuple[NetworkAccess, tuple[str, str] | None, str | None]:
        """What it may reach; and the credential and the address that it is given."""
        installed, table, writes = self.installed, self.installed.config, self.agent.writes
        allowed = NetworkAccess(
            packages=writes, hosts=table.hosts, table="sandbox" if writes else f"harnesses.{installed.name}"
        )
        key, endpoint, plan = connection.key, connection.endpoint, connection.subscription
        if key and endpoint and self.sandbox.confines and not connection.is_key_inside:
            gateway, inside = gateway_to(endpoint.url, shares_loopback=self.sandbox.shares_loopback)
            return replace(allowed, gateway=gateway, key=key[1]), (key[0], gateway.placeholder), inside
        # Left to find a cloud's own address, a CLI may ask other hosts of that cloud too.
        url = endpoint.url if endpoint and key and connection.provider else connection.named_url
        return replace(allowed, endpoints=connection.urls, login=plan.login if plan else None), key, url

    def _hide_repository_config(self) -> Sequence[str]:
        """A read-only agent's checkout is pruned. The implementer's is its work, so the folders are masked there."""
        checkout = self.agent.checkout
        names = self.installed.harness.hidden_config(self.installed.config, writable=self.agent.writes)
        if not self.agent.writes:
            for path in list(checkout.find(names)) if names else ():
                remove(path)
            return ()
        root, inside = checkout.path.resolve(), self.sandbox.inside(self.agent.folders).checkout
        paths = (_resolve_inside(root, inside, root / name) for name in names)
        return [str(path.relative_to(root)) for path in paths if path.is_dir() and root in path.parents]


def _resolve_inside(root: Path, inside: Path, path: Path) -> Path:
    """Where a path leads for a program that sees `root` at `inside`."""
    for _ in range(_MAX_LINKS):
        path = Path(os.path.realpath(path))
        if not path.is_relative_to(inside) or inside == root:
            break
        path = root / path.relative_to(inside)
    return path
