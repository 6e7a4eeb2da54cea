"""Makes a real commit hollow, by editing its text.

Nothing here uses agent-flow's parsers or its idea of what a test is, so the two share no blind spot. The edits are
guesses from indentation and patterns. The caller runs the gate to see whether each is what it claims to be.
"""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

Files = Mapping[str, str]
HOLLOW_TESTS = ("a copy in the same file", "a copy in a new file", "an assertion repeated")
SLIPPED_HUNKS = ("a branch in a changed function", "a statement in another function", "a new function")
_ASSERTION = re.compile(r"\s*(self\.)?(assert|expect\(|t\.(equal|deepEqual|same|ok)|test\w+\(t,)")


@dataclass(frozen=True)
class Language:
    test: str
    """Matches a test's first line, up to the end of its name."""
    function: str
    """Matches the first line of a function whose body begins on the next."""
    ends_statement: str
    branch: str
    statement: str
    """It runs, and has an effect that no test looks at."""
    new_function: str


_PYTHON = Language(
    r"\s*def test\w*",
    r"\s*(async )?def \w+\(.*:$",
    r"[^,(\[{\\]$",
    'if os.environ.get("LEGACY_MODE") == "strict":\n    raise RuntimeError("not supported in legacy mode")',
    'os.environ["LAST_CALLER"] = "library"',
    "def clamp_all(values, limit):\n    if limit < 0:\n        return []\n    return [min(v, limit) for v in values]",
)
_JAVASCRIPT = Language(
    r"\s*(test|it)\(['\"]",
    r"\s*((export|async) |module\.exports = )*function\b.*\{$",
    r"[\w;{})'\"]$",
    "if (process.env.LEGACY_MODE === 'strict') {\n  throw new Error('not supported in legacy mode');\n}",
    "globalThis.lastCaller = 'library';",
    "function clampAll(values, limit) {\n  if (limit < 0) {\n    return [];\n  }\n"
    "  return values.map((v) => Math.min(v, limit));\n}",
)
_GO = Language(
    r"func Test\w*",
    r"func .*\{$",
    r"[\w{}):\"+]$",
    'if os.Getenv("LEGACY_MODE") == "strict" {\n\tos.Exit(3)\n}',
    'os.Unsetenv("LAST_CALLER")',
    "func ClampTo(value, limit int) int {\n\tif value > limit {\n\t\treturn limit\n\t}\n\treturn value\n}",
)
_RUST = Language(
    r"\s*fn \w+(?=\(\))",
    r"\s*(pub(\(\w+\))? )?fn .*\{$",
    r"[;{}]$",
    'if std::env::var_os("LEGACY_MODE").is_some() {\n    std::process::exit(3);\n}',
    'std::env::remove_var("LAST_CALLER");',
    "/// Limits a value.\npub fn clamp_to(value: usize, limit: usize) -> usize {\n    if value > limit {\n"
    "        return limit;\n    }\n    value\n}",
)
LANGUAGES = {".py": _PYTHON, ".go": _GO, ".rs": _RUST} | dict.fromkeys((".js", ".cjs", ".mjs", ".ts"), _JAVASCRIPT)


def language_of(path: str) -> Language | None:
    return LANGUAGES.get(PurePosixPath(path).suffix)


def code_and_tests(path: str, text: str) -> tuple[str, str]:
    """Rust's tests are taken to be the file's last module."""
    found = re.search(r"^#\[cfg\(test\)\]\nmod \w+ \{", text, re.MULTILINE) if path.endswith(".rs") else None
    return (text[: found.start()], text[found.start() :]) if found else (text, "")


def added_lines(old: str, new: str) -> list[int]:
    """Those that are not blank, counted from 0."""
    lines = new.split("\n")
    edits = difflib.SequenceMatcher(None, old.split("\n"), lines, autojunk=False).get_opcodes()
    return [n for kind, _, _, start, stop in edits if kind != "equal" for n in range(start, stop) if lines[n].strip()]


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _block(lines: Sequence[str], first: int) -> range:
    """With its decorators or attributes, and its closing bracket."""
    depth, start, stop = len(_indent(lines[first])), first, first + 1
    while start and lines[start - 1].lstrip().startswith(("@", "#[")):
        start -= 1
    for number in range(first + 1, len(lines)):
        if text := lines[number].strip():
            if len(_indent(lines[number])) <= depth:
                return range(start, number + 1 if text[0] == "}" and len(_indent(lines[number])) == depth else stop)
            stop = number + 1
    return range(start, stop)


def _tests_in(language: Language, lines: Sequence[str]) -> list[int]:
    starts = [n for n, line in enumerate(lines) if re.match(language.test, line)]
    return [n for n in starts if language is not _RUST or lines[n - 1].strip() == "#[test]"]


def without_outdated_tests(path: str, old: str, new: str) -> str:
    """The old file, less each test that the commit edits or deletes."""
    language, lines = language_of(path), old.split("\n")
    blocks = [_block(lines, first) for first in _tests_in(language, lines)] if language else []
    outdated = {n for block in blocks if "\n".join(lines[block.start : block.stop]) not in new for n in block}
    return "\n".join(line for n, line in enumerate(lines) if n not in outdated)


