"""One line of a doctor's report."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class DoctorCheck:
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
