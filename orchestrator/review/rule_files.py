"""Which of a project's documents an agent is given, and how much of them."""

import posixpath
import re
from collections.abc import Container, Iterable, Iterator, Mapping

from orchestrator.domain import markdown
from orchestrator.domain.panels import RuleFile

MAX_FILES = 10
MAX_BYTES = 30 * 1024
MAX_IMPORTS = 50
MAX_IMPORT_DEPTH = 5
MAX_IMPORTED_BYTES = 256 * 1024
_IMPORT = re.compile(r"(?<![^\s(*_])@((?:\\ |[^\s`])+)")
_INSTRUCTIONS = re.compile(r"(.*/)?(AGENTS|CLAUDE|GEMINI)\.md")
_RULES_BY_RANK = (
    re.compile(r"\.claude/rules/.*\.md"),
    re.compile(r"(?i)(code[-_]review|review|contributing)\.md"),
    re.compile(r"(?i)docs/(review-rules|contributing)\.md|\.github/contributing\.md"),
    re.compile(r"([^/]+/){0,2}rules/[^/]+\.md"),
)
_DECISIONS = re.compile(
    r"(?i)(.*/)?((specs?|rfcs?|adrs?|decisions|designs?)/.*|(architecture|design|decisions|spec)[^/]*)\.(md|rst|adoc)"
)
_EXCLUDED_FOLDERS = re.compile(r"(^|/)(node_modules|vendor|third_party|dist|build|target|fixtures?|testdata|\.\.)/")


def instructions(paths: Iterable[str]) -> list[str]:
    return [path for path in _documents(paths) if _INSTRUCTIONS.fullmatch(path)]


def rules(paths: Iterable[str]) -> list[str]:
    """The repository's review rules, the most explicit first, up to MAX_FILES."""
    documents = [path for path in _documents(paths) if path.lower().endswith(".md")]
    ranked = (path for pattern in _RULES_BY_RANK for path in documents if pattern.fullmatch(path))
    return [path for path in dict.fromkeys(ranked) if not _INSTRUCTIONS.fullmatch(path)][:MAX_FILES]


def decisions(paths: Iterable[str]) -> list[str]:
    """The documents that may record design decisions and specifications."""
    return [path for path in _documents(paths) if _DECISIONS.fullmatch(path)]


def imports(path: str, text: str, files: Container[str]) -> list[str]:
    """The files that a document brings in with `@docs/style.md`, as Claude Code and Gemini do. Code imports nothing."""

    def resolve(written: str) -> str | None:
        name = written.replace("\\ ", " ").partition("#")[0]
        spellings = (name, name.rstrip(".,;:!?)*_"))
        paths = (posixpath.normpath(posixpath.join(posixpath.dirname(path), each)) for each in spellings)
        return next((each for each in paths if each in files), None)

    if not any(map(resolve, _IMPORT.findall(text))):  # Most documents import nothing, and need not be parsed.
        return []
    return [found for span in markdown.prose(text) for name in _IMPORT.findall(span) if (found := resolve(name))]


def truncate_to_limit(texts: Mapping[str, bytes], limit: int = MAX_BYTES) -> Iterator[tuple[RuleFile, bytes]]:
    """Fit the texts into `limit` bytes. One that does not fit loses its last sections, or else its last lines."""
    remaining = limit
    for path, text in texts.items():
        kept = text
        if len(text) > remaining:
            section, line = text.rfind(b"\n## ", 0, remaining + 3), text.rfind(b"\n", 0, remaining)
            kept = text[: (section if section > 0 else line) + 1]
        if kept:
            remaining -= len(kept)
            yield RuleFile(path=path, bytes=len(kept), truncated=kept != text), kept


def _documents(paths: Iterable[str]) -> list[str]:
    documents = (path for path in paths if path.lower().endswith((".md", ".rst", ".adoc")))
    return sorted(path for path in documents if not _EXCLUDED_FOLDERS.search(path))
