"""Escapes text for posting on a forge, where it could otherwise notify people, close issues or give commands."""

import re

from orchestrator.domain import markdown
from orchestrator.domain.text import one_line, printable, unix_lines, without_colour

LONGEST_POST = 60_000
"""GitHub refuses more than 65,536 characters."""
_ZERO_WIDTH_SPACE = "\u200b"
"""Inserted to break up mentions and the like. Unlike a backslash, it is invisible both inside and outside code."""
_MARKER = re.compile(r"<!-- agent-flow: ([\w .:-]+) -->")
_REFERENCES = (
    r"(?<=@)(?=\S)",
    r"(?<=[#!])(?=[\\*_`]*\d)|(?<=\bGH-)(?=\d)",
    r"(?<=/)(?=(?:issues|pulls?)/\d)",
    r"(?<=\b[cfr])(?=(?:los|ix|esolv|eopen)\w*\W{1,9}(?:[^\s]*\]\()?(?:https?://|www\.))",
)
_MARKUP = (
    r"(?<=<)(?=[!/?a-z])(?!https?://)",  # HTML, which includes our own markers
    r"(?<=&)(?=#|\w+;)",  # an HTML entity, which could spell any of the others
    r"(?<=!)(?=\[)",  # an image, whose address would be fetched
    r"^(?=[ \t]*/[a-z])",  # a command for us, or for another bot
    r"(?:(?<=```)|(?<=~~~))(?=[ \t]*suggestion)",
)
_SKIPS_CI = (
    r"(?<=\[)(?=\s*+(?:(?:skip|no)[\s_-]++[\w -]{1,30}|[\w-]{1,30}[\s_-]++skip)\s*+\])",  # [skip ci], [ci skip], …
    r"(?<=\*\*\*)(?=NO_CI)",
    r"(?<=\bskip)(?=-checks\s*+:)",
)
_CLOSES_AN_ISSUE = (
    r"(?<=\b[cfri])(?=(?:los|ix|esolv|eopen|mplement)(?:e|es|ed|s|ing)?\W++(?:issues?\W++)?"
    r"(?:(?<=[#!])\d|[\w./-]{1,200}+[#!]\d|GH-\d|https?://|www\.))"
)
_ACTS_IN_A_LOCAL_COMMIT = re.compile("|".join((_CLOSES_AN_ISSUE, *_SKIPS_CI)), re.IGNORECASE)
_ACTS_IN_A_COMMIT = re.compile("|".join((*_REFERENCES, *_SKIPS_CI)), re.IGNORECASE)
_ACTS_IN_A_POST = re.compile("|".join((*_REFERENCES, *_MARKUP)), re.IGNORECASE | re.MULTILINE)
_FORMATS = re.compile(r"[\\`*\[\]~$]|(?<![^\W_])_|_(?![^\W_])")
"""An underscore inside a word formats nothing."""
_LINK_OR_EMOJI = re.compile(r":(?=//)|\bwww(?=\.)|:[\w+-]++(?=:)", re.IGNORECASE)
"""An emoji's name is broken at its end, so that `a.py:100` can be copied from `a.py:100: …`."""


def safe(text: str, limit: int = 8000) -> str:
    """Escape an agent's Markdown, so that it mentions nobody, refers to no issue and leaves no code fence open."""
    text = printable(without_colour(unix_lines(text))).strip()
    return _with_fence_closed(
        _ACTS_IN_A_POST.sub(_ZERO_WIDTH_SPACE, text if len(text) <= limit else text[:limit] + "…")
    )


def safe_line(text: str, limit: int = 500) -> str:
    """Like `safe`, for text that goes inside a line or a table cell."""
    line = re.sub(r"([`~])\1{2,}", "`", " ".join(text[: limit * 8].split()))
    return safe(line, limit).replace("|", "\\|")


def literal(text: str, limit: int = 200) -> str:
    """Like `safe_line`, for text that is not Markdown at all, such as a path or the name of a test."""
    escaped = _FORMATS.sub(r"\\\g<0>", _LINK_OR_EMOJI.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", one_line(text, limit)))
    return safe_line(escaped, len(escaped))


def safe_in_commit(text: str) -> str:
    """Escape a title or a commit message, which could mention people, close issues or skip CI once it is pushed."""
    return _ACTS_IN_A_COMMIT.sub(_ZERO_WIDTH_SPACE, text)


def safe_in_local_commit(text: str) -> str:
    """Break up only what would close an issue or skip CI, should the operator push the commit."""
    return _ACTS_IN_A_LOCAL_COMMIT.sub(_ZERO_WIDTH_SPACE, text)


def fenced(code: str, language: str = "") -> str:
    """Put text, unchanged, in a code block that it cannot close. A forge acts on nothing inside a code block."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    lines = code.removesuffix("\n") + "\n" if code else ""
    return f"{fence}{language}\n{lines}{fence}"


def suggestion(replacement: str) -> str:
    """A block that GitHub offers to commit. Empty if the text cannot be posted exactly as it is."""
    exact = printable(replacement) == replacement and "<!-- agent-flow" not in replacement and len(replacement) < 8000
    return fenced(replacement, "suggestion") if exact else ""


def with_marker(key: str, body: str) -> str:
    """Start a post with a hidden marker, by which we find it again. The marker also keeps it from being a command."""
    if len(body) > LONGEST_POST:
        body = _with_fence_closed(body[:LONGEST_POST].rpartition("\n")[0]) + "\n\nThe rest is cut off."
    return f"<!-- agent-flow: {key} -->\n{body.strip()}"


def marker_of(body: str) -> str | None:
    """The key in a post's marker, if it has one. Anybody can paste a marker, so check the post's author too."""
    match = _MARKER.match(body)
    return match[1] if match else None


def _with_fence_closed(text: str) -> str:
    """Close a code fence that was left open, which would otherwise swallow the text that follows."""
    last = markdown.blocks(f"{text}\n\nend")[-1]
    return f"{text}\n{last.markup}" if last.type == "fence" else text
