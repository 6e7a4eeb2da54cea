"""A task's text as lines, each with what it is on the rendered page: a heading, a table's row, code or prose.

Markdown decides those. Lists are read from the lines themselves, since people also write them with bullets and boxes
that Markdown does not know, or paste them from Jira.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from orchestrator.domain import markdown

if TYPE_CHECKING:
    from markdown_it.token import Token

_MARKER = r"[-*+\u2013\u2014]\s|\*{2,4}\s|[•◦▪‣·●○■➢\uf0a7\uf0b7]|\(?\d{1,3}[.)](?!\d)|\(?[a-z][.)]\s"
_BOX = r"\[[ xX✓]?\](?!\()|[☐☑☒✅✓✔]"
ITEM = re.compile(rf"(?:(?:{_MARKER})\s*(?:{_BOX})?|-?(?:{_BOX}))\s*(?P<text>.*)")
_LABEL = re.compile(r"(\*\*|__)[^*_]+\1:?|[^.!?]{1,60}:")
_COMMENT = re.compile(r"`[^`\n]*`|<!--.*?(?:-->|\Z)", re.DOTALL)
# What word processors and web pages leave in pasted text: spaces, soft line breaks and marks with no width.
_PASTED = str.maketrans("\xa0\v\f\x85\u2028\u2029", " \n\n\n\n\n", "\u200b\ufeff")
_HTML_HEADING = re.compile(r"(?:<(?:h[1-6]|b|strong|summary|details)>)+([^<]*)(?:</\w+>)+", re.IGNORECASE)
_HTML_ITEM = re.compile(r"(?:<[uo]l>)?<li>(.*?)(?:</li>)?(?:</[uo]l>)?", re.IGNORECASE)
_HTML_LAYOUT = re.compile(r"(?:</?(?:[uo]l|p|br|div|details) ?/?> ?)+", re.IGNORECASE)
_JIRA_HEADING = re.compile(r"h([1-6])\. (.*)")
_GHERKIN = re.compile(r"(?im)^[ \t]*(?:Scenario[\w ]{0,9}:|Given )")
_WHEN_OR_THEN = re.compile(r"(?im)^[ \t]*(?:When|Then) ")


@dataclass(frozen=True)
class Line:
    text: str = ""
    indent: int = 0
    heading: int = 0
    """Its level, or 0."""
    markup: str = ""
    """How a heading is written: `#`, `jira` or `other`."""
    cells: tuple[str, ...] = ()
    """Those of a table's row."""
    is_header: bool = False
    is_code: bool = False
    """Such a line has no text. Gherkin does not count as code."""

    @property
    def is_label(self) -> bool:
        """Whether it stands in for a heading, by being bold or by ending in a colon."""
        return not self.indent and bool(_LABEL.fullmatch(self.text)) and not ITEM.fullmatch(self.text)


def read_lines(text: str) -> list[Line]:
    text = _COMMENT.sub(lambda match: "" if match[0].endswith("-->") else match[0], text.translate(_PASTED))
    source = text.expandtabs(4).split("\n")
    lines = [_plain(line) for line in source]
    tokens = markdown.blocks(text, html=False, tables=True)
    for index, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type == "fence" and _is_gherkin(token):
            steps = (Line() if line.lstrip().startswith(("#", "@")) else _plain(line) for line in source[start:end])
            lines[start:end] = [Line() if token.markup in step.text else step for step in steps]
        elif token.type == "fence":
            lines[start:end] = [Line(is_code=bool(token.content.strip()))] * (end - start)
        elif token.type == "hr" and token.level == 0:
            lines[start] = Line()
        elif token.type == "heading_open" and token.level == 0 and end - start <= 2:
            words, markup = " ".join(tokens[index + 1].content.split()), "#" if "#" in token.markup else "other"
            lines[start:end] = [Line(words, heading=int(token.tag[1]), markup=markup)] + [Line()] * (end - start - 1)
        elif token.type == "tr_open" and "|" in source[start]:  # Markdown would take the text after a table for a row.
            is_header = tokens[index - 1].type == "thead_open"
            cells = tuple(_cells(tokens, index))
            lines[start] = Line(lines[start].text, lines[start].indent, cells=cells, is_header=is_header)
    return lines


def _is_gherkin(fence: "Token") -> bool:
    may_be = fence.info.strip().lower() in ("", "gherkin", "feature", "cucumber")
    return may_be and bool(_GHERKIN.search(fence.content) and _WHEN_OR_THEN.search(fence.content))


def _cells(tokens: Sequence["Token"], index: int) -> Iterator[str]:
    while tokens[index := index + 1].type != "tr_close":
        if tokens[index].type == "inline":
            yield " ".join(tokens[index].content.replace("<br>", " ").split())


def _plain(line: str) -> Line:
    """A line that is nothing special in Markdown. It may be in HTML or in Jira's markup."""
    words, indent = " ".join(line.lstrip("> ").split()), len(line) - len(line.lstrip("> "))
    if not words.strip("-=|: ") or _HTML_LAYOUT.fullmatch(words):
        return Line()
    if html := _HTML_HEADING.fullmatch(words):
        return Line(html[1], indent, heading=3, markup="other")
    if jira := _JIRA_HEADING.fullmatch(words):
        return Line(jira[2], indent, heading=int(jira[1]), markup="jira")
    if item := _HTML_ITEM.fullmatch(words):
        return Line(f"- {item[1]}", indent)
    if words.startswith("|") and words.endswith("|"):
        cells = words.strip("|").split("||" if words.startswith("||") else "|")
        return Line(words, indent, cells=tuple(map(str.strip, cells)), is_header=words.startswith("||"))
    return Line(words, indent)
