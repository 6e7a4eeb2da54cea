"""The verify step: another agent tries to refute a new blocker before it costs a round."""

from orchestrator.config.settings import AgentConfig
from orchestrator.core.rounds import current_panel
from orchestrator.domain.events import Verified
from orchestrator.domain.reports import VerifierReport
from orchestrator.domain.subjects import Subject
from orchestrator.execution.agent_launch import Agent
from orchestrator.execution.agent_run import AgentServices
from orchestrator.execution.context import StepContext
from orchestrator.execution.conversation import Conversation
from orchestrator.execution.fresh_checkouts import FreshCheckouts
from orchestrator.execution.prompts import render
from orchestrator.project.service import service
from orchestrator.review import schemas
from orchestrator.review.replies import parse
from orchestrator.steps.packet import Packets, write_packet
from orchestrator.threads import blocking


@service
class Verify:
    context: StepContext
    subject: Subject
    finding_id: str
    verifier: AgentConfig
    checkouts: FreshCheckouts
    packets: Packets
    agents: AgentServices

    async def run(self) -> Verified:
        agent, prompt = await blocking(self._prepare)
        report = await Conversation(self.agents, agent).ask(prompt, lambda reply, _: parse(VerifierReport, reply))
        return Verified(step=self.context.key, report=report)

    def _prepare(self) -> tuple[Agent, str]:
        panel, name = current_panel(self.subject), self.finding_id
        finding = next(finding for finding in self.subject.findings if finding.id == name)
        checkout, folders = self.checkouts.create("verify", panel.head, panel.base)
        instructions = self.packets.role_prompt("verifier")
        agent = Agent(
            "verifier",
            name,
            self.verifier,
            checkout,
            folders,
            instructions,
            schemas.plain("verifier"),
            name,
            panel.base,
        )
        self.context.log(agent.label, "begins", f"trying to refute it, on {self.verifier.harness}")
        packet = self.packets.common(panel.base, panel.head, [finding.file] if finding.file else [], [finding])
        packet |= self.packets.diff(panel.base, panel.head)
        write_packet(folders.packet, packet)
        return agent, render(
            "verifier",
            task=self.subject,
            finding=finding,
            packet=self.agents.packet_path(agent),
            contents=packet,
        )
