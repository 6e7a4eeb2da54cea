"""Renders a prompt from its template in roles/briefs, which holds all that differs from run to run."""

import threading
from functools import cache
from typing import TYPE_CHECKING

from orchestrator.config.resources import shipped
from orchestrator.domain.text import one_line, untrusted
from orchestrator.views.repro import script_summary

if TYPE_CHECKING:
    from jinja2 import Environment

_compiling = threading.Lock()
"""Keeps steps that start together from each compiling the same templates."""


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(shipped("roles") / "briefs"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        optimized=False,  # It would double the time to compile, to save microseconds.
        auto_reload=False,
    )
    environment.filters.update(untrusted=untrusted, one_line=one_line, script_summary=script_summary)
    environment.tests["guidance"] = lambda name: name.startswith("guidance/")
    return environment


def render(brief: str, **facts: object) -> str:
    with _compiling:
        return _templates().get_template(f"{brief}.md.j2").render(facts)
