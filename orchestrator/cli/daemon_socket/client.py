"""The thin client. Every command starts here, so it imports little, and does not run git."""

import json
import os
import socket
import sys

from orchestrator.cli.daemon_socket import protocol
from orchestrator.cli.daemon_socket.protocol import Answer, Request
from orchestrator.unix_sockets import short_address

_GREETING_SECONDS = 0.5
"""A daemon that takes longer is stopped or very busy, and the command does better without it."""
_NO_ANSWER = f"The daemon stopped before it answered. {protocol.CHECK_THE_EFFECT}"


def ask_daemon(args: list[str]) -> Answer | None:
    """None if the command has had no effect, and is to run in this process."""
    is_completion = protocol.COMPLETION_VARIABLE in os.environ
    if not (is_completion or (args and args[0] in protocol.COMMANDS)):
        return None
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as lines:
        if not _send(connection, args):
            return None
        try:
            line = lines.readline()
        except OSError:
            line = b""
    if line.endswith(b"\n"):
        return (answer := json.loads(line)) and Answer(*answer)
    if is_completion or args[0] in ("status", "show"):
        return None
    return Answer.failure(args, 2, "no_answer", _NO_ANSWER)


def _send(connection: socket.socket, args: list[str]) -> bool:
    """The request waits for the greeting, so that a daemon which was given up on cannot carry it out later."""
    try:
        cwd = os.getcwd()
        state = _state_folder(cwd)
        if not any(name.startswith(protocol.SOCKET_PREFIX) for name in os.listdir(state)):
            return False
        request = Request(args, cwd, dict(os.environ), sys.stdout.isatty(), sys.stderr.isatty())
        line = json.dumps(request).encode() + b"\n"
        connection.settimeout(_GREETING_SECONDS)
        with short_address(state, protocol.socket_name()) as address:
            connection.connect(address)
        if len(line) > protocol.MAX_REQUEST_BYTES or connection.recv(len(protocol.GREETING)) != protocol.GREETING:
            return False
        connection.settimeout(None)
        connection.sendall(line)
    except (OSError, ValueError):
        return False
    return True


def _state_folder(cwd: str) -> str:
    """A guess at `Project.state`. The daemon asks git, and declines if the guess was wrong."""
    ours = os.path.join(_git_dir(cwd), "agent-flow")
    if os.path.isdir(link := os.path.join(ours, "state")):
        state = link
    else:
        root = os.environ.get("XDG_STATE_HOME", "")
        root = root if os.path.isabs(root) else os.path.expanduser("~/.local/state")
        state = os.path.join(root, "agent-flow", _read(os.path.join(ours, "id")))
    if os.stat(state).st_uid != os.getuid():  # The request holds this user's environment.
        raise PermissionError(state)
    return state


def _git_dir(folder: str) -> str:
    while not os.path.exists(found := os.path.join(folder, ".git")) and folder != "/":
        folder = os.path.dirname(folder)
    if os.path.isfile(found):
        found = os.path.join(folder, _read(found).removeprefix("gitdir: "))
    common = os.path.join(found, "commondir")
    return os.path.join(found, _read(common)) if os.path.exists(common) else found


def _read(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.read(4096)).strip()
