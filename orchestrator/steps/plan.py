"""The plan step: a read-only agent looks at the task and the base before anything is implemented."""

from orchestrator.domain.events import Planned
from orchestrator.domain.plans import PlannerReport
from orchestrator.domain.task_text import written_criteria
from orchestrator.domain.text import one_line, untrusted
from orchestrator.execution.agent_launch import Agent
from orchestrator.execution.context import Context, StepFailure
from orchestrator.execution.conversation import Conversation
from orchestrator.execution.external_commits import base_tip
from orchestrator.execution.orphans import stop_work
from orchestrator.execution.prompts import render
from orchestrator.forge_sync.permissions import Writers, forge_of
from orchestrator.forges.markup import marker_of
from orchestrator.review import plans, schemas
from orchestrator.review.extraction import Malformed
from orchestrator.review.normalize import Paths
from orchestrator.review.replies import parse
from orchestrator.steps.packet import Packet, common_files, write_packet
from orchestrator.views.documents import dump

_NOT_WORTH_A_QUESTION = ("malformed", "crash", "context", "timeout")
_LONGEST_COMMENT = 16_000
_MOST_COMMENTS = 50


def plan(context: Context) -> Planned:
    stop_work(context)
    config, key = context.config.planner, context.step.key
    if config is None:
        return Planned(step=key, report=None)
    task, private_git = context.task, context.project.private_git
    base = context.once("base", lambda: base_tip(context.project, task))
    checkout, places = context.fresh_checkout("plan", base, base)
    inside = context.sandbox.inside(places)
    agent = Agent("planner", "planner", config, checkout, places, schemas.plain("planner"))
    context.tell(agent.label, "begins", f"reading the task and the code, on {config.harness}")
    packet = common_files(context, base, base, [], []) | _maintainers_comments(context)
    write_packet(places.packet, packet)
    needs_criteria = not written_criteria(task.spec.text)

    def read(reply: str, repairs: int) -> PlannerReport:
        report = parse(PlannerReport, reply, Paths(private_git.entries(base), [str(inside.checkout)]))

        def versions(path: str) -> list[str]:
            return [text for text in [private_git.text(base, path)] if text is not None]

        if complaints := list(plans.faults(report, versions, needs_criteria=needs_criteria)):
            raise Malformed(*complaints)
        return report

    facts = {"task": task, "config": context.config, "packet": inside.packet, "contents": packet}
    prompt = render("planner", role=context.project.roles.prompt("planner"), needs_criteria=needs_criteria, **facts)
    try:
        report = Conversation(context, agent).ask(prompt, read)
    except StepFailure as error:
        if config.approve or error.failure.kind not in _NOT_WORTH_A_QUESTION:
            raise
        return Planned(step=key, report=None, problem=f"the planner failed: {one_line(error.failure.message, 300)}")
    context.project.artifacts.save(task.id, "plan.json", dump(report.model_dump(mode="json", exclude_none=True)))
    return Planned(step=key, report=report, needs_approval=config.approve)


def _maintainers_comments(context: Context) -> Packet:
    task = context.task
    if task.source.issue is None:
        return {}
    forge = forge_of(context.project, task)
    writers = Writers(forge)
    said = [
        f"{comment.author}:\n{comment.body[:_LONGEST_COMMENT]}"
        for comment in forge.comments(task.source.issue)
        if not (comment.minimized or marker_of(comment.body)) and comment.author in writers
    ]
    return {"comments.md": untrusted("\n\n".join(said[-_MOST_COMMENTS:]), "comments") + "\n"} if said else {}
