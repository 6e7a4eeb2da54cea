"""The plan step: a read-only agent looks at the task and the base before anything is implemented."""

from __future__ import annotations

from typing import TYPE_CHECKING

from orchestrator.config.settings import AgentConfig, Config
from orchestrator.destinations.base import Destination
from orchestrator.domain.events import Planned
from orchestrator.domain.plans import PlannerReport
from orchestrator.domain.task_text import written_criteria
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import one_line, untrusted
from orchestrator.execution.agent_launch import Agent
from orchestrator.execution.agent_run import AgentServices
from orchestrator.execution.context import StepContext
from orchestrator.execution.conversation import Conversation
from orchestrator.execution.errors import StepFailure
from orchestrator.execution.fresh_checkouts import FreshCheckouts
from orchestrator.execution.orphans import OtherSteps
from orchestrator.execution.prompts import render
from orchestrator.project.service import service
from orchestrator.review import plans, schemas
from orchestrator.review.extraction import Malformed
from orchestrator.review.normalize import Paths
from orchestrator.review.replies import parse
from orchestrator.steps.packet import Packet, Packets, write_packet
from orchestrator.threads import NETWORK, blocking
from orchestrator.views.documents import dump

if TYPE_CHECKING:
    from orchestrator.forge_sync.task_forge import TaskForge

_GOES_ON_WITHOUT_A_PLAN = ("malformed", "crash", "context", "timeout")
"""Unless plans must be approved, these failures are not worth a question to the operator."""
_LONGEST_COMMENT = 16_000
_MAX_COMMENTS = 50


@service
class Plan:
    context: StepContext
    task: Task
    config: Config
    other_steps: OtherSteps
    destination: Destination
    forge: TaskForge
    checkouts: FreshCheckouts
    packets: Packets
    agents: AgentServices

    async def run(self) -> Planned:
        await self.other_steps.stop()
        planner, key = self.config.planner, self.context.key
        if planner is None:
            return Planned(step=key, report=None)
        base = await self.destination.pool.run(self.context.files.once, "base", self.destination.base_tip)
        comments = await NETWORK.run(self._comments) if self.task.source.issue else {}
        agent, prompt = await blocking(self._prepare, planner, base, comments)
        try:
            report = await Conversation(self.agents, agent).ask(prompt, lambda reply, _: self._read(reply, agent, base))
        except StepFailure as error:
            if planner.approve or error.failure.kind not in _GOES_ON_WITHOUT_A_PLAN:
                raise
            return Planned(step=key, report=None, problem=f"the planner failed: {one_line(error.failure.message, 300)}")
        document = dump(report.model_dump(mode="json", exclude_none=True))
        await blocking(self.packets.artifacts.save, self.task.id, "plan.json", document)
        return Planned(step=key, report=report, needs_approval=planner.approve)

    @property
    def _needs_criteria(self) -> bool:
        return not written_criteria(self.task.spec.text)

    def _comments(self) -> Packet:
        said = [f"{comment.author}:\n{comment.body[:_LONGEST_COMMENT]}" for comment in self.forge.issue_comments()]
        return {"comments.md": untrusted("\n\n".join(said[-_MAX_COMMENTS:]), "comments") + "\n"} if said else {}

    def _prepare(self, planner: AgentConfig, base: str, comments: Packet) -> tuple[Agent, str]:
        checkout, folders = self.checkouts.create("plan", base, base)
        instructions = self.packets.role_prompt("planner")
        agent = Agent(
            "planner", "planner", planner, checkout, folders, instructions, schemas.plain("planner"), base=base
        )
        self.context.log(agent.label, "begins", f"reading the task and the code, on {planner.harness}")
        packet = self.packets.common(base, base, [], []) | comments
        write_packet(folders.packet, packet)
        return agent, render(
            "planner",
            needs_criteria=self._needs_criteria,
            task=self.task,
            config=self.config,
            packet=self.agents.packet_path(agent),
            contents=packet,
        )

    def _read(self, reply: str, agent: Agent, base: str) -> PlannerReport:
        git = self.packets.private_git

        def versions(path: str) -> list[str]:
            return [text for text in [git.text(base, path)] if text is not None]

        report = parse(PlannerReport, reply, Paths(git.entries(base), [str(self.agents.checkout_path(agent))]))
        if complaints := list(plans.faults(report, versions, needs_criteria=self._needs_criteria)):
            raise Malformed(*complaints)
        return report
