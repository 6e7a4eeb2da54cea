"""Where a round starts if people have had a hand in it: with the commits that they pushed or handed back."""

from contextlib import suppress
from dataclasses import dataclass, replace

from orchestrator.domain.changes import Change
from orchestrator.domain.errors import ForgeUnavailable
from orchestrator.domain.reports import ImplementerReport
from orchestrator.domain.steps import ImplementStep
from orchestrator.domain.tasks import Handover, Task
from orchestrator.project.project import Project
from orchestrator.review.risk.paths import is_ci
from orchestrator.workspace.merges import merge_trees
from orchestrator.workspace.remotes import tracking_ref
from orchestrator.workspace.repository import OUR_IDENTITY

_MOST_SUBJECTS = 20


@dataclass(frozen=True)
class Footing:
    base: str
    commit: str
    parents: tuple[str, ...]
    conflicts: tuple[str, ...] = ()


def base_tip(project: Project, task: Task) -> str:
    if task.on_forge:
        return project.remote().tip(task.base_branch)
    return project.host.base_tip(task.base_branch)


def with_their_commits(project: Project, task: Task, ours: str) -> Footing:
    repository, base, theirs = project.repository, task.frozen.base, _their_tip(project, task)
    last = task.pull.head if task.pull else ours
    if theirs is None or (repository.is_ancestor(theirs, ours) and not was_rewound(project, last, ours, theirs)):
        return Footing(base, ours, (ours,))
    footing = Footing(base, theirs, (theirs,))
    if ours != last and not repository.is_ancestor(ours, theirs):
        combined = merge_trees(project.private_git, last, ours, theirs)
        # If they rewrote the branch, a parent of ours would bring back the commits that they dropped.
        parents = (ours, theirs) if repository.is_ancestor(last, theirs) else (theirs,)
        commit = project.private_git.commit(combined.tree, parents, f"Merge the commits pushed to {task.branch}")
        footing = Footing(base, commit, parents, combined.conflicts)
    # They may have merged in a newer base, or rebased. The change is what the forge would merge.
    return replace(footing, base=repository.git.maybe("merge-base", footing.commit, base_tip(project, task)) or base)


def was_rewound(project: Project, last: str, ours: str, theirs: str) -> bool:
    """Whether somebody has taken commits off the branch since it was at `last`, which ours would bring back."""
    return project.repository.is_ancestor(last, ours) and not project.repository.is_ancestor(last, theirs)


def handed_back(project: Project, task: Task, work: Handover) -> Footing:
    """They may have merged in a newer base, or rebased. The change is whatever the base does not have."""
    repository, commit = project.repository, work.commit
    given = repository.git("merge-base", work.base, commit)
    newer = repository.git.maybe("merge-base", commit, base_tip(project, task))
    base = newer if newer and repository.is_ancestor(given, newer) else given
    still_marked = tuple(
        path for path in work.conflicts if "\n>>>>>>> " in (project.private_git.text(commit, path) or "")
    )
    if task.pull and (footing := with_their_commits(project, task, commit)).commit != commit:
        return replace(footing, conflicts=(*still_marked, *footing.conflicts))
    return Footing(base, commit, (commit,), still_marked)


def claims_by_hand(project: Project, task: Task, base: str, head: str) -> ImplementerReport:
    """What the implementer last said of finished work, and then the subjects of the operator's commits."""
    earlier = [f"^{commit}" for commit in (base, task.head) if commit]
    log = project.private_git.git.records("log", "-z", "--no-merges", "--format=%ae %s", head, *earlier)
    commits = (record.decode(errors="replace").partition(" ") for record in log)
    subjects = [f"- {subject}" for email, _, subject in commits if email != OUR_IDENTITY[1]][:_MOST_SUBJECTS]
    said = task.claims.summary if task.claims and task.claims.status == "ready_for_review" else ""
    by_hand = "\n".join([f"By hand, from {task.current_takeover.by}:", *reversed(subjects)]) if subjects else ""
    summary = "\n\n".join(filter(None, (said, by_hand))) or f"Handed back by {task.current_takeover.by}."
    return ImplementerReport(
        status="ready_for_review", summary=summary, decisions=task.claims and task.claims.decisions
    )


def _their_tip(project: Project, task: Task) -> str | None:
    if any(isinstance(step.work, ImplementStep) and step.work.only_take_in for step in task.pending):
        return project.remote().fetch(f"refs/heads/{task.branch}")
    with suppress(ForgeUnavailable):  # The work can go on. The next push will find what there is.
        return project.remote().fetch(f"refs/heads/{task.branch}") if task.pull else None
    return None


def already_pushed(project: Project, task: Task, change: Change) -> tuple[tuple[str, str], ...]:
    """The edits to CI files that somebody with write access has put on the forge, and that so need no waiver."""
    theirs = project.repository.resolve(tracking_ref(f"refs/heads/{task.branch}")) if task.pull else None
    if theirs is None:
        return ()
    there, here, before = (
        project.private_git.entries(commit) for commit in (theirs, change.head, task.pull_request.head)
    )
    return tuple(
        (file.path, file.content)
        for file in change.classification.files
        if is_ci(file.path)
        and file.old_path is None
        and there.get(file.path) == here.get(file.path) != before.get(file.path)
    )
