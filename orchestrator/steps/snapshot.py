"""Turns the implementer's checkout into a committed, classified change."""

from collections.abc import Iterator, Sequence

from orchestrator.config.settings import Config
from orchestrator.domain.changes import Change, Edit, Flag, HandEdit
from orchestrator.domain.commit_messages import CommitMessage
from orchestrator.domain.tasks import Task
from orchestrator.execution.implementer_checkout import ImplementerCheckout, RoundStart
from orchestrator.project.artifacts import Artifacts
from orchestrator.project.committer import Committer
from orchestrator.project.service import service
from orchestrator.review.hand_edits import undone
from orchestrator.steps.commit_message import commit_title
from orchestrator.steps.inspection import Inspector
from orchestrator.steps.round_start import RoundStarter
from orchestrator.views.documents import dump
from orchestrator.workspace import diffs
from orchestrator.workspace.private_git import PrivateGit


@service
class Snapshots:
    task: Task
    config: Config
    implementer: ImplementerCheckout
    starter: RoundStarter
    committer: Committer
    private_git: PrivateGit
    artifacts: Artifacts

    def of_checkout(self, message: CommitMessage) -> Change:
        """With any commits that were made on the task's branch during the round."""
        start = self.implementer.start
        # No body. Reviewers can read the log, and some must judge before they see the agent's summary.
        subject = message.subject if message.is_proposed else commit_title(self.task)
        finished, snapshot = self.implementer.commit(f"{subject}\n\nRound {self.task.round}.\n")
        whole = self.starter.with_commits_made_meanwhile(finished)
        if whole.commit != finished.commit:
            self.implementer.prepare(whole.but(parents=(whole.commit,)))
        # A conflict is compared with the commit that first had it, to see whether anybody has touched it.
        began_at = start.commit if whole.conflicts == start.conflicts else whole.commit
        return self.of_commit(whole.but(commit=began_at), whole.commit, message).but(left_out=snapshot.left_out)

    def of_commit(self, start: RoundStart, head: str, message: CommitMessage) -> Change:
        task, inspector = self.task, Inspector(self.task, self.config, self.private_git)
        head = self.committer.without_drafts(head, start.base, message)
        edits = inspector.edits(start.base, head)
        self.implementer.refs.publish(head, start.branch_tip)
        change = inspector.inspect(start.base, head, start.conflicts, start.commit)
        flags = (*change.classification.flags, *self._undone(start.by_hand, edits))
        change = change.but(classification=change.classification.but(flags=flags), by_hand=start.by_hand)
        brought_in = tuple(self.starter.reconciler.side_work.brought_in(head, start.base))
        change = change.but(earlier_bases=start.earlier_bases, brought_in=brought_in)
        self.artifacts.save(task.id, "diff.patch", b"".join(edit.patch for edit in edits))
        self.artifacts.save(task.id, "classification.json", dump(change.classification.model_dump(mode="json")))
        return change.but(delta=inspector.classifier.delta(change.classification, task.panel, start.base, head))

    def _undone(self, by_hand: Sequence[HandEdit], edits: Sequence[Edit]) -> Iterator[Flag]:
        git = self.private_git
        return undone(((diffs.edits(git, e.old_base, e.old), diffs.edits(git, e.base, e.new)) for e in by_hand), edits)
