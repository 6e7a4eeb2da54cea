"""Colours lines of code. Whatever the lexer makes of them, their text comes out whole and escaped."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePosixPath

from markupsafe import Markup, escape
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class, get_all_lexers
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String

_LONGEST_LINE = 400
"""Lexers are regular expressions, and some are very slow on a long line."""
_CLASSES = (
    ("comment", (Comment,)),
    ("string", (String,)),
    ("constant", (Number, Keyword.Constant, Name.Builtin, Name.Constant, Name.Attribute)),
    ("keyword", (Keyword, Operator.Word)),
    ("name", (Name.Function, Name.Class, Name.Decorator, Name.Tag, Generic.Heading, Generic.Subheading)),
)


@lru_cache(maxsize=128)
def _lexer(name: str) -> Lexer | None:
    """Pygments' own search loads every plugin, and Mako's, which comes with Alembic, takes 3 MiB."""
    found = [
        (lexer.priority + 0.5 * ("*" not in pattern), lexer.__name__, lexer)
        for language, _, patterns, _ in get_all_lexers(plugins=False)
        for pattern in patterns
        if _fits(name, pattern) and (lexer := find_lexer_class(language))
    ]
    return max(found, key=lambda candidate: candidate[:2])[2](stripnl=False) if found else None


def _fits(name: str, pattern: str) -> bool:
    is_suffix = pattern.startswith("*.") and pattern[2:].isalnum()  # Nearly all are, and need no regular expression.
    return name.endswith(pattern[1:]) if is_suffix else fnmatchcase(name, pattern)


@lru_cache(maxsize=512)
def _class_of(kind: tuple[str, ...]) -> str | None:
    """A kind of token is a path, such as ("Name", "Function", "Magic")."""
    return next((name for name, families in _CLASSES if any(kind[: len(f)] == f for f in families)), None)


def highlight(path: str, lines: Sequence[str]) -> list[Markup]:
    file, plain = PurePosixPath(path), list(map(escape, lines))
    lexer = _lexer(f"any{file.suffix}" if file.suffix else file.name)
    if lexer is None or not lines or max(map(len, lines)) > _LONGEST_LINE:
        return plain
    text = "\n".join(lines) + "\n"
    tokens = list(lexer.get_tokens(text))
    if "".join(value for _, value in tokens) != text:
        return plain
    marked = [""]
    for kind, value in tokens:
        name = _class_of(kind)
        for index, part in enumerate(value.split("\n")):
            if index:
                marked.append("")
            marked[-1] += f'<span class="{name}">{escape(part)}</span>' if name and part else str(escape(part))
    return list(map(Markup, marked[:-1]))
