"""Where a round of a task on a forge starts: from the forge's base, and with the commits that others have pushed."""

from contextlib import suppress
from dataclasses import dataclass, replace

from orchestrator.actions.project import Project
from orchestrator.domain.changes import Change
from orchestrator.domain.errors import ForgeUnavailable
from orchestrator.domain.steps import Implement
from orchestrator.domain.tasks import Task
from orchestrator.review.risk.paths import is_ci
from orchestrator.workspace.merges import combine
from orchestrator.workspace.remotes import fetched


@dataclass(frozen=True)
class Footing:
    base: str
    commit: str
    parents: tuple[str, ...]
    conflicts: tuple[str, ...] = ()


def base_tip(project: Project, task: Task) -> str:
    return project.remote().tip(task.base_branch) if task.source else project.repository.tip(task.base_branch)


def with_their_commits(project: Project, task: Task, ours: str) -> Footing:
    repository, base, theirs = project.repository, task.frozen.base, _their_tip(project, task)
    last = task.pull.head if task.pull else ours
    was_rewound = ours == last != theirs
    if theirs is None or (repository.is_ancestor(theirs, ours) and not was_rewound):
        return Footing(base, ours, (ours,))
    footing = Footing(base, theirs, (theirs,))
    if ours != last and not repository.is_ancestor(ours, theirs):
        combined = combine(project.vault, last, ours, theirs)
        # If they rewrote the branch, a parent of ours would bring back the commits that they dropped.
        parents = (ours, theirs) if repository.is_ancestor(last, theirs) else (theirs,)
        commit = project.vault.commit(combined.tree, parents, f"Merge the commits pushed to {task.branch}")
        footing = Footing(base, commit, parents, combined.conflicts)
    # They may have merged in a newer base, or rebased. The change is what the forge would merge.
    return replace(footing, base=repository.git.maybe("merge-base", footing.commit, base_tip(project, task)) or base)


def _their_tip(project: Project, task: Task) -> str | None:
    if any(isinstance(step.work, Implement) and step.work.only_take_in for step in task.pending):
        return project.remote().fetch(f"refs/heads/{task.branch}")
    with suppress(ForgeUnavailable):  # The work can go on. The next push will find what there is.
        return project.remote().fetch(f"refs/heads/{task.branch}") if task.pull else None
    return None


def already_pushed(project: Project, task: Task, change: Change) -> tuple[tuple[str, str], ...]:
    """The edits to CI files that somebody with write access has put on the forge, and that so need no waiver."""
    theirs = project.repository.resolve(fetched(f"refs/heads/{task.branch}")) if task.pull else None
    if theirs is None:
        return ()
    there, here, before = (project.vault.entries(commit) for commit in (theirs, change.head, task.proposal.head))
    return tuple(
        (file.path, file.content)
        for file in change.classification.files
        if is_ci(file.path)
        and file.old_path is None
        and there.get(file.path) == here.get(file.path) != before.get(file.path)
    )
