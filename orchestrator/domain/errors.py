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
