"""Errors that a user is meant to read. Each says what happened and what to do next."""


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


def disk_full(where: object) -> str:
    at = f", at {where}" if where else ""
    return f"The disk is full{at}. Nothing that was recorded is lost: free some space, and run this again."
