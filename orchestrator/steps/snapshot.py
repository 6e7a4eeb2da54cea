"""Turns the implementer's checkout into a committed, classified change."""

from collections.abc import Callable

from orchestrator.config.settings import Config
from orchestrator.domain.changes import Change
from orchestrator.domain.tasks import Task
from orchestrator.execution.implementer_checkout import ImplementerCheckout, RoundStart
from orchestrator.project.artifacts import Artifacts
from orchestrator.project.secrets import Secrets
from orchestrator.project.service import service
from orchestrator.steps.commit_message import commit_title
from orchestrator.steps.inspection import Inspector
from orchestrator.views.documents import dump
from orchestrator.workspace.private_git import PrivateGit


@service
class Snapshots:
    task: Task
    config: Config
    implementer: ImplementerCheckout
    private_git: PrivateGit
    artifacts: Artifacts
    secrets: Callable[[], Secrets]

    def of_checkout(self, start: RoundStart) -> Change:
        task, snapshot = self.task, self.implementer.checkout.snapshot(self.secrets().spellings)
        head = start.commit
        if len(start.parents) > 1 or snapshot.tree != self.private_git.tree_of(start.commit):
            # Only the title. Reviewers can read the log, and some must judge before they see the agent's summary.
            message = f"{commit_title(task)}\n\nRound {task.round}.\n"
            head = self.private_git.commit(snapshot.tree, start.parents, message)
        return self.of_commit(start, head).but(left_out=snapshot.left_out)

    def of_commit(self, start: RoundStart, head: str) -> Change:
        task, inspector = self.task, Inspector(self.task, self.config, self.private_git)
        edits = inspector.edits(start.base, head)
        self.implementer.refs.publish(head)
        change = inspector.inspect(start.base, head, start.conflicts, start.commit)
        self.artifacts.save(task.id, "diff.patch", b"".join(edit.patch for edit in edits))
        self.artifacts.save(task.id, "classification.json", dump(change.classification.model_dump(mode="json")))
        return change.but(delta=inspector.classifier.delta(change.classification, task.panel, start.base, head))
