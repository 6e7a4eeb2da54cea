"""Runs that no step will come back to, as when a task was edited or cancelled while no supervisor ran."""

from itertools import count
from pathlib import Path
from typing import Any

from orchestrator.domain.runs import Usage
from orchestrator.execution import usage
from orchestrator.execution.admission import Admission
from orchestrator.execution.agent_run import conclude
from orchestrator.execution.context import Context
from orchestrator.execution.implementer_checkout import ImplementerCheckout
from orchestrator.project.project import Project
from orchestrator.sandbox.runs import Run
from orchestrator.workspace.files import locked, remove, write_atomically


def stop_work(context: Context) -> ImplementerCheckout:
    """End all that the task's other steps began, so that the desk is this one's alone."""
    others = [folder for folder in context.folder.parent.glob("*") if folder != context.folder]
    end_runs(context.project, context.task.id, *others)
    for folder in others:
        with locked(folder / "step.lock"):  # A git process of a dead supervisor's may still be at work.
            remove(folder / "scratch")
    desk = ImplementerCheckout(context.project, context.task)
    desk.clear_stale_locks()
    return desk


def stop_runs(*steps: Path) -> None:
    runs = [Run(lock.parent) for step in steps for lock in step.glob("*/lock") if lock.parent.name != "scratch"]
    for run in runs:
        run.stop()
    for run in runs:
        run.wait()


def end_runs(project: Project, task_id: Any, *steps: Path) -> None:
    """Stop them, and count what their agents have cost."""
    stop_runs(*steps)
    for step in steps:
        if len(list(step.glob("agent-*/stdout"))) > len(list(step.glob("accounted-*.done"))):
            _account(project, task_id, step)


def _account(project: Project, task_id: int, step: Path) -> None:
    """All are read back, since a CLI that resumes a session may report running totals."""
    sessions: dict[str, Usage] = {}
    for attempt in count(1):
        run, marker = Run(step / f"agent-{attempt}"), step / f"accounted-{attempt}.done"
        if not run.started:
            return
        admission, result = Admission.of(run), run.wait()
        admission = admission.but(key=admission.key or f"{step.name}/{attempt}")
        earlier = sessions.get(admission.harness, Usage())
        reader = admission.kind.reader(earlier)
        for line in run.new_lines(to_the_end=True):
            reader.feed(line)
        outcome = usage.with_price(conclude(reader, result, run.tail("stderr", 16384), None), admission)
        is_resumable = isinstance(outcome.reply, str) and outcome.session
        sessions = {admission.harness: earlier + outcome.usage} if is_resumable else {}
        if run.reached_program and not marker.exists():
            usage.record(project, task_id, admission, outcome, result.seconds)
            write_atomically(marker, "")
