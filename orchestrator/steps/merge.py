"""The merge step. What lands is the approved tree, or its clean merge with a newer base, checked as a round is."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from orchestrator.config.settings import Config, MergeConfig
from orchestrator.core import guards, merge_queue
from orchestrator.destinations.base import ApprovedMerge, Destination, refusal_fails_step, require_mergeable
from orchestrator.domain.approvals import Approval
from orchestrator.domain.changes import Change
from orchestrator.domain.errors import SigningUnavailable
from orchestrator.domain.events import AboutToMerge, Delayed, MergeAborted, MergeBegan, MergeBounced, StepEnded
from orchestrator.domain.landing import Landing
from orchestrator.domain.tasks import Task
from orchestrator.execution.context import StepContext
from orchestrator.execution.errors import Postponed, StepFailure
from orchestrator.project.recorder import EventRecorder
from orchestrator.project.service import service
from orchestrator.steps.check import ChangeChecker
from orchestrator.steps.commit_message import TASK_TRAILER
from orchestrator.steps.inspection import Inspector
from orchestrator.steps.message_rules import MessageRules
from orchestrator.threads import blocking
from orchestrator.workspace.git import inherit_lock
from orchestrator.workspace.merges import BranchMoved, MergeResult, merge_trees
from orchestrator.workspace.private_git import PrivateGit

TRIES = 10
_MAX_PATHS_IN_COMMAND = 200


@service
class Merge:
    context: StepContext
    task: Task
    approval: Approval
    current_config: Callable[[], Config]
    """Not a frozen one, since the base's rules may change until the moment that it moves."""
    checker_for: Callable[[Change, Config], ChangeChecker]
    messages_for: Callable[[Config], MessageRules]
    destination: Destination
    private_git: PrivateGit
    recorder: EventRecorder
    lock: Path

    async def run(self) -> StepEnded:
        async with self.context.holding(self.lock) as lock:
            if self.task.merge_has_begun:
                with inherit_lock(lock), suppress(BranchMoved):
                    return await self._recover()
                await blocking(self._abort)
                raise Postponed  # It waits for its turn, and for any pause, again.
            for _ in range(TRIES):
                with inherit_lock(lock), suppress(BranchMoved):
                    return await self._attempt()
        raise StepFailure.of("environment", f"{self.task.base_branch} moved {TRIES} times during the merge.")

    async def _recover(self) -> StepEnded:
        """Finish a merge that was cut short. Raises BranchMoved if it has not landed and its check no longer holds."""
        destination, landing = self.destination, self.task.landing
        # Whether it landed must not depend on the config, which may be broken by now.
        only_looking = ApprovedMerge(self.context, self.approval, "", MergeConfig(policy="never"))
        onto = await destination.pool.run(destination.prepare, only_looking)
        if not isinstance(onto, str):
            return onto
        config = await blocking(self.current_config)
        if landing is None or landing.change.base != onto or await blocking(self._is_paused):
            raise BranchMoved
        await blocking(self._require_go_ahead, config)
        merge = await self._with_safe_method(self._approved_merge(config), onto, config)
        if landing.is_empty:
            return await destination.pool.run(destination.already_has, merge, onto)
        tree = (await blocking(self._merge_trees, onto)).tree  # In a fleet, only another host may have it.
        checked = (landing.change.tree, landing.change.path_rules, landing.gate_rules)
        if checked != (tree, config.path_rules, config.rules.gates) or config.merge.policy == "never":
            raise BranchMoved
        try:
            merge, commit = await self._commit(merge, tree, onto, config)
        except SigningUnavailable:
            raise BranchMoved from None  # Nothing has landed, so it waits as a merge that can still be stopped.
        return await destination.pool.run(destination.land, merge, onto, commit)

    async def _attempt(self) -> StepEnded:
        """Raises BranchMoved if the base or its rules change meanwhile."""
        destination, config = self.destination, await blocking(self.current_config)
        merge = self._approved_merge(config)
        if config.merge.policy == "never":
            await blocking(self._require_go_ahead, config)
            return await destination.pool.run(destination.leave_unmerged, merge)
        await blocking(self.context.log, "merge", "begins", destination.describe(merge))
        onto = await destination.pool.run(destination.prepare, merge)
        if not isinstance(onto, str):
            return onto
        await blocking(self._require_go_ahead, config)
        ending = await self._merge_onto(await self._with_safe_method(merge, onto, config), onto, config)
        if isinstance(ending, MergeBounced):
            return await destination.pool.run(destination.on_failure, merge, ending)
        return ending

    async def _merge_onto(self, merge: ApprovedMerge, onto: str, config: Config) -> StepEnded:
        destination, task = self.destination, self.task
        merged = await blocking(self._merge_trees, onto)
        if merged.conflicts:
            return await blocking(self._conflict, onto, merged.conflicts)
        if merged.tree == await blocking(self.private_git.tree_of, onto):
            await blocking(self._begin, Landing(change=Change(base=onto, head=onto, tree=merged.tree)), config)
            return await destination.pool.run(destination.already_has, merge, onto)
        if not await blocking(destination.can_land_on, onto):
            return MergeBounced(step=self.context.key, onto=onto)
        merge, commit = await self._commit(merge, merged.tree, onto, config)
        landing = (await self._check(onto, commit, merged.tree, config)).but(gate_rules=config.rules.gates)
        if guards.objection_to(task, landing):
            return MergeBounced(step=self.context.key, onto=onto, landing=landing)
        # The gates can take long, so everything is asked again after them.
        if not landing.is_reused and (now := await destination.pool.run(destination.prepare, merge)) != onto:
            if isinstance(now, str):
                raise BranchMoved
            return now
        await blocking(self._begin, landing, config)
        try:
            return await destination.pool.run(destination.land, merge, onto, commit)
        except BranchMoved:
            await blocking(self._abort)
            raise

    async def _check(self, onto: str, commit: str, tree: str, config: Config) -> Landing:
        task, approved = self.task, self.task.current_change
        # A merge on a forge may have had to wait after its check, as for CI on an updated branch.
        if task.on_forge and (last := task.landing) and last.gates and not guards.objection_to(task, last):
            checked = (last.change.base, last.change.tree, last.change.path_rules, last.gate_rules)
            if checked == (onto, tree, config.path_rules, config.rules.gates):
                return last
        is_same_tree = tree == approved.tree
        has_passed = is_same_tree and task.passed_under == config.rules.gates
        if has_passed and approved.path_rules == config.path_rules:
            return Landing(change=approved.but(base=onto, head=commit, delta=None), gates=task.gates, is_reused=True)
        change = await blocking(Inspector(task, config, self.private_git).inspect, onto, commit)
        if has_passed or guards.unwaived(task, change):  # As in a round, no gate runs on an unwaived protected path.
            return Landing(change=change, gates=task.gates if has_passed else ())
        checker = await blocking(self.checker_for, change, config)
        return Landing(change=change, gates=await checker.check(f"onto-{onto[:12]}"))

    def _require_go_ahead(self, config: Config) -> None:
        now = AboutToMerge(still_automatic=config.merge.policy == "auto", requires_evidence=config.evidence.required)
        require_mergeable(self.task, now)
        if self._is_paused():
            raise Postponed

    def _is_paused(self) -> bool:
        pause = self.recorder.host.store.reader.pauses().get(None)
        return pause is not None and merge_queue.is_stopped_by(pause, self.task, unattended=self.context.unattended)

    def _approved_merge(self, config: Config) -> ApprovedMerge:
        """It gets its message in `_commit`."""
        return ApprovedMerge(self.context, self.approval, "", config.merge)

    def _merge_trees(self, onto: str) -> MergeResult:
        git, base, head = self.private_git, self.task.current_change.base, self.approval.head
        merged = merge_trees(git, base, head, onto)
        # If somebody merged the branch by hand, their later edits stand. Only a person's approval undoes their revert.
        if onto != base and (merged.conflicts or self.approval.is_automatic) and git.repository.is_ancestor(head, onto):
            return MergeResult(git.tree_of(onto))
        return merged

    def _begin(self, landing: Landing, config: Config) -> None:
        """The point of no return. If an operator's command came first, this raises Stale and nothing lands."""
        if self.current_config() != config:
            raise BranchMoved
        self._require_go_ahead(config)
        with refusal_fails_step():
            self.recorder.advance(self.task.id, MergeBegan(step=self.context.key, landing=landing))

    def _abort(self) -> None:
        self.recorder.advance(self.task.id, MergeAborted(step=self.context.key))

    def _conflict(self, onto: str, paths: tuple[str, ...]) -> MergeBounced:
        commits = (f"--grep=^{TASK_TRAILER}: ", "--first-parent", f"{self.task.current_change.base}..{onto}")
        touching = (f":(top,literal){path}" for path in paths[:_MAX_PATHS_IN_COMMAND])
        return MergeBounced(
            step=self.context.key,
            onto=onto,
            conflicts=paths,
            with_sibling=bool(self.private_git.repository.git("rev-list", "-1", *commits, "--", *touching)),
            is_first=self._is_first(),
        )

    def _is_first(self) -> bool:
        position = self.recorder.host.store.merge_queue.positions().get(self.task.id)
        return position is None or position.number == 1

    async def _with_safe_method(self, merge: ApprovedMerge, onto: str, config: Config) -> ApprovedMerge:
        """A squash, if the task's history must not land. A forge judges a pull request's commits by its own rules."""
        task, method = self.task, merge.config.method
        if method == "squash":
            return merge
        messages = await blocking(self.messages_for, config)
        if method == "merge" and await blocking(self._brings_back_dropped_commits, onto):
            why = f"{task.base_branch} has been rewritten"
        elif not task.on_forge and await messages.refuses_history(self.approval.head, onto):
            why = f"{task.branch} has commits that break the rules"
        else:
            return merge
        await blocking(self.context.log, "merge", "notice", f"squashing, since {why}")
        return replace(merge, config=merge.config.but(method="squash"))

    def _brings_back_dropped_commits(self, onto: str) -> bool:
        is_ancestor, change = self.private_git.repository.is_ancestor, self.task.current_change
        bases = {*change.earlier_bases, change.base} - {onto}
        return any(is_ancestor(base, self.approval.head) and not is_ancestor(base, onto) for base in bases)

    async def _commit(self, merge: ApprovedMerge, tree: str, onto: str, config: Config) -> tuple[ApprovedMerge, str]:
        """The merge with its checked message, and its commit. A forge makes its own, so ours is then only a draft."""
        messages = await blocking(self.messages_for, config)
        merge = replace(merge, message=await messages.to_land(self.approval, onto))
        parents = [onto, self.approval.head] if merge.config.method == "merge" else [onto]
        make = self.private_git.commit if self.task.on_forge else messages.committer.commit
        commit = await blocking(make, tree, parents, merge.message)
        if self.task.waiting_for == "signing" and not self.task.on_forge:  # That is over, and the gates may take long.
            await blocking(self.recorder.advance, self.task.id, Delayed(delay=None))
        return merge, commit
