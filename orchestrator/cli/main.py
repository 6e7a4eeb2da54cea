"""The `agent-flow` program. It asks a running daemon first, since loading the commands takes longer than most take."""

import os
import sys

from orchestrator.cli.daemon_socket.client import ask_daemon
from orchestrator.cli.locales import adapt_to_locale


def main() -> None:
    adapt_to_locale()
    try:
        code = _run(sys.argv[1:])
        sys.stdout.flush()
    except OSError as error:
        # As with `| head`, or on a full disk. Discard the rest, or Python's last flush would fail as well.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 141 if isinstance(error, BrokenPipeError) else 2
        if code == 2:
            print(f"error: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        code = 130
    sys.exit(code)


def _run(args: list[str]) -> int:
    answer = ask_daemon(args)
    if answer:
        sys.stderr.write(answer.stderr)
        sys.stdout.write(answer.stdout)
        if answer.log_position is None:
            return answer.exit_code

    from orchestrator.cli.gc_tuning import freeze_loaded_modules

    freeze_loaded_modules()
    from orchestrator.cli import app

    if answer is None or answer.log_position is None:
        return app.run(args)

    from orchestrator.cli.clients.connect import connected_to, current_project
    from orchestrator.cli.daemon_socket.approvals import ClientAfterApproval

    with connected_to(ClientAfterApproval(current_project(), answer.log_position)):
        return app.run(args)
