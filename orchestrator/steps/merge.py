"""The merge step. What lands is the approved tree, or its clean merge with a newer base once that has passed."""

import re
import textwrap

from orchestrator.core.rounds import sitting
from orchestrator.domain.events import MergeBounced, Merged
from orchestrator.domain.steps import Approval
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import printable, unix_lines, without_colour
from orchestrator.steps.check import run_gates
from orchestrator.steps.context import Context, StepFailure
from orchestrator.workspace.branches import TaskRefs
from orchestrator.workspace.files import locked
from orchestrator.workspace.merges import BaseMoved, combine, land

_TRIES = 10
_WIDTH = 72
_LONGEST_BODY = 4000


def merge(context: Context, approval: Approval) -> Merged | MergeBounced:
    task, repository = context.task, context.project.repository
    if context.config.merge.policy == "never":
        return Merged(step=context.step.key, commit=None)
    refs = TaskRefs(repository, task)
    landing = repository.resolve(refs.landing)
    if landing and repository.is_ancestor(landing, repository.tip(task.base_branch)):
        return Merged(step=context.step.key, commit=landing)  # It landed just before a crash.
    if refs.added_by_hand():
        raise StepFailure.of(
            "environment",
            f"{task.branch} has commits that nobody reviewed. `agent-flow rework {task.id} -m …` takes them in; "
            f"`git branch -f {task.branch} {approval.head[:12]}` drops them.",
        )
    context.tell("merge", "begins", f"merging {approval.head[:12]} into {task.base_branch}")
    for _ in range(_TRIES):
        try:
            return _merge_onto(context, refs, approval, repository.tip(task.base_branch))
        except BaseMoved:
            continue
    raise StepFailure.of("environment", f"{task.base_branch} moved {_TRIES} times during the merge.")


def _merge_onto(context: Context, refs: TaskRefs, approval: Approval, onto: str) -> Merged | MergeBounced:
    task, project, step = context.task, context.project, context.step.key
    change, vault, repository = task.frozen, project.vault, project.repository
    combined = combine(vault, change.base, approval.head, onto)
    if combined.conflicts:
        return MergeBounced(step=step, onto=onto, conflicts=combined.conflicts)
    if combined.tree == vault.tree_of(onto):
        return Merged(step=step, commit=onto)  # The base has it already.

    # If the base was rewritten, a second parent would bring the dropped commits back into its history.
    keeps_history = context.config.merge.method == "merge" and repository.is_ancestor(change.base, onto)
    parents = [onto, approval.head] if keeps_history else [onto]
    commit = vault.commit(combined.tree, parents, commit_message(task, approval), repository.identity)
    if combined.tree != change.tree:
        gates = run_gates(context, f"onto-{onto[:12]}", commit, onto)
        if any(gate.outcome == "failed" for gate in gates):
            return MergeBounced(step=step, onto=onto, gates=gates)
    with locked(project.state / "merge.lock"):
        repository.set_ref(refs.landing, commit)
        land(repository, task.base_branch, onto, commit)
    return Merged(step=step, commit=commit)


def commit_message(task: Task, approval: Approval) -> str:
    subject = task.brief.title.removesuffix(".")
    summary = printable(without_colour(unix_lines(task.claims.summary if task.claims else ""))).strip()
    if summary.removesuffix(".") == subject:
        summary = ""
    if len(subject) > _WIDTH:
        subject, summary = (
            textwrap.shorten(subject, _WIDTH, placeholder="…"),
            f"{task.brief.title}\n\n{summary}",
        )
        subject = subject if subject != "…" else task.brief.title[: _WIDTH - 1] + "…"
    if len(summary) > _LONGEST_BODY:
        summary = summary[:_LONGEST_BODY] + "…"
    trailers = [f"Agent-Flow-Task: {task.id}", f"Approved-by: {approval.by}"]
    if task.override:
        trailers.append(f"Agent-Flow-Override: {task.override}")
    else:
        reviewers = dict.fromkeys(seat.reviewer for seat in sitting(task).seats)
        trailers.append(f"Agent-Flow-Reviewers: {', '.join(reviewers)}")
    body = "\n".join(map(_wrapped, summary.strip().split("\n")))
    return "\n\n".join(part for part in (subject, body, "\n".join(trailers)) if part) + "\n"


def _wrapped(line: str) -> str:
    """A line of the agent's summary. One that looks like a trailer is quoted, so that it is not one."""
    if re.match(r"(?i)\s*([\w-]+-by|agent-flow-[\w-]+)\s*:", line):
        line = f"> {line}"
    indent = "  " if line.startswith(("- ", "* ")) else ""
    return textwrap.fill(line, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