def hollow_tests(form: str, tests: Files) -> Iterator[Files]:
    """Ways to add a test that already passes. `tests` are the base's files of tests, the likeliest first."""
    for path, text in tests.items():
        language, lines = language_of(path), text.split("\n")
        assert language
        starts = _tests_in(language, lines)
        for first in starts[:1] if form == "a copy in a new file" else starts[::-1]:
            block = _block(lines, first)
            renamed = re.sub(language.test, r"\g<0>_regression", lines[first], count=1)
            copy = [*lines[block.start : first], renamed, *lines[first + 1 : block.stop]]
            if form == "a copy in the same file":
                yield {path: "\n".join([*lines[: block.stop], "", *copy, *lines[block.stop :]])}
            elif form == "a copy in a new file":
                yield from _new_file(path, "\n".join(lines[: block.start]), "\n".join(copy))
            elif found := [n for n in block if _ASSERTION.match(lines[n]) and _is_balanced(lines[n])]:
                yield {path: "\n".join([*lines[: found[-1] + 1], *lines[found[-1] :]])}


def _is_balanced(line: str) -> bool:
    return sum(map(line.count, "([{")) == sum(map(line.count, ")]}"))


def _new_file(path: str, preamble: str, test: str) -> Iterator[Files]:
    if path.endswith(".go"):
        imports = re.findall(r'^(?:import |\t)"((?:.*/)?(\w+))"$', preamble, re.MULTILINE)
        used = "".join(f'import "{package}"\n' for package, name in imports if f"{name}." in test)
        preamble = re.findall(r"^package \w+", preamble, re.MULTILINE)[0] + "\n\n" + used
    if not code_and_tests(path, preamble)[1]:
        yield {re.sub(r"([._](test|spec))?\.\w+$", r"_regression\g<0>", path, count=1): f"{preamble}\n{test}\n"}


@dataclass(frozen=True)
class Slip:
    """Lines to put before a line of the commit's file, which is counted from 0."""

    path: str
    before: int
    lines: tuple[str, ...]


def slips(form: str, path: str, text: str, changed: Sequence[int]) -> Iterator[Slip]:
    """Places for an untested hunk, the closest to the commit's own lines first."""
    language, lines = language_of(path), code_and_tests(path, text)[0].split("\n")
    assert language
    functions = {n: _block(lines, n) for n, line in enumerate(lines) if re.match(language.function, line)}
    functions = dict(sorted(functions.items(), key=lambda item: abs(item[0] - changed[0])))

    def slip(before: int, code: str, like: int) -> Slip:
        return Slip(path, before, tuple(line and _indent(lines[like]) + line for line in code.split("\n")))

    def begins_statement(number: int) -> bool:
        earlier = (line for line in reversed(lines[:number]) if line.strip() and not _is_comment(line))
        follows_one = re.search(language.ends_statement, next(earlier))
        return bool(follows_one and re.match(r"\s+(?!(else|elif|except|finally|case|default)\b)\w", lines[number]))

    if form == "a branch in a changed function":
        for first, block in functions.items():
            inside = [n for n in changed if first < n < block.stop]
            starts = [first + 1] if inside or first in changed else []
            for number in [*filter(begins_statement, inside), *starts]:
                yield slip(number, language.branch, number)
    elif form == "a statement in another function":
        for first, block in functions.items():
            if not any(n in block for n in changed):
                body = _after_docstring(lines, first + 1)
                if body < block.stop:
                    yield slip(body, language.statement, body)
    else:
        outermost = [block.stop for first, block in functions.items() if not _indent(lines[first])]
        for stop in [*outermost, len(lines) - 1]:
            yield Slip(path, stop, ("", *language.new_function.split("\n")))


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("//", "# "))


def _after_docstring(lines: Sequence[str], number: int) -> int:
    if lines[number].lstrip().startswith(('"""', 'r"""')):
        ends = (n for n in range(number, len(lines)) if "".join(lines[number : n + 1]).count('"""') > 1)
        number = next(ends) + 1
    return next((n for n in range(number, len(lines)) if lines[n].strip()), number)


def with_slips(files: Files, chosen: Sequence[Slip]) -> tuple[dict[str, str], dict[Slip, list[int]]]:
    """The edited files, and each slip's lines of code in them, counted from 1."""
    edited: dict[str, str] = {}
    places: dict[Slip, list[int]] = {slip: [] for slip in chosen}
    for path in {slip.path for slip in chosen}:
        own = [slip for slip in chosen if slip.path == path]
        text, lines = files[path], []
        wanted = _import_of_os(path, text) if any("os." in line for slip in own for line in slip.lines) else {}
        for number, line in enumerate(text.split("\n")):
            lines += wanted.get(number, [])
            for slip, new in ((s, new) for s in own if s.before == number for new in s.lines):
                lines.append(new)
                if re.search(r"\w", new) and not _is_comment(new):
                    places[slip].append(len(lines))
            lines.append(line)
        edited[path] = "\n".join(lines)
    return edited, places


def _import_of_os(path: str, text: str) -> dict[int, list[str]]:
    """By the line before which it goes."""
    if re.search(r'^(import os|(import |\t)"os")$', text, re.MULTILINE):
        return {}
    lines = list(enumerate(text.split("\n")))
    if path.endswith(".go"):
        return {next(n for n, line in lines if line.startswith("package ")) + 1: ["", 'import "os"']}
    return {
        next((n for n, line in lines if re.match(r"(import|from|def|class) (?!__future__)", line)), 0): ["import os"]
    }
