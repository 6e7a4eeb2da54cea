"""The `add` command."""

from orchestrator.cli.clients.connect import connect, current_project
from orchestrator.cli.new_task import (
    After,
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
from orchestrator.cli.options import Json, Url
from orchestrator.cli.outcome import report_task
from orchestrator.domain.errors import SetupError


def add(
    text: Text = None,
    file: File = None,
    issue: Issue = None,
    labels: Labels = None,
    priority: Priority = 0,
    after: After = None,
    base: Base = None,
    attach: Attach = None,
    fixes_base: FixesBase = False,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """Queue a task."""
    from orchestrator.actions.commands.table import Add
    from orchestrator.actions.commands.uploads import Upload

    wanted, labels = text_or_issue(text, file, issue), all_labels(labels, fixes_base)
    files = attached_files(attach, file, wanted)
    if isinstance(wanted, str):
        command = Add(text=wanted, labels=tuple(labels), priority=priority, after=tuple(after or ()), base=base)
        report_task(connect(remote).run(command.but(attachments=tuple(map(Upload.of, files)))), as_json)
    elif remote is None:
        report_task(queue_here(current_project(), wanted, labels, priority, after or (), base, files), as_json)
    else:
        raise SetupError("usage", "--issue is not available with --remote. Label the issue, and the daemon takes it.")
