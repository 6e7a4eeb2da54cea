"""What code picks out for one reviewer: checklists, rules, recent history and what has been said already."""

from contextlib import suppress
from dataclasses import dataclass

from orchestrator.domain.changes import Commit, Edit
from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable
from orchestrator.domain.panels import Briefing, Panel
from orchestrator.domain.standalone import StandaloneReview
from orchestrator.execution.context import Context
from orchestrator.forge_sync.permissions import Writers, forge_of
from orchestrator.forges.pulls import discussion
from orchestrator.review import patch_chain, rule_files
from orchestrator.review.checklists import checklists_for
from orchestrator.steps import guidance
from orchestrator.steps.packet import Packet, artifact
from orchestrator.workspace import diffs

LARGE_FILE_LINES = 800
_MOST_DECISIONS = 40


@dataclass(frozen=True)
class Background:
    briefing: Briefing
    recent: list[Commit]
    decisions: list[str]


def background(context: Context, panel: Panel, edits: list[Edit]) -> Background:
    """`edits` are the reviewer's share of the change."""
    task, private_git = context.task, context.project.private_git
    scope = task.target.scope if isinstance(task, StandaloneReview) else None
    files, of_a_pull = [file.path for file in task.frozen.classification.files], scope == "pr"
    # Our own snapshots are no part of the project's history.
    history = diffs.history(private_git, panel.head if scope in ("branch", "pr") else panel.base)
    recent = patch_chain.recent_commits(history, files, of_a_pull=of_a_pull)
    briefing = Briefing(
        domains=checklists_for(edits, lambda path: private_git.text(panel.head, path)),
        rule_files=tuple(file for file, _ in guidance.rules(private_git, panel.base)),
        signals=patch_chain.signals(recent, files, of_a_pull=of_a_pull),
        large_files=tuple(edit.path for edit in edits if len(edit.added) + len(edit.removed) > LARGE_FILE_LINES),
    )
    return Background(briefing, recent, rule_files.decisions(private_git.entries(panel.base))[:_MOST_DECISIONS])


def said_already(context: Context) -> Packet:
    """A task may merge by itself, so only those who could merge it get a word with its reviewers."""
    task = context.task
    if isinstance(task, StandaloneReview) or task.pull is None:
        return {name: text for name, text in artifact(context, "discussion.md").items() if text}
    with suppress(ForgeUnavailable, ForgeRefused):  # It only saves a repetition, and is not worth a wait.
        forge = forge_of(context.project, task)
        if text := discussion(forge, task.pull.number, Writers(forge).__contains__):
            return {"discussion.md": text}
    return {}
