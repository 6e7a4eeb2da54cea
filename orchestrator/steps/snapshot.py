"""Turns the implementer's checkout into a committed, classified change."""

import re
from collections.abc import Callable
from functools import partial

from orchestrator.config.settings import Config
from orchestrator.domain.changes import Change, Edit
from orchestrator.domain.tasks import Task
from orchestrator.execution.classify import Classifier
from orchestrator.execution.implementer_checkout import ImplementerCheckout, RoundStart
from orchestrator.project.artifacts import Artifacts
from orchestrator.project.secrets import Secrets
from orchestrator.project.service import service
from orchestrator.review.conflict_markers import example_flags, leaves_conflict
from orchestrator.steps.commit_message import commit_title
from orchestrator.views.documents import dump
from orchestrator.workspace import diffs
from orchestrator.workspace.private_git import PrivateGit

DOCUMENT = re.compile(r"(?i).*\.(md|markdown|rst|adoc)|(.*/)?README(\.txt)?|docs?/(?!.*requirements).*\.txt")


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
        task = self.task
        edits = diffs.edits(self.private_git, start.base, head, self.config.limits.change_size)
        self.implementer.refs.publish(head)
        classifier = Classifier(self.private_git, self.config, task.spec.labels, protect_ci=task.on_forge)
        classification = classifier.classify(edits, start.base, head)
        suspect = {*start.conflicts, *(task.change.unresolved if task.change else ())}
        at_base = partial(self.private_git.text, start.base)
        unresolved = tuple(e.path for e in edits if leaves_conflict(e, at_base, had_conflict=e.path in suspect))
        if examples := tuple(example_flags(edit for edit in edits if edit.path not in unresolved)):
            classification = classification.but(flags=(*classification.flags, *examples))
        self.artifacts.save(task.id, "diff.patch", b"".join(edit.patch for edit in edits))
        self.artifacts.save(task.id, "classification.json", dump(classification.model_dump(mode="json")))
        return Change(
            base=start.base,
            head=head,
            tree=self.private_git.tree_of(head),
            classification=classification,
            delta=classifier.delta(classification, task.panel, start.base, head),
            not_docs=tuple(edit.path for edit in edits if task.role == "gardener" and not _is_documentation(edit)),
            unresolved=unresolved,
        )


def _is_documentation(edit: Edit) -> bool:
    plain_file = edit.content.startswith(("100644", "000000"))
    return plain_file and all(DOCUMENT.fullmatch(path) for path in (edit.path, edit.old_path or edit.path))
