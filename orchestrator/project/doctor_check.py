"""One line of a doctor's report."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from orchestrator.domain.errors import SetupError


@dataclass(frozen=True)
class DoctorCheck:
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str


def check_by_calling(name: str, describe: Callable[[], str]) -> DoctorCheck:
    """Passes with the text that `describe` returns, or fails with the SetupError that it raises."""
    try:
        return DoctorCheck(name, "ok", describe())
    except SetupError as error:
        return DoctorCheck(name, "failed", error.message)
