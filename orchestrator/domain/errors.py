"""Errors that a user is meant to read. Each says what happened and what to do next."""

import errno
from typing import Literal

LEAVE_THE_SANDBOX = (
    "In an agent's sandbox, such as Codex's, that is forbidden. Run this command outside it, or give the agent the "
    "tools of `agent-flow mcp`, which run outside it."
)
_MUST_WRITE = (
    f"agent-flow needs to write to its state folder and the git directory, as their owner. {LEAVE_THE_SANDBOX}"
)
_CANNOT_WRITE = (
    "Read-only file system", "Operation not permitted", "insufficient permission", ": Permission denied\n",
    "readonly database", "unable to open database file",
)  # fmt: skip
"""How git and SQLite say it. ssh's "Permission denied (publickey)" is another matter."""


class FlowError(Exception):
    exit_code = 2

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class SetupError(FlowError):
    """Wrong usage, config or environment."""


class StoreError(SetupError):
    """The store cannot be read or written, so nothing can be recorded."""

    @classmethod
    def unusable(cls, store: str, cause: object) -> "StoreError":
        reason = " ".join(str(cause).split()).rstrip(".")
        return cls("store_failed", f"The store {store} cannot be used: {reason}.")


class Refused(FlowError):
    """An action that does not apply to the task as it stands."""

    exit_code = 1


class ForgeRefused(SetupError):
    """The forge understood, and said no. Asking again will not help."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__("forge_refused", message)
        self.status = status


Trouble = Literal["auth", "limit", "transient", "signing"]


class Unavailable(FlowError):
    """Something that a step needs is out of reach for now. The step waits, and is run again."""

    def __init__(self, kind: Trouble, message: str, retry_at: float = 0.0) -> None:
        super().__init__("signing_unavailable" if kind == "signing" else "forge_unavailable", message)
        self.kind, self.retry_at = kind, retry_at


class ForgeUnavailable(Unavailable):
    """A failure that may pass, such as a timeout. The request may have taken effect all the same."""


class SigningUnavailable(Unavailable):
    """The operator's key is locked, or cannot be used for another reason."""

    def __init__(self, message: str) -> None:
        super().__init__("signing", message)


def disk_full(where: object) -> str:
    at = f", at {where}" if where else ""
    return f"The disk is full{at}. Nothing that was recorded is lost: free some space, and run this again."


def explained(error: FlowError | OSError) -> FlowError:
    """The error as a front end reports it, with what to do if the disk is full or the system forbids something."""
    if isinstance(error, FlowError):
        if error.code in ("git_failed", "store_failed") and any(s in f"{error.message}\n" for s in _CANNOT_WRITE):
            return SetupError("no_access", f"{error.message}\n{_MUST_WRITE}")
        return error
    if error.errno == errno.ENOSPC:
        return SetupError("disk_full", disk_full(error.filename))
    if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM) and error.filename:
        return SetupError("no_access", f"{error.filename} cannot be used: {error.strerror}.\n{_MUST_WRITE}")
    if error.errno == errno.EPERM:  # As from the filter with which Codex forbids even a local socket.
        need = "agent-flow needs to use sockets and to start a sandbox of its own."
        return SetupError("no_access", f"The system refused a call: {error.strerror}.\n{need} {LEAVE_THE_SANDBOX}")
    return SetupError("system", str(error))
