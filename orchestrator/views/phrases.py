"""Words that the console, the terminal and notifications share."""

from orchestrator.domain.changes import Flag
from orchestrator.domain.runs import Usage
from orchestrator.domain.text import is_blank
from orchestrator.domain.text import without_email as without_email

NOTHING_TRIED = "nothing reported"


def cost(usage: Usage) -> str:
    if usage.cost_usd is not None:
        return f"${usage.cost_usd:.2f}"
    return f"at least ${usage.known_cost_usd:.2f}" if usage.known_cost_usd >= 0.005 else "unknown"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours >= 48:
        return f"{hours // 24} d {hours % 24} h"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def evidence_line(place: str, evidence: str | None) -> str:
    """What a reviewer gave for one criterion."""
    words = "no evidence given" if is_blank(evidence or "") else evidence
    return f"{place}: {words}" if place else f"{words}"


def flag_line(flag: Flag) -> str:
    return f"{flag.file}: {flag.detail}" if flag.file else flag.detail
