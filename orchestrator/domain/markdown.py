"""Markdown's blocks. The parser is loaded on first use, since most commands read none."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.token import Token


def blocks(text: str, *, html: bool = True, tables: bool = False) -> list["Token"]:
    from markdown_it import MarkdownIt

    parser = MarkdownIt().disable(["inline"] if html else ["inline", "html_block"])
    return parser.enable(["table"] if tables else []).parse(text)


def prose(text: str) -> list[str]:
    """The runs of text outside code and HTML."""
    from markdown_it import MarkdownIt

    # Without these two rules, `__init__.py` and `a\\ b` stay as they were written.
    tokens = MarkdownIt().disable(["emphasis", "escape"]).parse(text)
    return [span.content for token in tokens for span in token.children or () if span.type == "text"]
