"""Markdown's blocks. The parser is loaded on first use, since most commands read none."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.token import Token


def blocks(text: str, *, html: bool = True) -> list["Token"]:
    from markdown_it import MarkdownIt

    return MarkdownIt().disable(["inline"] if html else ["inline", "html_block"]).parse(text)
