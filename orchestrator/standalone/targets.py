"""Finds what is to be reviewed, and pins it as two commits."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from orchestrator.domain.errors import SetupError
from orchestrator.domain.standalone import ReviewTarget
from orchestrator.forges.models import Pull
from orchestrator.forges.pulls import resolve_pull
from orchestrator.project.project import Project
from orchestrator.project.secrets import Secrets
from orchestrator.standalone.base_project import BaseProject, default_base, trusted
from orchestrator.standalone.new_commits import merged
from orchestrator.standalone.options import ReviewOptions
from orchestrator.views.phrases import counted
from orchestrator.workspace import tool_folders, working_tree
from orchestrator.workspace.checkouts import exclusion_reason
from orchestrator.workspace.repository import Repository

_OUR_OWN = re.compile(r"agent-flow\.toml|\.(agent-flow-roles|review)/.*|(.*/)?(review\.(json|md|sarif)|diff\.patch)")


@dataclass(frozen=True)
class ReviewSource:
    """What is reviewed, and the project whose config judges it."""

    target: ReviewTarget
    project: BaseProject
    pull: Pull | None = None
    left_out: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    caveat: str | None = None
    """What one might take the verdict to cover, and it does not. It is said first, and again beside the verdict."""


def find_source(project: Project, options: ReviewOptions, scratch: Path) -> ReviewSource:
    match options.named_scope or ("working-tree" if has_uncommitted_work(project.repository) else "branch"):
        case "working-tree":
            return _working_tree(project)
        case "branch":
            return _branch(project, options.base, scratch)
        case "pr":
            return _pull(project, options, scratch)
        case _:
            return _task(project, options.task or 0)


def has_uncommitted_work(repository: Repository) -> bool:
    """What agent-flow itself leaves about, or would not review anyway, must not take the place of the branch."""
    statuses = working_tree.changes(repository)
    of_tools = tool_folders.find(repository.git, [p for p, s in statuses.items() if s == working_tree.UNTRACKED])
    changed = ((os.fsdecode(p), s == working_tree.UNTRACKED) for p, s in statuses.items() if p not in of_tools)
    return any(
        not (is_new and (_OUR_OWN.fullmatch(path) or exclusion_reason(repository.root / path)))
        for path, is_new in changed
    )


def _working_tree(project: Project) -> ReviewSource:
    repository, private_git = project.repository, project.private_git
    base = repository.resolve("HEAD") or merged(private_git, [])
    known = Secrets.known(project.config())
    snapshot = working_tree.snapshot(repository, [value for value in known.credentials if value in known.spellings])
    head = private_git.commit(snapshot.tree, [base], "Uncommitted work")
    target = ReviewTarget(
        scope="working-tree", base=base, head=head, base_ref="HEAD", branch=repository.current_branch()
    )
    usual = _base_for_branch(repository, project.config().base or default_base(project))
    tip = usual and (repository.resolve(usual) or repository.resolve(f"origin/{usual}"))
    ahead = int(repository.git("rev-list", "--count", f"{tip}..{base}")) if tip else 0
    caveat = f"Only uncommitted work is reviewed. `--scope branch` covers the {counted(ahead, 'commit')} since {usual}."
    return ReviewSource(
        target,
        BaseProject(project, project.root, project.settings),
        left_out=snapshot.left_out,
        caveat=caveat if ahead else None,
    )


def _branch(project: Project, named: str | None, scratch: Path) -> ReviewSource:
    repository = project.repository
    head = repository.resolve("HEAD")
    if head is None:
        raise SetupError("empty_diff", "This repository has no commits, so there is nothing to review.")
    name = named
    if name is None:
        configured = trusted(project, scratch / "default").config().base
        name = _base_for_branch(repository, configured or default_base(project))
    tip = name and (repository.resolve(name) or repository.resolve(f"origin/{name}"))
    if not (name and tip):
        problem = f'There is no commit "{name}".' if name else "There is no origin/HEAD, main, master or trunk."
        raise _no_base(repository, problem)
    base = _fork_point(repository, tip, head, name)
    target = ReviewTarget(scope="branch", base=base, head=head, base_ref=name, branch=repository.current_branch())
    return ReviewSource(target, BaseProject.at(project, tip, scratch / "base", head))


def _base_for_branch(repository: Repository, base: str | None) -> str | None:
    """On the base branch itself, the change is the commits that have not been pushed."""
    if base is None or base != repository.current_branch():
        return base
    upstream = repository.git("for-each-ref", "--format=%(upstream:short)", f"refs/heads/{base}")
    return next((name for name in (upstream, f"origin/{base}") if name and repository.resolve(name)), base)


def _pull(project: Project, options: ReviewOptions, scratch: Path) -> ReviewSource:
    repository, home = project.repository, trusted(project, scratch / "default")
    pull = resolve_pull(home.forge(), options.pr, repository.current_branch())
    remote = home.remote()
    remote.fetch(pull.ref)
    if repository.resolve(pull.head) is None:
        raise SetupError("pr_moved", f"Pull request {pull.number} is being pushed to. Try again in a moment.")
    tip = remote.tip(pull.base_branch)
    # Once it is merged, the branch holds its commits, and the change is measured from where the branch was.
    was = repository.resolve(f"{pull.merge_commit}^") if pull.merge_commit else None
    target = ReviewTarget(
        scope="pr",
        base=_fork_point(repository, was or tip, pull.head, pull.base_branch),
        head=pull.head,
        base_ref=pull.base_branch,
        branch=pull.branch,
        pr=pull.number,
        url=pull.url,
    )
    at_base = BaseProject.at(project, tip, scratch / "base", pull.head)
    at_base.take_forge_from(home)
    return ReviewSource(target, at_base, pull)


def _task(project: Project, number: int) -> ReviewSource:
    task = project.store.task(number)
    if task.change is None:
        raise SetupError("empty_diff", f"Task {number} has no change yet.")
    base, head = task.change.base, task.change.head
    target = ReviewTarget(
        scope="task", base=base, head=head, base_ref=task.base_branch, branch=task.branch, task=number
    )
    return ReviewSource(target, BaseProject(project, project.root, project.settings_for(task.base_branch)))


def _fork_point(repository: Repository, tip: str, head: str, name: str) -> str:
    if base := repository.git.maybe("merge-base", tip, head):
        return base
    raise _no_base(repository, f"The change shares no history with {name}.")


def _no_base(repository: Repository, problem: str) -> SetupError:
    if (repository.git_dir / "shallow").exists():
        advice = "This clone is shallow: fetch the base with `git fetch --unshallow`, or use --scope working-tree."
        return SetupError("shallow_clone_no_base", f"{problem} {advice}")
    return SetupError("no_base", f"{problem} Name the base with --base.")
