"""A standing rule, laid out for a person."""

from typing import Any


def describe_rule(rule: dict[str, Any]) -> str:
    from orchestrator.domain.text import one_line

    place = one_line(", ".join(filter(None, (rule["file"], rule["symbol"], rule["defect"]))) or "no file")
    return (
        f"{rule['id']} [{rule['severity']}] {place}: {one_line(rule['issue'], 400)}\n"
        f"   {rule['by']}, on {rule['finding']} of task {rule['task']}: {one_line(rule['reason'], 400)}"
    )
