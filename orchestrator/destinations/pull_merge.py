"""Has the forge merge a checked pull request, in whatever way the base branch's rules allow."""

from orchestrator.destinations.base import ApprovedMerge
from orchestrator.destinations.branch_update import BranchUpdater
from orchestrator.destinations.merge_group import MergeGroup
from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable
from orchestrator.domain.events import Merged, MergeHeldBack, StepEnded
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing, one_line
from orchestrator.execution.errors import StepFailure
from orchestrator.forge_sync import ci, obstacles
from orchestrator.forge_sync.conversation import ForgeConversation
from orchestrator.forge_sync.inbound import note_ungated
from orchestrator.forge_sync.outbound import set_status
from orchestrator.forges.base import BranchOutdated, MergeBlocked
from orchestrator.forges.models import BranchProtection, Pull, Thread
from orchestrator.project.project import Project
from orchestrator.project.service import service
from orchestrator.workspace.merges import BranchMoved


@service
class PullMerge:
    project: Project
    task: Task
    merge: ApprovedMerge

    def land(self, onto: str, tree: str) -> StepEnded:
        """`tree` is what has been checked on `onto`."""
        project, task, forge = self.project, self.task, self.project.forge()
        rules, updater = forge.protection(task.base_branch), BranchUpdater(project, task, self.merge)
        method = self._method(rules)
        is_outdated = rules.up_to_date and not rules.merge_queue and updater.is_behind(onto)
        if is_outdated or not updater.would_land_as(tree, onto, method):
            return updater.push(tree, onto, method)
        if task.pull_request.update:
            set_status(project, task, task.pull_request.tip)
        open_threads = obstacles.resolve_own_threads(project, task) if rules.resolved_threads else []
        # This is taken first, so that whatever changes after the forge's answer counts as a change.
        pull = forge.pull(task.pull_request.number)
        fingerprint = obstacles.fingerprint(task, pull, ForgeConversation(project, task))
        try:
            self._respect(rules, pull, open_threads)
            return self._enqueue() if rules.merge_queue else self._merge(method, tree)
        except (BranchOutdated, MergeBlocked) as error:
            if isinstance(error, BranchOutdated) and updater.is_behind(onto):
                return updater.push(tree, onto, method)
            if project.remote().tip(task.base_branch) != onto:
                raise BranchMoved from None
            return MergeHeldBack(step=self.merge.context.key, reason=error.message, fingerprint=fingerprint)

    def _method(self, rules: BranchProtection) -> str:
        wanted, branch = self.merge.config.method, self.task.base_branch
        if (method := rules.method_for(wanted)) is None:
            allowed = listing(rules.methods) or "no method"
            raise StepFailure.of("environment", f"It is to land by {wanted}, but {branch} allows {allowed}.")
        if method != wanted:
            self.merge.context.log("merge", "notice", f"by {method}, since the rules of {branch} leave no {wanted}")
        return method

    def _respect(self, rules: BranchProtection, pull: Pull, open_threads: list[Thread]) -> None:
        """The forge itself would let an administrator's token merge in spite of these."""
        if open_threads:
            places = (one_line(f"{t.path}:{t.line}" if t.line else t.path, 120) for t in open_threads)
            raise MergeBlocked(f"{self.task.base_branch} requires every thread to be resolved: {listing(places)}")
        if pull.merge_state == "clear" or rules.merge_queue:
            return
        if pull.merge_state == "behind":  # Of classic protection, most tokens cannot read this rule.
            raise BranchOutdated(f"{self.task.base_branch} requires the branch to be up to date")
        if not ci.read(self.project, self.task).has_unseen:
            return
        refusal = BranchOutdated if pull.merge_state == "conflict" else MergeBlocked
        raise refusal("The token cannot read a required check, and the forge does not report its rules as met")

    def _enqueue(self) -> StepEnded:
        self.project.host.check_lease()
        self.project.forge().enqueue(self.task.pull_request.number, self.task.pull_request.tip)
        return MergeGroup(self.project, self.task, self.merge).waiting()

    def _merge(self, method: str, tree: str) -> Merged:
        forge, pull, merge = self.project.forge(), self.task.pull_request, self.merge
        self.project.host.check_lease()
        try:
            forge.merge(pull.number, pull.tip, method, merge.context.secrets.mask(merge.message))
        except ForgeRefused:
            if forge.pull(pull.number).state != "merged":
                raise
        if (landed := forge.pull(pull.number).merge_commit) is None:
            raise ForgeUnavailable("transient", "the forge has yet to report the merge")
        note_ungated(self.project, self.task, landed, tree)
        return merge.merged(landed)
