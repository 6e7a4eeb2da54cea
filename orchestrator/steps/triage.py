"""The triage step: one light review of maintainers' feedback, to see what still applies and what it implies."""

from dataclasses import replace

from orchestrator.domain.events import Triaged
from orchestrator.domain.panels import Assignment, Panel
from orchestrator.domain.steps import TriageStep
from orchestrator.execution.agent_launch import Agent
from orchestrator.execution.context import Context
from orchestrator.execution.conversation import Conversation
from orchestrator.execution.prompts import render
from orchestrator.review import schemas
from orchestrator.steps.packet import common_files, write_packet
from orchestrator.steps.review import answer_of, review_request
from orchestrator.workspace import diffs


def triage(context: Context, work: TriageStep) -> Triaged:
    task, change = context.task, context.task.frozen
    config = min(context.config.reviewers, key=lambda entry: bool(entry.min_risk or entry.triggers))
    assignment = Assignment(reviewer=config.name, files=(), findings=work.findings)
    panel = Panel(round=task.round, base=change.base, head=change.head, assignments=(assignment,), before=task.findings)
    checkout, places = context.fresh_checkout("triage", change.head, change.base)
    inside = context.sandbox.inside(places)
    asked = replace(review_request(context, panel, assignment, str(inside.checkout)), criteria=())
    schema = schemas.for_review(task.round, [], work.findings)
    agent = Agent("reviewer", config.name, config, checkout, places, schema, "of feedback")
    context.tell(agent.label, "begins", f"reading the maintainers' feedback, on {config.harness}")
    packet = common_files(context, change.base, change.head, [], asked.findings)
    packet["diff.patch"] = diffs.patch(context.project.private_git, change.base, change.head)
    write_packet(places.packet, packet)
    items = [item for item in task.feedback if item.finding in work.findings]
    prompt = render("triage", task=task, findings=asked.findings, items=items, packet=inside.packet, contents=packet)
    answer = answer_of(Conversation(context, agent), prompt, asked)
    return Triaged(step=context.step.key, reviewer=config.name, answer=answer)
