"""What a pre-push hook is told, by git or by pre-commit."""

import fcntl
import os
import re
import stat
import termios
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import BinaryIO, TextIO

from orchestrator.domain.errors import SetupError
from orchestrator.domain.model import Model
from orchestrator.domain.text import one_line
from orchestrator.workspace.git import decode_name

_LONGEST_LINE = 16 * 1024
_ID = "[0-9a-f]{40}(?:[0-9a-f]{24})?"
# The local ref is as it was typed, and may have spaces: `HEAD@{1 day ago}`.
_LINE = re.compile(rf"(.+) ({_ID}) ([^ ]+) ({_ID})")
HOOK_LINE = 'agent-flow review --pre-push "$@"'
_USE = f"It is for the hook .git/hooks/pre-push, as `{HOOK_LINE}`."
_NO_LINES = "If git does push something, the hook's earlier commands used up stdin, and nothing was reviewed."


class RefUpdate(Model):
    local_ref: str
    local: str | None
    """The object that is pushed. None deletes the remote's ref."""
    remote_ref: str
    remote: str | None
    """What the remote has there now, which this clone may lack. None for a new ref."""

    @property
    def branch(self) -> str | None:
        """The remote's branch that it is for. Gerrit takes a branch's changes under refs/for/."""
        found = re.fullmatch(r"refs/(?:heads|for)/(.+)", self.remote_ref)
        return found[1] if found else None


class Push(Model):
    remote: str | None
    """A remote's name or a URL. None if the hook did not pass its arguments on."""
    updates: tuple[RefUpdate, ...]
    notes: tuple[str, ...] = ()


def read_push(arguments: Sequence[str], stdin: BinaryIO | None, env: Mapping[str, str]) -> Push:
    if len(arguments) not in (0, 2):
        raise SetupError("usage", f"--pre-push takes no focus, only the remote's name and URL that git gives. {_USE}")
    if stdin is None or stdin.isatty():
        raise SetupError("usage", f"--pre-push reads what git is about to push from stdin. {_USE}")
    lines = (decode_name(line).strip() for line in iter(lambda: stdin.readline(_LONGEST_LINE), b""))
    updates = tuple(_update(line) for line in lines if line)
    if not updates and "PRE_COMMIT_REMOTE_BRANCH" in env:
        return _from_pre_commit(env)
    return Push(remote=arguments[0] if arguments else None, updates=updates, notes=() if updates else (_NO_LINES,))


def looks_like_push_hook(stdin: TextIO | None, env: Mapping[str, str]) -> bool:
    """Whether git started this command and has lines waiting for it. They are left for the hook's next command."""
    if "PRE_COMMIT_REMOTE_BRANCH" in env:
        return True
    with suppress(OSError):
        if stdin and "GIT_EXEC_PATH" in env and stat.S_ISFIFO(os.fstat(stdin.fileno()).st_mode):
            return any(fcntl.ioctl(stdin, termios.FIONREAD, bytes(4)))
    return False


def _update(line: str) -> RefUpdate:
    found = _LINE.fullmatch(line)
    if found is None:
        expected = "<local ref> <local id> <remote ref> <remote id>"
        raise SetupError("usage", f'--pre-push expects lines of "{expected}", and got: {one_line(line, 200)}')
    local, remote = (name if name.strip("0") else None for name in (found[2], found[4]))
    return RefUpdate(local_ref=found[1], local=local, remote_ref=found[3], remote=remote)


def _from_pre_commit(env: Mapping[str, str]) -> Push:
    """pre-commit has read stdin itself. It sets neither FROM_REF nor TO_REF if a root commit is pushed."""
    local_ref = env.get("PRE_COMMIT_LOCAL_BRANCH", "")
    update = RefUpdate(
        local_ref=local_ref,
        local=env.get("PRE_COMMIT_TO_REF", local_ref),
        remote_ref=env["PRE_COMMIT_REMOTE_BRANCH"],
        remote=env.get("PRE_COMMIT_FROM_REF"),
    )
    note = "pre-commit names only one ref of a push to its hooks. Any other was not reviewed."
    return Push(remote=env.get("PRE_COMMIT_REMOTE_NAME"), updates=(update,), notes=(note,))
