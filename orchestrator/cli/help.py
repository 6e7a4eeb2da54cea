"""What `--help` adds to a command's own declaration. It is loaded only when help is printed."""

from typing import Any

import typer

EXAMPLES: dict[str, dict[str, str]] = {
    "": {
        "demo": "See a whole run, with no account",
        "init": "Set up this repository",
        'run "Retry failed uploads"': "Have one change made and reviewed",
        "review": "Have your own work reviewed",
    },
    "init": {
        "init": "Write agent-flow.toml from what is detected here",
        "init --force": "Detect again, and replace the file",
    },
    "doctor": {
        "doctor": "Check everything, and try the tests on the base",
        "doctor --quick": "Skip the setup and the tests",
        "doctor --live": "Also pay for one tiny run of each role",
    },
    "run": {
        'run "Retry failed uploads"': "Work on it until it needs you",
        "run --file task.md --attach error.log": "A longer task, with a file for the agents",
        "run --issue 42": "An issue from the forge",
    },
    "add": {
        'add "Retry failed uploads"': "Queue it for the daemon",
        'add "Document the retries" --after 1': "Start only when task 1 is done",
        "add --issue 42 --base release-2 --priority 5": "A backport, ahead of other tasks",
    },
    "status": {
        "status --watch": "Keep the list live",
        "status --all": "Every listed repository, from any folder",
        "status --json": "For a script",
    },
    "show": {"show 1": "What task 1 waits for, and what reviewers found", "show 1 --json": "For a script"},
    "approve": {
        "approve 1": "Merge task 1",
        "approve 1 --head 3f2a9c1": "Only if it is still at the commit that you read",
        'approve 1 -m "Retry failed uploads"': "With your own commit message",
        "approve 2 3": "Several, in this order",
    },
    "rework": {'rework 1 -m "Use the backoff that we already have"': "Send task 1 back to its implementer"},
    "resolve": {
        'resolve 1 retry -m "Keep the old flag working"': "Answer its question, and let it go on",
        "resolve 1 accept": "Take the change as it is, to your approval",
        "resolve 1 cancel": "Give up on it",
    },
    "dismiss": {
        'dismiss 1 F2 -m "The caller checks this"': "Overrule one finding of task 1",
        'dismiss 1 F2 -m "The caller checks this" --always': "And for every later change too",
    },
    "review": {
        "review": "Your uncommitted work, or else your branch",
        "review the retry logic": "With a focus",
        "review --base main --evidence": "This branch, and whether its tests would notice a fault",
        "review --pr 42 --post": "A pull request, with the findings as comments on it",
    },
    "apply-review": {
        "apply-review": "Walk through the last review's findings",
        "apply-review --apply F1,F3 --yes": "Apply two suggestions, with no questions",
    },
    "serve": {
        "serve": "Work through the queue until you stop it",
        "serve --until-idle": "Exit when nothing more can be done",
        "serve --all": "One daemon for every listed repository",
    },
    "repos": {
        "repos add": "List the repository that you are in",
        "repos add ../shop --name shop": "Another one, under a name",
        "repos remove shop": "Stop serving it",
    },
    "mcp": {
        "mcp": "What `claude mcp add` or `codex mcp add` is told to start",
        "mcp ~/code/shop": "For a client that starts it outside the repository",
    },
}
"""For each command, its examples' arguments and what each does."""


def prepare(command: Any, context: typer.Context) -> None:
    for parameter in command.get_params(context):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""  # Typer would show `<bool>`, as if the flag took a value.
    if examples := EXAMPLES.get(context.command_path.partition(" ")[2]):
        blocks = (f"  [dim]# {purpose}[/]\n  agent-flow {arguments}" for arguments, purpose in examples.items())
        command.epilog = "\n".join(["[bold]Examples[/]", *blocks])
