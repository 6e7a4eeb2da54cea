"""Errors that a user is meant to read. Each says what happened and what to do next."""

from typing import Literal


class FlowError(Exception):
    exit_code = 2

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class SetupError(FlowError):
    """Wrong usage, config or environment."""


class Refused(FlowError):
    """An action that does not apply to the task as it stands."""

    exit_code = 1


class ForgeRefused(SetupError):
    """The forge understood, and said no. Asking again will not help."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__("forge_refused", message)
        self.status = status


class ForgeUnavailable(FlowError):
    """A failure that may pass, such as a timeout. The request may have taken effect all the same."""

    def __init__(self, kind: Literal["auth", "limit", "transient"], message: str, retry_at: float = 0.0) -> None:
        super().__init__("forge_unavailable", message)
        self.kind, self.retry_at = kind, retry_at


def disk_full(where: object) -> str:
    at = f", at {where}" if where else ""
    return f"The disk is full{at}. Nothing that was recorded is lost: free some space, and run this again."
