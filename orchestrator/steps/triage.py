"""The triage step: one light review of maintainers' feedback, to see what still applies and what it implies."""

from dataclasses import replace

from orchestrator.config.settings import Config, ReviewerConfig
from orchestrator.domain.events import Triaged
from orchestrator.domain.panels import Assignment, Panel
from orchestrator.domain.steps import TriageStep
from orchestrator.domain.tasks import Task
from orchestrator.execution.agent_launch import Agent
from orchestrator.execution.agent_run import AgentServices
from orchestrator.execution.context import StepContext
from orchestrator.execution.conversation import Conversation
from orchestrator.execution.fresh_checkouts import FreshCheckouts
from orchestrator.execution.prompts import render
from orchestrator.project.service import service
from orchestrator.review import schemas
from orchestrator.review.assessment import ReviewRequest
from orchestrator.review.reply_form import ReplyForm
from orchestrator.steps.packet import Packets, write_packet
from orchestrator.steps.review_request import ReviewerConversation, review_request
from orchestrator.threads import blocking


@service
class TriageFeedback:
    context: StepContext
    task: Task
    work: TriageStep
    config: Config
    checkouts: FreshCheckouts
    packets: Packets
    agents: AgentServices

    async def run(self) -> Triaged:
        agent, request, prompt = await blocking(self._prepare)
        answer = await ReviewerConversation(Conversation(self.agents, agent), request).ask(prompt)
        return Triaged(step=self.context.key, reviewer=agent.name, answer=answer)

    def _prepare(self) -> tuple[Agent, ReviewRequest, str]:
        task, ids, reviewer = self.task, self.work.findings, triage_reviewer(self.config)
        base, head = task.current_change.base, task.current_change.head
        assignment = Assignment(reviewer=reviewer.name, files=(), findings=ids)
        panel = Panel(round=task.round, base=base, head=head, assignments=(assignment,), before=task.findings)
        checkout, folders = self.checkouts.create("triage", head, base)
        schema = schemas.for_review(ReplyForm.of(["prior"]), [], ids)
        instructions = self.packets.role_prompt("triage")
        agent = Agent("reviewer", reviewer.name, reviewer, checkout, folders, instructions, schema, "of feedback", base)
        request = review_request(self.packets.private_git, task, panel, assignment, self.agents.checkout_path(agent))
        self.context.log(agent.label, "begins", f"reading the maintainers' feedback, on {reviewer.harness}")
        packet = self.packets.common(base, head, [], request.findings) | self.packets.diff(base, head)
        write_packet(folders.packet, packet)
        prompt = render(
            "triage",
            task=task,
            findings=request.findings,
            items=[item for item in task.feedback if item.finding in ids],
            packet=self.agents.packet_path(agent),
            contents=packet,
        )
        return agent, replace(request, criteria=()), prompt


def triage_reviewer(config: Config) -> ReviewerConfig:
    """The first that reviews every change, whatever its risk."""
    return min(config.reviewers, key=lambda entry: bool(entry.min_risk or entry.triggers))
