"""Runs one review for `review.py`, and prints its JSON. Arguments: a `Request`, and the file for its progress."""

import json
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

from orchestrator.bootstrap import open_project
from orchestrator.domain.errors import FlowError, explained
from orchestrator.domain.model import Model
from orchestrator.project.project import Project
from orchestrator.project.scratch import scratch_folder
from orchestrator.project.task_log import FileTaskLog, LogEntry
from orchestrator.standalone.options import ReviewOptions
from orchestrator.standalone.outcome import Outcome, document, failure_document
from orchestrator.standalone.targets import find_source
from orchestrator.views.documents import Json


class Request(Model):
    options: ReviewOptions
    actor: str
    lock: int
    """The inherited descriptor that shows this process to be running."""


def known_result(project: Project, options: ReviewOptions) -> Json | None:
    """The last review's, if the same panel has judged these very files.

    Asking again would pay twice, and would let an agent ask until a reviewer withdraws its finding.
    """
    with scratch_folder(project.state, "review") as scratch:
        source = find_source(project, options, scratch)
        target, last = source.target, project.store.reviews.of(source.target)
        if last is None or last.change is None or last.verdict is None:
            return None
        source.project.choose_panel((), has_claims=False)
        lenses = tuple(f"{entry.name}: {entry.lens}" for entry in source.project.config().reviewers)
    is_the_same = (
        (last.change.base, last.change.tree) == (target.base, project.private_git.tree_of(target.head))
        and (target.scope == "working-tree" or last.change.head == target.head)  # Messages may hold criteria.
        and last.change.left_out == source.left_out
        and last.lenses == lenses
        and (last.rules.evidence.enabled or not options.evidence)
    )
    return document(Outcome(last, source.notes, source.caveat)) if is_the_same else None


def _review(request: Request, progress: FileTaskLog) -> Json:
    from orchestrator.standalone.run import review_source

    def show(entry: LogEntry) -> None:
        if entry.kind != "output":
            progress.append(entry)

    try:
        project = open_project(Path.cwd())
        with scratch_folder(project.state, "review") as scratch:
            source = find_source(project, request.options, scratch)
            source.project.operator = request.actor
            return document(review_source(source, request.options, show, print))
    except (FlowError, OSError) as error:
        return failure_document(explained(error))


def _main() -> None:
    request = Request.model_validate_json(sys.argv[1])
    os.set_inheritable(request.lock, False)
    with redirect_stdout(sys.stderr):
        result = _review(request, FileTaskLog(Path(sys.argv[2])))
    print(json.dumps(result))


if __name__ == "__main__":
    _main()
