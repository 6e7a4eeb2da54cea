"""The `run` command."""

from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.foreground import check_ready, run_and_report
from orchestrator.cli.new_task import (
    Base,
    File,
    FixesBase,
    Issue,
    Labels,
    Priority,
    Text,
    all_labels,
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
    fixes_base: FixesBase = False,
    as_json: Json = False,
) -> None:
    """Add a task and drive it until it needs you. Beside a daemon, hand it over and follow it."""
    wanted, project = text_or_issue(text, file, issue), current_project()
    check_ready(project, base)
    task = queue_here(project, wanted, all_labels(labels, fixes_base), priority, (), base)
    if not as_json:
        say(f"Task {task.id}: {task.spec.title}")
    run_and_report(project, task.id, as_json)
