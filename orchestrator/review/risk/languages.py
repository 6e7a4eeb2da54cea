"""How tests, skips and assertions are written in each language, and how to pick them out of changed lines."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

# The closing quote is optional, so that an unclosed string is not scanned again from each quote in it.
STRING = r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|`[^`]*+`?"""
_STRINGS = re.compile(STRING)
_HASH_COMMENTS = re.compile(rf"({STRING})|#.*")
_SLASH_COMMENTS = re.compile(rf"({STRING})|//(?!go:build| \+build).*|/\*.*?(?:\*/|$)|^\* .*")
_LAYOUT = re.compile(rf"({STRING})|[\s()\\;]+|,(?=\s*+[)\]}}])")
_FUNCTION = re.compile(r"\b(?:fn|void) (\w+)")
_LINES_FROM_MARKER_TO_NAME = 5
_BATCH_LINES = 5000


@dataclass(frozen=True)
class Language:
    comments: re.Pattern[str]
    test: re.Pattern[str]
    """Matches the start of a test. Its group is the test's name; with no group, it matches a marker such as `@Test`."""
    skip: re.Pattern[str]
    assertion: re.Pattern[str]


_PYTHON = Language(
    _HASH_COMMENTS,
    test=re.compile(r"(?:async )?(?:def|class) (test\w*|Test\w*)"),
    skip=re.compile(
        r"\bmark\.(skip|skipif|xfail)\b|\bpytest\.(skip|xfail|importorskip|exit)\b|\b[sS]kipTest\b"
        r"|@(unittest\.)?(skip|skipIf|skipUnless|skipif|xfail|expectedFailure)\b|\b__test__ ?= ?False"
    ),
    assertion=re.compile(r"\bassert\b|\bassert\w{1,60}\(|\b(pytest\.(raises|warns|fail)|self\.fail)\("),
)
_JAVASCRIPT = Language(
    _SLASH_COMMENTS,
    test=re.compile(rf"[xf]?(?:it|test)(?:\.\w+){{0,3}}\( ?({STRING}|$|\[)"),
    skip=re.compile(
        r"\b(it|test|describe|suite|context|this|t)(\.\w{1,12})?\.(skip|skipIf|only|todo|fixme|failing|fails)\b"
        r"|(?<![\w.])(x(it|test|describe)|f(it|describe))\(['\"`]|[{,] ?(skip|only): ?true"
    ),
    assertion=re.compile(r"\b(expect|assert)(\.\w{1,40}){0,2}\(|\.should\b|\bt\.(is|true|false|deepEqual|throws)\("),
)
_GO = Language(
    _SLASH_COMMENTS,
    test=re.compile(r"func (?:\([^)]*\) )?((?:Test|Fuzz|Example)\w*)"),
    skip=re.compile(r"(\b[tbf]|\.T\(\))\.Skip(f|Now)?\(|^//(go:build| \+build) .*\bignore\b"),
    assertion=re.compile(r"\bt\.(Error|Fatal|Fail)(f|Now)?\(|\b(assert|require)\.\w{1,40}\(|\bExpect\("),
)
_RUST = Language(
    _SLASH_COMMENTS,
    test=re.compile(r"#\[(?:\w+::)?(?:rs)?test\b"),
    skip=re.compile(r"^#\[(ignore\b|cfg_attr\(.*\bignore\b|cfg\((any\(\)|false)\))"),
    assertion=re.compile(r"\b(prop_)?assert\w{0,40}!|#\[should_panic"),
)
_JAVA = Language(
    _SLASH_COMMENTS,
    test=re.compile(r"@(?:Parameterized|Repeated)?Test\b"),
    skip=re.compile(r"@([a-z.]{1,40}\.)?(Disabled|Ignore\b|EnabledIf)|\bassume(True|False|That)\(|\benabled ?= ?false"),
    assertion=re.compile(r"\bassert\b|\b(assert\w{1,60}|verify\w{0,40}|fail)\("),
)
_BY_SUFFIX = {".py": _PYTHON, ".go": _GO, ".rs": _RUST, ".java": _JAVA} | dict.fromkeys(
    (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"), _JAVASCRIPT
)


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(posixpath.splitext(path)[1])


@dataclass(frozen=True)
class CodeLine:
    number: int
    code: str
    """The line without its indentation and comments."""
    bare: str
    """The same, with its string literals emptied too."""


def code_lines(language: Language, lines: Iterable[tuple[int, str]]) -> Iterator[CodeLine]:
    for number, text in lines:
        if code := language.comments.sub(_keep_string, text.strip()).strip():
            yield CodeLine(number, code, _STRINGS.sub('""', code))


def _keep_string(match: re.Match[str]) -> str:
    return match[1] or ""


def batches(language: Language, lines: Iterable[CodeLine]) -> Iterator[list[CodeLine]]:
    """A long file's lines, a few thousand at a time. A batch ends before an assertion, if one comes soon."""
    batch: list[CodeLine] = []
    for line in lines:
        is_full = len(batch) >= _BATCH_LINES
        if is_full and (len(batch) >= 2 * _BATCH_LINES or language.assertion.search(line.bare)):
            yield batch
            batch = []
        batch.append(line)
    yield batch


def tests(language: Language, lines: list[CodeLine]) -> Iterator[tuple[int, str]]:
    """The line and name of each test that starts in these lines. The name is empty if the diff does not show it."""
    for index, line in enumerate(lines):
        if start := language.test.match(line.code):
            nearby = lines[index : index + _LINES_FROM_MARKER_TO_NAME]
            if not start.re.groups:
                function = _FUNCTION.search(" ".join(near.bare for near in nearby))
                name = function[1] if function else ""
            elif start[1] in ("", "[") and len(nearby) > 1:  # A formatter put the title on the next line.
                name = nearby[1].code
            else:
                name = start[1]
            yield line.number, name.strip("\"'`,[")


def assertions(language: Language, lines: list[CodeLine]) -> Iterator[tuple[int, str]]:
    """The first line and the whole text of each assertion, without what a formatter may change."""
    statements: list[list[CodeLine]] = []
    depth, current = 0, None
    for line in lines:
        if language.assertion.search(line.bare):
            depth, current = 0, [line]
            statements.append(current)
        elif current and (depth > 0 or line.code.startswith(".") or current[-1].code.endswith("\\")):
            current.append(line)
        else:
            current = None
        depth += sum(map(line.bare.count, "([")) - sum(map(line.bare.count, ")]"))
    for statement in statements:
        text = " ".join(line.code for line in statement)
        if language is _PYTHON and _asserts_a_tuple("".join(line.bare for line in statement)):
            text = "assert True"  # Without its parentheses it would read as a condition and a message.
        yield statement[0].number, _LAYOUT.sub(_keep_string, text).replace("'", '"')


def _asserts_a_tuple(bare: str) -> bool:
    depth, comma = 0, False
    for character in bare.removeprefix("assert").strip():
        if depth == 0 and (comma or character != "("):
            return False
        depth += (character in "([{") - (character in ")]}")
        comma |= character == "," and depth == 1
    return comma and depth == 0
