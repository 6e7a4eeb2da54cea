"""The `tests` command."""

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Json, TaskId, Url
from orchestrator.cli.output import print_json


def tests(task_id: TaskId, remote: Url = None, as_json: Json = False) -> None:  # noqa: PT028
    """Print the tester's tests, and the output of their latest run."""
    from orchestrator.actions.commands.table import ShowTests
    from orchestrator.cli.render.text import print_diff, print_line, print_section

    shown = connect(remote).run(ShowTests(task_id=task_id))
    if as_json:
        print_json(ShowTests.document(shown))
        return
    print_line(f"Task {shown.id}: {shown.detail}", "bold")
    if shown.diff:
        print_diff(f"\n{shown.diff}")
    print_section("Not kept", shown.left_out)
    print_section("Output", shown.output.splitlines())
