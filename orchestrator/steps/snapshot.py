"""Turns the implementer's checkout into a frozen, classified change."""

import re

from orchestrator.domain.changes import Change, Edit
from orchestrator.execution.classify import Classifier
from orchestrator.execution.context import Context
from orchestrator.execution.implementer_checkout import ImplementerCheckout, Start
from orchestrator.forges.markup import safe_in_commit
from orchestrator.views.documents import dump
from orchestrator.workspace import diffs

_MARKER = re.compile(r"(<{7}|>{7}) [0-9a-f]{7}")
DOCUMENT = re.compile(r"(?i).*\.(md|markdown|rst|adoc)|(.*/)?README(\.txt)?|docs?/(?!.*requirements).*\.txt")


def freeze(context: Context, desk: ImplementerCheckout, start: Start) -> Change:
    task, project = context.task, context.project
    snapshot = desk.checkout.snapshot(context.confinement.secrets_now().spellings)
    head = start.commit
    if len(start.parents) > 1 or snapshot.tree != project.private_git.tree_of(start.commit):
        # Only the title: reviewers can read the log, and a first pass must not find the claims there.
        message = f"{task.spec.title}\n\nRound {task.round}.\n"
        head = project.private_git.commit(
            snapshot.tree, start.parents, safe_in_commit(message) if task.on_forge else message
        )
    return measure(context, desk, start, head).but(left_out=snapshot.left_out)


def measure(context: Context, desk: ImplementerCheckout, start: Start, head: str) -> Change:
    task, project = context.task, context.project
    desk.refs.publish(head)
    edits = diffs.edits(project.private_git, start.base, head)
    ruler = Classifier(project.private_git, context.config, task.spec.labels, protect_ci=task.on_forge)
    classification = ruler.classified(edits, start.base, head)
    project.artifacts.save(task.id, "diff.patch", b"".join(edit.patch for edit in edits))
    project.artifacts.save(task.id, "classification.json", dump(classification.model_dump(mode="json")))
    suspect = {*start.conflicts, *(task.change.unresolved if task.change else ())}
    return Change(
        base=start.base,
        head=head,
        tree=project.private_git.tree_of(head),
        classification=classification,
        delta=ruler.delta(classification, task.panel, start.base, head),
        not_docs=tuple(edit.path for edit in edits if task.role == "gardener" and not _is_documentation(edit)),
        unresolved=tuple(e.path for e in edits if e.path in suspect and any(_MARKER.match(t) for _, t in e.added)),
    )


def _is_documentation(edit: Edit) -> bool:
    plain_file = edit.content.startswith(("100644", "000000"))
    return plain_file and all(DOCUMENT.fullmatch(path) for path in (edit.path, edit.old_path or edit.path))
