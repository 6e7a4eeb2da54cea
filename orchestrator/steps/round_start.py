"""Finds the commit that a round starts from: with a newer base, and with any commits that people have added."""

from orchestrator.destinations.base import Destination
from orchestrator.domain.reports import ImplementerReport
from orchestrator.domain.rounds import Handover
from orchestrator.domain.tasks import Task
from orchestrator.execution.implementer_checkout import RoundStart
from orchestrator.project.service import service
from orchestrator.workspace.merges import merge_trees
from orchestrator.workspace.private_git import PrivateGit
from orchestrator.workspace.repository import OUR_IDENTITY, Repository
from orchestrator.workspace.task_refs import TaskRefs

_MAX_SUBJECTS = 20


@service
class RoundStarter:
    task: Task
    destination: Destination
    private_git: PrivateGit

    def find_start(self) -> RoundStart:
        task, repository = self.task, self.private_git.repository
        if task.handed_back:
            return self._from_handback(task.handed_back)
        if task.change is None:
            tip = self.destination.base_tip()
            return self._at(tip, tip)
        by_hand = TaskRefs(repository, task).added_by_hand()
        head = by_hand if by_hand and repository.is_ancestor(task.change.base, by_hand) else task.change.head
        start = self._with_pushed_commits(head)
        if task.catch_up:
            return self._with_newer_base(start)
        # A fix of the base is judged by the base's gates, which somebody else may have mended meanwhile.
        follows_base = task.fixes_base or task.to_take_in.follows_base
        return (self.on_newest_base(start) if follows_base else None) or start

    def on_newest_base(self, start: RoundStart) -> RoundStart | None:
        """The same work, finished or not, with what is new on the base. None if nothing is."""
        tip, commit = self.destination.base_tip(), start.unfinished or start.commit
        if tip == start.base:
            return None
        return self._at(tip, tip) if commit == start.base else self._with_newer_base(start.but(commit=commit))

    def report_of_handback(self, base: str, head: str) -> ImplementerReport:
        """What the implementer last said of finished work, and then the subjects of the operator's commits."""
        task = self.task
        earlier = [f"^{commit}" for commit in (base, task.head) if commit]
        log = self.private_git.git.records("log", "-z", "--no-merges", "--format=%ae %s", head, *earlier)
        commits = (record.decode(errors="replace").partition(" ") for record in log)
        subjects = [f"- {subject}" for email, _, subject in commits if email != OUR_IDENTITY[1]][:_MAX_SUBJECTS]
        said = task.claims.summary if task.claims and task.claims.status == "ready_for_review" else ""
        by_hand = "\n".join([f"By hand, from {task.current_takeover.by}:", *reversed(subjects)]) if subjects else ""
        summary = "\n\n".join(filter(None, (said, by_hand))) or f"Handed back by {task.current_takeover.by}."
        decisions = task.claims.decisions if task.claims else None
        return ImplementerReport(status="ready_for_review", summary=summary, decisions=decisions)

    def _at(self, base: str, commit: str) -> RoundStart:
        return RoundStart(round=self.task.round, base=base, commit=commit, parents=(commit,))

    def _with_newer_base(self, start: RoundStart) -> RoundStart:
        head, onto = start.commit, self.destination.base_tip()
        merged = merge_trees(self.private_git, start.base, head, onto)
        commit = self.private_git.commit(merged.tree, [head, onto], f"Merge {self.task.base_branch}")
        return self._at(onto, commit).but(parents=(head, onto), conflicts=(*start.conflicts, *merged.conflicts))

    def _with_pushed_commits(self, ours: str) -> RoundStart:
        task, repository = self.task, self.private_git.repository
        base, theirs, last = (
            task.current_change.base,
            self.destination.pushed_tip(),
            task.pull.head if task.pull else ours,
        )
        if theirs is None or (repository.is_ancestor(theirs, ours) and not was_rewound(repository, last, ours, theirs)):
            return self._at(base, ours)
        start = self._at(base, theirs)
        if ours != last and not repository.is_ancestor(ours, theirs):
            merged = merge_trees(self.private_git, last, ours, theirs, rules=base)
            # If they rewrote the branch, a parent of ours would bring back the commits that they dropped.
            parents = (ours, theirs) if repository.is_ancestor(last, theirs) else (theirs,)
            commit = self.private_git.commit(merged.tree, parents, f"Merge the commits pushed to {task.branch}")
            start = start.but(commit=commit, parents=parents, conflicts=merged.conflicts)
        # They may have merged in a newer base, or rebased. The change is what the forge would merge.
        return start.but(base=repository.git.maybe("merge-base", start.commit, self.destination.base_tip()) or base)

    def _from_handback(self, work: Handover) -> RoundStart:
        """They may have merged in a newer base, or rebased. The change is whatever the base does not have."""
        repository, commit = self.private_git.repository, work.commit
        given = repository.git("merge-base", work.base, commit)
        newer = repository.git.maybe("merge-base", commit, self.destination.base_tip())
        base = newer if newer and repository.is_ancestor(given, newer) else given
        unresolved = tuple(p for p in work.conflicts if "\n>>>>>>> " in (self.private_git.text(commit, p) or ""))
        if self.task.pull and (start := self._with_pushed_commits(commit)).commit != commit:
            return start.but(conflicts=(*unresolved, *start.conflicts))
        return self._at(base, commit).but(conflicts=unresolved)


def was_rewound(repository: Repository, last: str, ours: str, theirs: str) -> bool:
    """Whether somebody has taken commits off the branch since it was at `last`, which ours would bring back."""
    return repository.is_ancestor(last, ours) and not repository.is_ancestor(last, theirs)
