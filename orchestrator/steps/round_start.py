"""Makes the commit that work goes on from: the task's own, with people's commits and any newer base merged in."""

from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrator.destinations.base import Destination
from orchestrator.domain.changes import HandEdit
from orchestrator.domain.reports import ImplementerReport
from orchestrator.domain.tasks import Task
from orchestrator.execution.implementer_checkout import RoundStart
from orchestrator.execution.reconcile import Reconciler
from orchestrator.project.artifacts import Artifacts
from orchestrator.project.independent_tests import as_replacements, read_tests
from orchestrator.project.service import service
from orchestrator.workspace.merges import merge_trees
from orchestrator.workspace.private_git import PrivateGit
from orchestrator.workspace.repository import OUR_IDENTITY, Repository
from orchestrator.workspace.task_refs import NewCommits
from orchestrator.workspace.variants import commit_variant

_MAX_SUBJECTS = 20


@service
class RoundStarter:
    task: Task
    destination: Destination
    private_git: PrivateGit
    reconciler: Reconciler
    artifacts: Artifacts

    def find_start(self, in_checkout: RoundStart | None) -> RoundStart:
        task, standing = self.task, self.reconciler.reconcile(in_checkout)
        start = self._with_pushed(self._with_branch(self._own_work(standing.work), standing.on_branch))
        # A fix of the base is judged by the base's gates, which somebody else may have mended meanwhile.
        follows_base = (task.fixes_base or task.to_take_in.follows_base) and not start.conflicts
        # A round that was cut short in the middle of a conflict finishes that one first.
        must_catch_up = task.catch_up and not (start.unfinished and start.conflicts)
        return self._with_tests(self._with_newer_base(start) if follows_base or must_catch_up else start)

    def with_commits_made_meanwhile(self, finished: RoundStart) -> RoundStart:
        return self._with_branch(finished, self.reconciler.reconcile(finished).on_branch)

    def report_of_handback(self, base: str, head: str) -> ImplementerReport:
        """What the implementer last said of finished work, and then the subjects of the operator's commits."""
        task = self.task
        earlier = [f"^{commit}" for commit in (base, task.head, task.handed_back and task.handed_back.given) if commit]
        log = self.private_git.git.records("log", "-z", "--no-merges", "--format=%ae %s", head, *earlier)
        commits = (record.decode(errors="replace").partition(" ") for record in log)
        subjects = [f"- {subject}" for email, _, subject in commits if email != OUR_IDENTITY[1]][:_MAX_SUBJECTS]
        said = task.claims.summary if task.claims and task.claims.status == "ready_for_review" else ""
        by_hand = "\n".join([f"By hand, from {task.current_takeover.by}:", *reversed(subjects)]) if subjects else ""
        summary = "\n\n".join(filter(None, (said, by_hand))) or f"Handed back by {task.current_takeover.by}."
        report = ImplementerReport(status="ready_for_review", summary=summary)
        if claims := task.claims:  # Of what it said of each criterion, only the tests are kept, since those are run.
            named = tuple(each.but(met=None, evidence=None) for each in claims.criteria or () if each.tests)
            report = report.but(decisions=claims.decisions, criteria=named or None, refactor=claims.refactor)
            report = report.but(commit_message=claims.commit_message)
        return report

    def _own_work(self, work: RoundStart | None) -> RoundStart:
        task, handover = self.task, self.task.handed_back
        if work and handover and work.commit == handover.commit:
            self.reconciler.keep_if_replaced(handover.given or task.head, work.commit)
            base = self._base_of(work.commit, work.base)
            by_hand = tuple(edit.but(base=base) if edit.new == work.commit else edit for edit in work.by_hand)
            return work.on_base(base).but(by_hand=by_hand)
        if work and (task.change or work.newest != work.base):
            return work
        tip = self.destination.base_tip()  # With no work yet, nothing ties the task to an older base.
        return work if work and work.base == tip else RoundStart.at(task.round, tip, tip)

    def _with_branch(self, start: RoundStart, new: NewCommits | None) -> RoundStart:
        if new is None:
            return start
        if self._merge_base(start.newest, new.tip) is None:
            what, why = f"commits on {self.task.branch}", f"they share no history with {self.task.base_branch}"
            self.reconciler.keeper.keep(new.tip, what, why, may_belong=True)
        else:
            start = self._take_in(start, new)
        return start.but(branch_tip=new.tip)

    def _with_pushed(self, start: RoundStart) -> RoundStart:
        task, repository, ours = self.task, self.private_git.repository, start.newest
        may_be_pushed = task.pull or (task.change and not task.handed_back)
        if not may_be_pushed or (theirs := self.destination.pushed_tip()) is None:
            return start
        last = self.reconciler.keeper.refs.last_pushed(theirs) or ours
        if repository.is_ancestor(theirs, ours) and not was_rewound(repository, last, ours, theirs):
            return start
        start = self._take_in(start, NewCommits(theirs, last))
        # Whatever has become of our base, the change is what the forge would merge.
        return start.on_base(self._merge_base(start.commit, self.destination.base_tip()) or start.base)

    def _take_in(self, start: RoundStart, new: NewCommits) -> RoundStart:
        """Apply to our work what somebody has changed on a branch."""
        is_ancestor, ours, theirs = self.private_git.repository.is_ancestor, start.newest, new.tip
        shared = self._merge_base(ours, theirs) or start.base
        # They may have pulled in newer work of ours, which is then no change of theirs.
        since = shared if new.since is None or is_ancestor(new.since, shared) else new.since
        old_base = self._merge_base(since, start.base) or start.base
        edit = HandEdit(old_base=old_base, old=since, base=self._base_of(theirs, old_base), new=theirs)
        if since == ours:
            taken = start.moved_to(theirs).on_base(edit.base)
        else:
            merged = merge_trees(self.private_git, since, ours, theirs, rules=start.base)
            # If they rewrote the branch, a parent of ours would bring back the commits that they dropped.
            newer_base = [start.base] * (old_base != start.base)
            parents = (ours, theirs) if is_ancestor(since, theirs) else (theirs, *newer_base)
            commit = self.private_git.commit(merged.tree, parents, f"Merge the commits made on {self.task.branch}")
            base = start.base if edit.base == old_base else self._base_of(commit, start.base)
            taken = start.moved_to(commit, *parents).on_base(base).but(conflicts=(*start.conflicts, *merged.conflicts))
        for earlier in dict.fromkeys((ours, since)):
            self.reconciler.keep_if_replaced(earlier, taken.commit)
        return taken.but(by_hand=(*start.by_hand, edit))

    def _with_newer_base(self, start: RoundStart) -> RoundStart:
        head, onto = start.newest, self.destination.base_tip()
        if onto == start.base:
            return start
        if head == start.base:
            return start.moved_to(onto).on_base(onto)
        merged = merge_trees(self.private_git, start.base, head, onto)
        commit = self.private_git.commit(merged.tree, [head, onto], f"Merge branch '{self.task.base_branch}'")
        return start.moved_to(commit, head, onto).on_base(onto).but(conflicts=(*start.conflicts, *merged.conflicts))

    def _with_tests(self, start: RoundStart) -> RoundStart:
        """The tester's, if the operator has asked. They are merged, since the change may have edited the same files."""
        task, git, ours = self.task, self.private_git, start.newest
        if not (task.to_take_in.adds_tests and task.independent_tests) or start.has_tests:
            return start
        written = read_tests(self.artifacts, task.id, task.independent_tests)
        sides = ({file.path: file.before for file in written.files}, as_replacements(written))
        with TemporaryDirectory() as folder:
            old, new = (commit_variant(git, Path(folder, "index"), ours, files) for files in sides)
        merged = merge_trees(git, old, ours, new, rules=start.base)
        commit = git.commit(merged.tree, [ours], "Add the tester's tests")
        return start.moved_to(commit).but(conflicts=(*start.conflicts, *merged.conflicts), has_tests=True)

    def _base_of(self, commit: str, old_base: str) -> str:
        """A person may have merged in a newer base, or rebased. The change is whatever the base does not have."""
        given = self._merge_base(old_base, commit) or old_base
        newer = self._merge_base(commit, self.destination.base_tip())
        return newer if newer and self.private_git.repository.is_ancestor(given, newer) else given

    def _merge_base(self, one: str, other: str) -> str | None:
        return self.private_git.repository.git.maybe("merge-base", one, other)


def was_rewound(repository: Repository, last: str, ours: str, theirs: str) -> bool:
    """Whether somebody has taken commits off the branch since it was at `last`, which ours would bring back."""
    return repository.is_ancestor(last, ours) and not repository.is_ancestor(last, theirs)
