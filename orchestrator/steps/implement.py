"""The implement step: prepare the checkout, run the implementer, freeze what it left."""

from orchestrator.domain.changes import Change
from orchestrator.domain.events import Implemented
from orchestrator.domain.reports import ImplementerReport
from orchestrator.domain.steps import ImplementStep
from orchestrator.execution.agent_launch import Agent
from orchestrator.execution.context import Context, Interrupted, Postponed, StepFailure
from orchestrator.execution.conversation import Conversation
from orchestrator.execution.external_commits import already_pushed, claims_by_hand
from orchestrator.execution.gate_checkout import WHO
from orchestrator.execution.implementer_checkout import ImplementerCheckout, Start
from orchestrator.execution.launch import Program
from orchestrator.execution.orphans import stop_work
from orchestrator.execution.prompts import render
from orchestrator.execution.shell import digest, run_shell
from orchestrator.review import schemas
from orchestrator.review.ledger import ranked
from orchestrator.review.replies import read_implementer
from orchestrator.review.verdict import unmet
from orchestrator.sandbox.backend import Places
from orchestrator.steps.gates import applying
from orchestrator.steps.packet import artifact, common_files, write_packet
from orchestrator.steps.snapshot import freeze, measure
from orchestrator.steps.workspace_setup import set_up
from orchestrator.views.documents import dump
from orchestrator.workspace import diffs


def implement(context: Context, work: ImplementStep) -> Implemented:
    task, project = context.task, context.project
    desk = stop_work(context)
    start = Start.model_validate_json(context.once("start", lambda: desk.prepare().model_dump_json()))
    if work.only_take_in and task.handed_back and not start.conflicts:
        context.tell(task.role, "begins", f"taking in what {task.current_takeover.by} handed back")
        report = _kept(context, claims_by_hand(project, task, start.base, start.commit))
        return _done(context, report, measure(context, desk, start, start.commit))
    if work.only_take_in and task.claims and not start.conflicts:
        context.tell(
            task.role, "begins", f"taking in what is new on {task.base_branch if task.catch_up else task.branch}"
        )
        return _done(context, task.claims.but(disputes=None), measure(context, desk, start, start.commit))
    context.tell(task.role, "begins", f"working, on {context.config.writer(task.role).harness}")
    places = Places(desk.checkout.path, desk.home, context.scratch / "packet")
    set_up(context, desk, start, places)
    try:
        report = _ask(context, desk, start, places)
    except (StepFailure, Interrupted, Postponed):
        if ref := desk.rescue():
            context.tell(context.task.role, "notice", f"its unfinished work is kept, also at {ref}")
        raise
    _kept(context, report)
    _format(context, desk, start, places)
    return _done(context, report, freeze(context, desk, start))


def _kept(context: Context, report: ImplementerReport) -> ImplementerReport:
    document = dump(report.model_dump(mode="json", exclude_none=True))
    context.project.artifacts.save(context.task.id, f"implementer-r{context.task.round}.json", document)
    return report


def _format(context: Context, desk: ImplementerCheckout, start: Start, places: Places) -> None:
    """A formatter that fails is no fault here. Its gate will say what is wrong."""
    formatters = [gate for gate in context.config.gates if gate.formatter]
    if not formatters:
        return
    tree = context.once("before-formatting", lambda: desk.checkout.snapshot(context.secrets.spellings).tree)
    if tree == context.project.private_git.tree_of(start.base):
        return  # Or a formatter's edits to other files would pass for the work.
    for gate in applying(context, formatters, start.base, tree):
        context.tell(context.task.role, "tool", f"{gate.name}: {gate.formatter}")
        run_shell(context, WHO, f"fix-{digest(gate)}", Program.gate(gate, gate.formatter or "", places))


def _done(context: Context, report: ImplementerReport, change: Change) -> Implemented:
    pushed = already_pushed(context.project, context.task, change)
    rules = context.config.rules
    return Implemented(step=context.step.key, report=report, change=change, rules=rules, already_pushed=pushed)


def _ask(context: Context, desk: ImplementerCheckout, start: Start, places: Places) -> ImplementerReport:
    task, project, config = context.task, context.project, context.config
    project.artifacts.save_review(task)
    findings = [finding for finding in ranked(task.findings) if finding.is_open]
    files = [file.path for file in task.change.classification.files] if task.change else []
    failed = [gate for gate in task.gates if gate.outcome == "failed"]
    left_out = task.change.left_out if task.change else ()

    packet = common_files(context, start.base, start.commit, files, findings, left_out=left_out)
    packet["diff.patch"] = diffs.patch(project.private_git, start.base, start.commit)
    packet |= artifact(context, f"implementer-r{task.round - 1}.json")
    outputs = {}
    for gate in failed:
        for name, content in artifact(context, gate.log or "").items():
            packet[name] = content
            outputs[gate.name] = (content if isinstance(content, str) else content.decode())[-3000:]
    write_packet(places.packet, packet)

    prompt = render(
        "implementer",
        role=project.roles.prompt(task.role),
        task=task,
        config=config,
        packet=context.sandbox.inside(places).packet,
        contents=packet,
        findings=findings,
        unmet=unmet(task.panel) if task.panel and task.panel.head == task.head else [],
        failed=failed,
        outputs=outputs,
        conflicts=start.conflicts,
        caught_up=len(start.parents) > 1 or bool(start.conflicts),
        left_out=left_out,
    )
    agent = Agent(task.role, task.role, config.writer(task.role), desk.checkout, places, schemas.plain("implementer"))
    open_ids = [finding.id for finding in findings]
    return Conversation(context, agent).ask(prompt, lambda reply, _: read_implementer(reply, open_ids))
