"""Parses the parts of a review on a forge: tables, notes, and inline comments with suggestion blocks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt

from orchestrator.apply_review.parsed_review import SEVERITY_NAMES, ReviewerComment
from orchestrator.domain.reports import Severity
from orchestrator.domain.text import unix_lines
from orchestrator.forges.models import InlineComment, Thread

_COLUMNS = {"state": "severity", "where": "file", "finding": "summary", "from": "found by", "": "#"}
_LOCATION = re.compile(r"(.*?)(?::L?([0-9]{1,9})(?:\s*[-\u2013]\s*L?([0-9]{1,9}))?)?")
_LEADING_HTML_COMMENTS = re.compile(r"\A(\s*<!--.*?-->)+\s*", re.DOTALL)


@dataclass(frozen=True)
class Row:
    id: str
    severity: Severity | None
    path: str
    line: int | None
    end_line: int | None
    summary: str
    found_by: str

    def overlaps(self, lines: range) -> bool:
        return self.line is not None and self.line < lines.stop and lines.start <= (self.end_line or self.line)


def rows(body: str) -> Iterator[Row]:
    """The rows of each table of findings. A table is recognized by its column names, in any order."""
    for header, *cells in _tables(body):
        names = [_COLUMNS.get(name, name) for name in (cell.strip("* ").lower() for cell in header)]
        if {"severity", "file", "summary"} <= set(names):
            yield from (_row(dict(zip(names, values, strict=False))) for values in cells)


def _row(cells: dict[str, str]) -> Row:
    words = re.findall(r"[a-z]+", cells["severity"].lower())
    place = _LOCATION.fullmatch(re.sub(r"^\[(.*)\]\(.*\)$", r"\1", cells["file"].strip("* ")).strip("`* "))
    path, first, last = place.groups() if place else ("", None, None)
    return Row(
        id=cells.get("#", ""),
        severity=next((SEVERITY_NAMES[word] for word in words if word in SEVERITY_NAMES), None),
        path=path.removeprefix("./"),
        line=int(first) if first else None,
        end_line=int(last) if last else None,
        summary=cells["summary"],
        found_by=cells.get("found by", ""),
    )


def _tables(body: str) -> list[list[list[str]]]:
    tables: list[list[list[str]]] = []
    tokens = MarkdownIt().enable("table").disable(["inline", "html_block"]).parse(body.replace("\u200b", ""))
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.type == "table_open":
            tables.append([])
        elif token.type == "tr_open":
            tables[-1].append([])
        elif before and before.type in ("th_open", "td_open"):
            tables[-1][-1].append(token.content)
    return tables


def section(body: str, title: str) -> list[str]:
    """The lines under the first heading that has this word."""
    found = re.search(rf"(?im)^#+ [^\n]*\b{title}\b[^\n]*\n((?:(?!#+ ).*\n?)*)", unix_lines(body))
    lines = (line.strip().removeprefix("- ").removeprefix("* ") for line in found[1].split("\n")) if found else ()
    return [line for line in lines if line.strip("-") and not line.startswith("<!--")]


def visible_text(body: str) -> str:
    return _LEADING_HTML_COMMENTS.sub("", unix_lines(body))


def parse_inline_comment(thread: Thread, comment: InlineComment, reviewer: str, commit: str | None) -> ReviewerComment:
    """Parse an inline comment. It states no severity, so `nit` is assumed until the caller finds one."""
    body = visible_text(comment.body)
    blocks = [t.content for t in MarkdownIt().disable("inline").parse(body) if t.info.strip() == "suggestion"]
    # Prefer the original lines. A suggestion is checked against the reviewed commit, and `line` follows the pull
    # request's head.
    first, last = thread.original_start_line, thread.original_line
    if last is None:
        first, last = thread.start_line, thread.line
    obstacles = {
        "its anchor is outdated": thread.line is None,
        "it is on a line that was removed": thread.on_old_side,
        "it has several suggestions": len(blocks) > 1,
    }
    return ReviewerComment(
        reviewer=reviewer,
        severity="nit",
        severity_is_assumed=True,
        summary=body.strip().partition("\n")[0],
        body=body,
        path=thread.path,
        start=(first or last) if thread.line else None,
        end=last if thread.line else None,
        commit=commit or comment.original_commit,
        replacement=next(iter(blocks), None),
        body_shows_replacement=bool(blocks),
        hunk=comment.diff_hunk,
        obstacle=next((text for text, applies in obstacles.items() if applies), None),
    )
