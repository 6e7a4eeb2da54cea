"""The hand-over step: stop the agents, and turn what they have done into one commit for the operator."""

from collections.abc import Callable

from orchestrator.domain.errors import FlowError, SigningUnavailable
from orchestrator.domain.events import HandedOver
from orchestrator.domain.rounds import Handover
from orchestrator.execution.context import StepContext
from orchestrator.execution.implementer_checkout import ImplementerCheckout, RoundStart
from orchestrator.execution.orphans import OtherSteps
from orchestrator.project.committer import Committer
from orchestrator.project.service import service
from orchestrator.steps.round_start import RoundStarter
from orchestrator.workspace.message_hooks import find_hooks
from orchestrator.workspace.task_refs import BY_HAND


@service
class HandOver:
    context: StepContext
    other_steps: OtherSteps
    implementer: ImplementerCheckout
    starter: RoundStarter
    committer: Callable[[], Committer]

    async def run(self) -> HandedOver:
        await self.other_steps.stop()
        return await self.starter.destination.pool.run(self._hand_over)

    def _hand_over(self) -> HandedOver:
        implementer, change = self.implementer, self.implementer.task.change
        in_checkout, left_out = implementer.rescue(), change.left_out if change else ()
        if in_checkout and in_checkout.is_checked_out and implementer.checkout.exists:
            left_out = implementer.snapshot().left_out
        start = self.starter.find_start(in_checkout)
        commit, needs_amending = self._without_drafts(start)
        for name in (BY_HAND, "handed-over"):  # The first will be moved to what the operator hands back.
            implementer.refs.pin(name, commit)
        work = Handover(
            base=start.base,
            commit=commit,
            conflicts=start.conflicts,
            left_out=left_out,
            branch_tip=start.branch_tip,
            by_hand=start.by_hand,
            earlier_bases=start.earlier_bases,
            needs_amending=needs_amending,
        )
        return HandedOver(step=self.context.key, work=work)

    def _without_drafts(self, start: RoundStart) -> tuple[str, str | None]:
        """The commit, and why it needs amending. It will stay in the history, but nothing may hold it up."""
        message = self.implementer.task.commit_message
        try:
            committer = self.committer()
            commit = committer.without_drafts(start.newest, start.base, message)
        except FlowError as error:
            self.context.log("git", "notice", f"its unfinished work is handed over as a plain commit: {error.message}")
            is_unsigned = start.unfinished and isinstance(error, SigningUnavailable)
            return start.newest, "is not signed" if is_unsigned else None
        rules = committer.config.commit
        is_unchecked = start.unfinished and committer.shows_history and not (message and message.on_branch)
        if is_unchecked and (rules.subject or (rules.hook and find_hooks(self.starter.private_git, start.base))):
            return commit, "has a message that the repository's rules have not checked"
        return commit, None
