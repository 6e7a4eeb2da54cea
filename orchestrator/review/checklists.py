"""Picks the review checklists that suit a change.

An extra one costs only a few lines of prompt, so patterns are broad.
"""

import re
from collections.abc import Callable, Iterable
from itertools import chain, islice
from typing import NamedTuple

from orchestrator.domain.changes import Edit


class _Patterns(NamedTuple):
    path: str
    content: str


_CHECKLISTS = {
    "ui": _Patterns(
        r"\.(vue|tsx|jsx|svelte|astro|html?)$|(^|/)use(?-i:[A-Z])\w*\.[jt]s$|(^|/)(stores|composables|hooks)/.*\.[jt]s$",
        r"\b(display|position|z-index|grid[\w-]*|flex[\w-]*):\s*[\w-]+.*;|document\.(querySelector|createElement)",
    ),
    "mobile": _Patterns(
        r"\.(swift|m|mm|kt|kts|dart|entitlements)$|\.xcodeproj/|(^|/)(ios|android)/|(^|/)app/.*\.java$"
        r"|(^|/)(Info\.plist|Podfile|AndroidManifest\.xml|build\.gradle|pubspec\.yaml|capacitor\.config\.\w+)$",
        r"react-native|\bimport (UIKit|android\.)|<UIKit/|@capacitor/|\bcordova\b",
    ),
    "desktop": _Patterns(
        r"(^|/)(src-tauri/|preload\.[jt]s$|tauri\.conf\.json$|electron-builder\.|forge\.config\.)|\.(wxs|iss|xaml)$",
        r"\b(BrowserWindow|ipcMain|ipcRenderer|AppKit|Cocoa|WinUI|QApplication|PyQt\d|PySide\d|Gtk|tkinter|notarytool)\b"
        r"|tauri::command|System\.Windows",
    ),
    "api": _Patterns(
        r"(^|/)(routes?|controllers?|handlers?|api|rpc|endpoints?|middlewares?|webhooks?|jobs|consumers?)(/|\.\w+$)"
        r"|(^|/)(views|urls)\.py$|openapi\.|swagger\.|\.(proto|graphqls?|gql)$|Controller\.\w+$",
        r"\b(app|router)\.(get|post|put|patch|delete|route)\(|@(Rest)?Controller|http\.HandleFunc"
        r"|\b(fastapi|flask|starlette|fastify|celery)\b|[\"']express[\"']",
    ),
    "library": _Patterns(
        r"(^|/)src/(index|lib)\.\w+$|^lib/|\.(d\.ts|pyi)$|(^|/)(pyproject\.toml|setup\.py|__init__\.py)$"
        r"|(^|/)src/(?!tests?/)\w+/.*\.py$|(^|/)pkg/.*\.go$|(^|/)include/.*\.h(pp)?$",
        r'^\s*"(main|module|exports|types)"\s*:|^\[lib\]|\b__all__\b',
    ),
    "data": _Patterns(
        r"\.(sql|prisma)$|(^|/)(migrations?|migrate|alembic|schemas?|models|entities|cache)(/|\.\w+$)",
        r"(?i:\b(create|alter|drop) (table|index|trigger|view)\b|\b(insert into|delete from)\b)|\bSELECT\b.*\bFROM\b"
        r"|\b(sqlalchemy|sqlite3|psycopg\d?|typeorm|drizzle|redis|boto3|cache_?[kK]ey)\b|models\.Model",
    ),
    "cli": _Patterns(
        r"(^|/)(bin|cmd|cli)/|(^|/)(cli|__main__)\.\w+$|\.(sh|bash)$",
        r"^#!/|\b(argparse|typer|yargs|commander|clap|cobra|subprocess|child_process|isatty|isTTY|SIGINT|SIGTERM)\b"
        r"|\bimport click\b|\[project\.scripts\]|\[\[bin\]\]|sys\.argv|process\.argv",
    ),
    "crypto": _Patterns(
        r"(^|[/_.-])(o?auth[nz]?|authentication|authorization|crypto|login|passwords?|sessions?|jwt|tls)([/_.-]|$)",
        r"(?i:\b(crypto(graphy)?|subtle|libsodium|openssl|bcrypt|argon2|scrypt|hashlib|hmac|jwt|nonce|ssl|tls)\b)"
        r"|\bimport secrets\b|\bring::|verify\s*=\s*False",
    ),
}
_LIBRARY_MARKERS = (
    (r"(?!tests?/)([^/]+/).*\.py", "__init__.py", ""),
    (r"((?:.*/)?)src/.*\.rs", "src/lib.rs", ""),
    (r"((?:.*/)?)src/.*\.[cm]?[jt]s", "package.json", r'"(exports|module|types)"\s*:'),
)
"""A module's path with its package's folder as a group, a file in that folder, and what that file must hold."""
_MAX_PACKAGES = 10
_PROSE = (".md", ".rst", ".txt", ".adoc")
_LONGEST_LINE = 500
_MAX_LINES = 10_000


def checklists_for(edits: Iterable[Edit], read: Callable[[str], str | None]) -> tuple[str, ...]:
    """The names of the checklists that match these edits. `read` returns a file of the reviewed commit."""
    code = [edit for edit in edits if not edit.path.endswith(_PROSE)]
    paths = "\n".join(edit.path for edit in code)
    lines = (line for edit in code for line in chain((text for _, text in edit.added), edit.removed))
    content = "\n".join(line[:_LONGEST_LINE] for line in islice(lines, _MAX_LINES))
    if re.search(r"\.[jt]sx$", paths, re.MULTILINE) and '"react-native"' in (read("package.json") or ""):
        content += "\nreact-native"
    is_library = _is_in_a_library([edit.path for edit in code], read)
    return tuple(
        name
        for name, patterns in _CHECKLISTS.items()
        if (name == "library" and is_library)
        or re.search(patterns.path, paths, re.MULTILINE | re.IGNORECASE)
        or re.search(patterns.content, content, re.MULTILINE)
    )


def _is_in_a_library(paths: list[str], read: Callable[[str], str | None]) -> bool:
    """Whether a plain module belongs to a package that others import, by the file that marks such a package."""
    for pattern, marker, content in _LIBRARY_MARKERS:
        roots = {match[1] for path in paths if (match := re.fullmatch(pattern, path))}
        texts = (read(root + marker) for root in sorted(roots)[:_MAX_PACKAGES])
        if any(text is not None and re.search(content, text) for text in texts):
            return True
    return False
