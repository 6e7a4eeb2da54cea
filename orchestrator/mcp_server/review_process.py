"""Runs one review for `review.py`, and prints its JSON. Its argument is a `Request`."""

import json
import os
import signal
import sys
import threading
import time
from contextlib import redirect_stdout
from pathlib import Path

from orchestrator.bootstrap import open_project
from orchestrator.domain.errors import FlowError, explained
from orchestrator.domain.model import Model
from orchestrator.mcp_server.review_files import ReviewFiles
from orchestrator.project.project import Project
from orchestrator.project.scratch import scratch_folder
from orchestrator.project.task_log import FileTaskLog, LogEntry
from orchestrator.standalone.options import ReviewOptions
from orchestrator.standalone.outcome import document, failure_document
from orchestrator.standalone.targets import find_source
from orchestrator.standalone.verdicts import known_outcome
from orchestrator.views.documents import Json

_POLL_SECONDS = 0.2


class Request(Model):
    options: ReviewOptions
    actor: str
    lock: int
    """The inherited descriptor that shows this process to be running."""


def known_result(project: Project, options: ReviewOptions) -> Json | None:
    with scratch_folder(project.state, "review") as scratch:
        known = known_outcome(find_source(project, options, scratch), options)
    return document(known) if known else None


def _review(request: Request) -> Json:
    from orchestrator.standalone.run import review_source

    try:
        project = open_project(Path.cwd())
        files = ReviewFiles(project)
        progress = FileTaskLog(files.progress)
        threading.Thread(target=_stop_when_asked, args=(files.stop,), daemon=True).start()

        def show(entry: LogEntry) -> None:
            if entry.kind != "output":
                progress.append(entry)

        with scratch_folder(project.state, "review") as scratch:
            source = find_source(project, request.options, scratch)
            source.project.operator = request.actor
            return document(review_source(source, request.options, show, print))
    except (FlowError, OSError) as error:
        return failure_document(explained(error))


def _stop_when_asked(stop: Path) -> None:
    """As with Ctrl-C, the reviewers are ended and their cost is counted."""
    while not stop.exists():
        time.sleep(_POLL_SECONDS)
    os.kill(os.getpid(), signal.SIGTERM)


def _main() -> None:
    request = Request.model_validate_json(sys.argv[1])
    os.set_inheritable(request.lock, False)
    with redirect_stdout(sys.stderr):
        result = _review(request)
    print(json.dumps(result))


if __name__ == "__main__":
    _main()
