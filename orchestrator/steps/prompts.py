"""Renders the briefs: the part of a prompt that differs from run to run."""

from functools import cache

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from orchestrator.config.resources import shipped
from orchestrator.domain.text import one_line, untrusted


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(shipped("roles") / "briefs"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(untrusted=untrusted, one_line=one_line)
    environment.tests["guidance"] = lambda name: name.startswith("guidance/")
    return environment


def render(brief: str, **facts: object) -> str:
    return _templates().get_template(f"{brief}.md.j2").render(facts)
