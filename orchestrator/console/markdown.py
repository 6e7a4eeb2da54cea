"""Renders other people's Markdown. It makes no request, runs nothing, and hides none of their words."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape

from orchestrator.domain.text import printable, unix_lines, without_colour

_LONGEST = 64_000
"""In characters. A longer text is shown as it is."""
_DEEPEST = 20
_CODE_SPAN = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")
_BOLD_START = re.compile(r"^((?:\(?\w[.):] )?)\*\*([^*`]+)\*\*(?!\w)")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_WEB_ADDRESS = re.compile(r"https?://[A-Za-z0-9.-]+(:\d+)?([/?#]|$)")
"""It has no user name, so the host that is shown is the one that a browser goes to."""


def markdown(text: str | None) -> Markup:
    source = printable(without_colour(unix_lines(text or "")))
    tokens = _parser().parse(source) if len(source) <= _LONGEST else []
    if not tokens or _drops_words(tokens, source.split("\n")):
        return Markup('<div class="prose">{}</div>').format(source)
    for token in tokens:
        _keep_marks_in_names(token.children or [])
    html = _parser().renderer.render(tokens, _parser().options, {})
    return Markup('<div class="markdown">{}</div>').format(Markup(html))


def with_code(text: str | None) -> Markup:
    """For a line that is not Markdown, except that it may put `code` in backticks."""
    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", str(escape(printable(text or "")))))


def with_bold(line: str) -> Markup:
    """As `with_code`, for an option, which may also begin with a few words in bold."""
    if not (start := _BOLD_START.match(line)):
        return with_code(line)
    return Markup("{}<b>{}</b>{}").format(*map(with_code, (start[1], start[2], line[start.end() :])))


def _drops_words(tokens: Sequence[Token], lines: Sequence[str]) -> bool:
    """The parser drops what is nested deeper than its limit, and the cells of a row that has more than its header."""
    columns = 0
    for token in tokens:
        columns = 0 if token.type == "table_open" else columns + (token.type == "th_open")
        if token.type == "tr_open" and token.map and columns:
            row = lines[token.map[0]].lstrip("> \t").rstrip().removeprefix("|").removesuffix("|")
            if len(_CELL_BORDER.split(row)) > columns:
                return True
    return any(token.level >= _DEEPEST - 1 for token in tokens)


def _keep_marks_in_names(inline: Sequence[Token]) -> None:
    """Underscores, and stars that begin inside a word, stay as text, as in `__init__.py` and `2**10`."""
    are_kept, last = [], ""
    for token in inline:
        if token.tag in ("em", "strong"):
            if token.nesting > 0:
                are_kept.append("_" in token.markup or last[-1:].isalnum())
            if are_kept[-1] if token.nesting > 0 else are_kept.pop():
                token.type, token.content = "text", token.markup
        elif token.type != "text" or token.content:
            last = token.content


class _Parser(MarkdownIt):
    def normalizeLinkText(self, link: str) -> str:
        """As a browser is given it. Once decoded, it could pass for another host, or reorder the text around it."""
        return self.normalizeLink(link)

    def validateLink(self, url: str) -> bool:
        return bool(_WEB_ADDRESS.match(url))


class _Renderer(RendererHTML):
    """Each method renders the tokens of its name."""

    def link_open(self, tokens: Sequence[Token], index: int, *_: Any) -> str:
        return f'<a href="{escape(tokens[index].attrs["href"])}" rel="noreferrer nofollow" target="_blank">'

    def link_close(self, tokens: Sequence[Token], index: int, *_: Any) -> str:
        opening = next(tokens[at] for at in reversed(range(index)) if tokens[at].type == "link_open")
        return "</a>" if opening.markup == "autolink" else f"</a>{_destination(opening)}"

    def image(self, tokens: Sequence[Token], index: int, *_: Any) -> str:
        """Loading it would tell its host that the page was opened, and whatever the address holds."""
        token = tokens[index]
        return f'[image: {escape(token.content)}] <span class="muted">({escape(token.attrs["src"])})</span>'

    def heading_open(self, *_: Any) -> str:
        """Not a real heading, which could pass for a section of the page."""
        return "<p><b>"

    def heading_close(self, *_: Any) -> str:
        return "</b></p>\n"

    def list_item_open(self, tokens: Sequence[Token], index: int, *_: Any) -> str:
        """It keeps the number that its author wrote, since an answer may name it."""
        number = tokens[index].info
        return f'<li value="{int(number)}">' if number else "<li>"

    def fence(self, tokens: Sequence[Token], index: int, *_: Any) -> str:
        token = tokens[index]
        words = f"{token.info.strip()}\n" if " " in token.info.strip() else ""
        return f'<pre tabindex="0">{escape(words + token.content)}</pre>\n'

    def code_block(self, tokens: Sequence[Token], index: int, *_: Any) -> str:
        return self.fence(tokens, index)

    def th_open(self, tokens: Sequence[Token], index: int, *_: Any) -> str:
        """Without the alignment, which is an inline style that the page's policy forbids."""
        return f"<{tokens[index].tag}>"

    td_open = th_open


def _destination(link: Token) -> str:
    """A link's words may say anything, so its host is shown beside them, with its title if it has one."""
    words = " ".join(filter(None, (urlsplit(str(link.attrs["href"])).hostname, str(link.attrs.get("title", "")))))
    return f' <span class="muted">({escape(words)})</span>'


@cache
def _parser() -> MarkdownIt:
    parser = _Parser("commonmark", {"html": False, "maxNesting": _DEEPEST}, renderer_cls=_Renderer)
    # These rules would drop or change what was written: link definitions, `&…;`, backslashes and indentation.
    return parser.enable("table").disable(["reference", "entity", "escape", "newline"])
