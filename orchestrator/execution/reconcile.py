"""Where a task's work stands in git, after whatever people and agents have done there.

Everything that starts from the task's work, judges it or ends it calls `reconcile` first. It works from records: the
task's head, what the operator handed back, and what we last set the branch to.
"""

from pathlib import Path
from typing import NamedTuple

from orchestrator.domain.changes import HandEdit
from orchestrator.domain.kept_work import KeptWork
from orchestrator.domain.rounds import Handover
from orchestrator.domain.tasks import Task
from orchestrator.execution.implementer_checkout import RoundStart
from orchestrator.execution.side_work import SideWorkKeeper
from orchestrator.project import paths
from orchestrator.project.keeper import Keeper
from orchestrator.project.service import service
from orchestrator.workspace.merges import has_markers
from orchestrator.workspace.task_refs import BY_HAND, HEAD, KEPT, RESCUE, NewCommits


class Standing(NamedTuple):
    work: RoundStart | None
    """The task's own work so far, finished or not. None if there is none."""
    on_branch: NewCommits | None
    """Somebody's commits on the task's branch, which that work lacks."""
    found: tuple[KeptWork, ...]
    """Work that has been left out, and that nobody had been told of until now."""


@service
class Reconciler:
    task: Task
    keeper: Keeper
    side_work: SideWorkKeeper
    state: Path

    def reconcile(self, in_checkout: RoundStart | None = None) -> Standing:
        """`in_checkout` is the work in the implementer's checkout, from a step that has that checkout to itself.

        For a task that has ended, it keeps whatever is still outside the change, and deletes the refs that are left.
        """
        task, known = self.task, len(self.keeper.kept)
        refs = self.keeper.refs.read() if task.is_closed else None
        work = in_checkout or self._recorded_work()
        taken_in = (work.branch_tip, work.commit) if work else ()
        on_branch = self.keeper.refs.new_on_branch(*taken_in, refs=refs)
        if on_branch and work and work.branch_tip:
            on_branch = on_branch._replace(since=work.branch_tip)
        if work:
            for folder in paths.taken_checkouts(self.state, task.id):
                self.side_work.of_operator(folder, work.commit, work.base)
        if refs is not None:
            self._close(refs, on_branch)
        return Standing(work, on_branch, self.keeper.kept[known:])

    def keep_if_replaced(self, commit: str | None, by: str) -> None:
        """Somebody's amend, rebase or reset may have taken this commit out of the task's history."""
        if not commit or self.keeper.refs.is_in(commit, by):
            return
        # Later rounds compare with it, and the operator is free to delete a kept ref.
        self.keeper.refs.pin(f"earlier-{commit[:12]}", commit)
        if not self.keeper.refs.is_in(commit, *self.keeper.commits):
            what, why = f"the work as it was at {commit[:12]}", "somebody rewrote its commits"
            self.keeper.keep(commit, what, why, may_belong=False)

    def _recorded_work(self) -> RoundStart | None:
        task = self.task
        if handover := task.takeover and task.takeover.work:
            return self._from_handover(handover)
        return RoundStart.of(task.round, task.change) if task.change else None

    def _from_handover(self, work: Handover) -> RoundStart:
        git, commit, by_hand = self.side_work.private_git, work.commit, work.by_hand
        if work.given and work.given != commit:
            by_hand += (HandEdit(old_base=work.base, old=work.given, base=work.base, new=commit),)
        unresolved = tuple(
            path
            for path in work.conflicts
            if has_markers(git, commit, path)
            or git.entries(commit).get(path) == git.entries(work.given or commit).get(path)
        )
        start = RoundStart.at(self.task.round, work.base, commit)
        return start.but(
            conflicts=unresolved, branch_tip=work.branch_tip, by_hand=by_hand, earlier_bases=work.earlier_bases
        )

    def _close(self, refs: dict[str, str], on_branch: NewCommits | None) -> None:
        task, keeper = self.task, self.keeper
        handover = task.takeover.work if task.takeover else None
        given_base = handover.base if handover else None
        leftovers = [
            (on_branch and on_branch.tip, f"commits on {task.branch}"),
            (handover and handover.commit, "the work by hand"),
            (handover and handover.given, "the work that was handed over"),
            (refs.get(BY_HAND), "the work by hand"),
            (refs.get(HEAD), "a round's commit"),
            (refs.get(RESCUE), "unfinished work"),
            # An older release's `replaced-*` refs, and any ref whose record a kill prevented.
            *((commit, "earlier work") for name, commit in refs.items() if name.startswith(("replaced-", KEPT))),
        ]
        for commit, what in leftovers:
            if isinstance(commit, str) and not keeper.refs.is_held(commit, *keeper.commits, given_base):
                keeper.keep(commit, what, "the task ended without it", may_belong=True)
        keeper.refs.release(refs)
        # A cancelled task's work is looked for on its branch, which is not moved while somebody is using it.
        if task.phase == "cancelled" and task.head and not keeper.refs.is_in(task.head, f"refs/heads/{task.branch}"):
            keeper.keep(task.head, "the task's last commit", f"{task.branch} does not have it", may_belong=False)
