"""The `dismiss` command."""

from typing import Annotated

import typer

from orchestrator.cli import completion
from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Json, Message, TaskId, Url
from orchestrator.cli.outcome import report_task
from orchestrator.cli.output import print_json, say
from orchestrator.cli.render.rules import describe_rule


def dismiss(
    task_id: TaskId,
    finding: Annotated[
        str, typer.Argument(help="Its id, such as F1.", show_default=False, autocompletion=completion.findings)
    ],
    message: Message,
    always: Annotated[bool, typer.Option("--always", help="Make it a standing rule, for every change.")] = False,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """Overrule a finding for good."""
    from orchestrator.actions import tasks
    from orchestrator.actions.commands.table import Dismiss, ListRules
    from orchestrator.actions.rules import rule_json
    from orchestrator.views.documents import task_json

    client = connect(remote)
    task = client.run(Dismiss(task_id=task_id, finding=finding, message=message, always=always))
    if not always:
        report_task(task, as_json)
        return
    made_from = (task.id, tasks.finding_id(finding))
    rule = next((rule for rule in client.run(ListRules()) if (rule.task, rule.finding) == made_from), None)
    if as_json:
        print_json(task_json(task) | {"rule": rule and rule_json(rule)})
        return
    if rule:
        say(f"A standing rule, until `agent-flow rules remove {rule.id}`:\n{describe_rule(rule)}\n")
    report_task(task, as_json)
