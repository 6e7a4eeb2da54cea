"""The `run` command."""

from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.foreground import check_ready, run_and_report
from orchestrator.cli.new_task import (
    Attach,
    Base,
    File,
    FixesBase,
    Issue,
    Labels,
    Priority,
    Text,
    all_labels,
    attached_files,
    queue_here,
    text_or_issue,
)
from orchestrator.cli.options import Json
from orchestrator.cli.output import say


def run(
    text: Text = None,
    file: File = None,
    issue: Issue = None,
    labels: Labels = None,
    priority: Priority = 0,
    base: Base = None,
    attach: Attach = None,
    fixes_base: FixesBase = False,
    as_json: Json = False,
) -> None:
    """Add a task and drive it until it needs you. Beside a daemon, hand it over and follow it."""
    wanted, project = text_or_issue(text, file, issue), current_project()
    files = attached_files(attach, file, wanted)
    check_ready(project, base, for_new_task=True)
    task = queue_here(project, wanted, all_labels(labels, fixes_base), priority, (), base, files)
    if not as_json:
        say(f"Task {task.id}: {task.spec.title}")
    run_and_report(project, task.id, as_json)
