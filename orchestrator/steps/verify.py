"""The verify step: another agent tries to refute a new blocker before it costs a round."""

from orchestrator.core.rounds import current_panel
from orchestrator.domain.events import Verified
from orchestrator.domain.reports import VerifierReport
from orchestrator.execution.agent_launch import Agent
from orchestrator.execution.context import Context
from orchestrator.execution.conversation import Conversation
from orchestrator.execution.prompts import render
from orchestrator.review import schemas
from orchestrator.review.replies import parse
from orchestrator.steps.packet import common_files, write_packet
from orchestrator.workspace import diffs


def verify(context: Context, name: str) -> Verified:
    task, panel, config = context.task, current_panel(context.task), context.config.verifier
    finding = next(finding for finding in task.findings if finding.id == name)
    checkout, places = context.fresh_checkout("verify", panel.head, panel.base)
    agent = Agent("verifier", name, config, checkout, places, schemas.plain("verifier"), name)
    context.tell(agent.label, "begins", f"trying to refute it, on {config.harness}")
    packet = common_files(context, panel.base, panel.head, [finding.file] if finding.file else [], [finding])
    packet["diff.patch"] = diffs.patch(context.project.private_git, panel.base, panel.head)
    write_packet(places.packet, packet)
    prompt = render(
        "verifier",
        role=context.project.roles.prompt("verifier"),
        task=task,
        finding=finding,
        packet=context.sandbox.inside(places).packet,
        contents=packet,
    )
    report = Conversation(context, agent).ask(prompt, lambda reply, _: parse(VerifierReport, reply))
    return Verified(step=context.step.key, report=report)
