"""Renders the pages. Every value is escaped, and what would reorder or hide text on screen is spelled out."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse

from orchestrator.console.advice import for_browser
from orchestrator.console.markdown import markdown, with_bold, with_code
from orchestrator.console.urls import Urls
from orchestrator.console.visitors import visitor_of
from orchestrator.domain.attachments import MAX_TOTAL_BYTES
from orchestrator.domain.text import one_line, printable, without_colour
from orchestrator.views import effects, phrases
from orchestrator.views.repro import script_summary
from orchestrator.views.task import TaskView


def _as_text(value: object) -> object:
    if value is None:
        return ""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def _distinct(items: Iterable[object], *fields: str) -> list[object]:
    """The items, without any that equals an earlier one in all of these fields."""
    firsts: dict[object, object] = {}
    for item in items:
        firsts.setdefault(attrgetter(*fields)(item), item)
    return list(firsts.values())


_environment = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    finalize=_as_text,
    undefined=StrictUndefined,
    auto_reload=False,
    optimized=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters |= {
    "words": lambda name: name.replace("_", " "),
    "short": lambda commit: commit[:12],
    "dollars": lambda amount: f"${amount:,.2f}",
    "distinct": _distinct,
    "markdown": markdown,
    "with_bold": with_bold,
    "with_code": with_code,
    "ours": lambda message: with_code(for_browser(message or "")),
    "for_browser": for_browser,
    "moment": _moment,
    "one_line": one_line,
    "plain": without_colour,
    "cost": phrases.cost,
    "counted": phrases.counted,
    "duration": phrases.duration,
    "script_summary": script_summary,
    "without_email": phrases.without_email,
    "view": TaskView,
}
_environment.globals |= {"effects": effects, "most_attached_bytes": MAX_TOTAL_BYTES}
_environment.tests["web_address"] = lambda value: isinstance(value, str) and bool(re.match("https?://", value))


def render(request: Request, template: str, status_code: int = 200, /, **values: object) -> HTMLResponse:
    visitor = visitor_of(request)
    values |= {"url": Urls.of(request.scope), "read_only": bool(visitor and visitor.access.read_only)}
    values["is_front_page"] = hasattr(request.state, "served") and not hasattr(request.state, "repository")
    return HTMLResponse(_environment.get_template(template).render(values), status_code)
