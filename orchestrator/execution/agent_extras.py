"""Gathers one run's skills and MCP servers. One that cannot be used is reported, and the agent works without it."""

from functools import partial

from orchestrator.config.harness import HarnessConfig
from orchestrator.domain.errors import SetupError
from orchestrator.execution import skills
from orchestrator.execution.agent_launch import Agent, Extras
from orchestrator.execution.mcp_servers import AgentServers, McpConnector, ServerAccess
from orchestrator.execution.programs import Programs, digest
from orchestrator.harnesses.installed import Root
from orchestrator.project.service import service
from orchestrator.threads import Pool, blocking
from orchestrator.workspace.private_git import PrivateGit

_SERVERS = Pool("mcp", 4)
"""A server that hangs then keeps neither the forge nor local work waiting."""


@service
class AgentExtras:
    programs: Programs
    private_git: PrivateGit
    root: Root

    async def gather(self, agent: Agent, harness: HarnessConfig) -> Extras:
        reachable, failed = [], []
        for name, table in self.programs.launcher.config.mcp.items():
            if agent.role in table.roles:
                try:
                    reachable.append(await self._connect(agent, name))
                except SetupError as error:
                    failed.append(name)
                    await blocking(self._report, agent, f"the MCP server {name} is left out: {error.message}")
        return Extras(await blocking(self._skills, agent, harness), AgentServers(reachable, failed))

    async def _connect(self, agent: Agent, name: str) -> ServerAccess:
        """We try it ourselves, because most CLIs say nothing of a server that did not start."""
        connector = McpConnector(self.programs.launcher, self.root, agent.folders, name)
        access = await blocking(connector.access)
        if access.server.url:
            await _SERVERS.run(connector.check_url)
        else:
            trial, run = connector.trial(access), f"mcp-{digest(name, connector.table)}"
            connector.check_trial(await self.programs.run_command(agent.label, run, trial))
        return access

    def _skills(self, agent: Agent, harness: HarnessConfig) -> list[skills.Skill]:
        folders = []
        for entry in harness.skills:
            try:
                folders += skills.of_the_machine(entry)
            except OSError as error:
                self._report(agent, f"the skills in {entry} are left out: {error.strerror}")
        if agent.base:
            folders += skills.of_the_base(self.private_git, agent.base, harness.kind or "")
        return skills.install(folders, agent.folders.packet, partial(self._report, agent))

    def _report(self, agent: Agent, text: str) -> None:
        self.programs.context.log(agent.label, "notice", text)
