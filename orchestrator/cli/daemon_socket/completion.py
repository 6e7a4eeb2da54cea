"""Shell completion in the daemon. Typer's own reads the words from `os.environ`, which here is not the shell's."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import typer

from orchestrator.cli import app
from orchestrator.cli.daemon_socket.protocol import COMPLETION_VARIABLE
from orchestrator.cli.terminal import terminal


@cache
def _all_commands() -> Any:
    return typer.main.get_command(app.build())


def complete(env: Mapping[str, str]) -> int:
    """Print the completions, and return the exit code. Any error leaves the request to Typer, in the client."""
    # These are private to Typer, so they are imported where a failure only makes completion slower.
    from typer._click.shell_completion import split_arg_string
    from typer._completion_classes import BashComplete, FishComplete, ZshComplete

    shells: dict[str, Any] = {"complete_bash": BashComplete, "complete_zsh": ZshComplete, "complete_fish": FishComplete}
    shell = shells[env[COMPLETION_VARIABLE]](_all_commands(), {}, "agent-flow", COMPLETION_VARIABLE)
    if isinstance(shell, BashComplete):
        words = [*split_arg_string(env["COMP_WORDS"]), ""][: int(env["COMP_CWORD"]) + 1]
    else:
        line = env["_TYPER_COMPLETE_ARGS"]
        words = split_arg_string(line)
        words += [""] * (line.endswith(" ") or len(words) == 1)
    args, incomplete = words[1:-1], words[-1]
    if isinstance(shell, FishComplete):
        items = [shell.format_completion(item) for item in shell.get_completions(args, incomplete)]
        if env["_TYPER_COMPLETE_FISH_ACTION"] == "is-args":
            return 0 if items else 1
        text = "\n".join(items)
    else:
        shell.get_completion_args = lambda: (args, incomplete)
        text = shell.complete()
    print(text, file=terminal().stdout)
    return 0
