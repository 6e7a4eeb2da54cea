"""What code picks out for one reviewer: checklists, rules, design decisions and recent history."""

from dataclasses import dataclass

from orchestrator.domain.changes import Commit, Edit
from orchestrator.domain.panels import Briefing, Panel
from orchestrator.domain.standalone import StandaloneReview
from orchestrator.domain.subjects import Subject
from orchestrator.review import patch_chain, rule_files
from orchestrator.review.checklists import checklists_for
from orchestrator.steps import guidance
from orchestrator.workspace import diffs
from orchestrator.workspace.private_git import PrivateGit

LARGE_FILE_LINES = 800
_MAX_DECISIONS = 40


@dataclass(frozen=True)
class Background:
    briefing: Briefing
    recent: list[Commit]
    decisions: list[str]


def background(private_git: PrivateGit, subject: Subject, panel: Panel, edits: list[Edit]) -> Background:
    """`edits` are the reviewer's share of the change."""
    scope = subject.target.scope if isinstance(subject, StandaloneReview) else None
    files, of_a_pull = [file.path for file in subject.current_change.classification.files], scope == "pr"
    # Our own snapshots are no part of the project's history.
    history = diffs.history(private_git, panel.head if scope in ("branch", "pr", "push") else panel.base)
    recent = patch_chain.recent_commits(history, files, of_a_pull=of_a_pull)
    briefing = Briefing(
        domains=checklists_for(edits, lambda path: private_git.text(panel.head, path)),
        rule_files=tuple(file for file, _ in guidance.rules(private_git, panel.base)),
        signals=patch_chain.signals(recent, files, of_a_pull=of_a_pull),
        large_files=tuple(edit.path for edit in edits if len(edit.added) + len(edit.removed) > LARGE_FILE_LINES),
    )
    return Background(briefing, recent, rule_files.decisions(private_git.entries(panel.base))[:_MAX_DECISIONS])
