"""The project's own instructions and rules. From the base, so a change cannot rewrite what it is judged by."""

import posixpath
from collections.abc import Iterable, Mapping

from orchestrator.domain.panels import RuleFile
from orchestrator.domain.text import decode
from orchestrator.review import rule_files
from orchestrator.workspace.private_git import LINK, PrivateGit


def guidance(private_git: PrivateGit, base: str) -> dict[str, bytes]:
    texts = _read(private_git, base, rule_files.instructions(private_git.entries(base)))
    texts |= {file.path: text for file, text in rules(private_git, base)}
    texts |= _imported(private_git, base, texts)
    return {f"guidance/{path}": text for path, text in texts.items()}


def rules(private_git: PrivateGit, base: str) -> list[tuple[RuleFile, bytes]]:
    return list(rule_files.truncate_to_limit(_read(private_git, base, rule_files.rules(private_git.entries(base)))))


def _imported(private_git: PrivateGit, base: str, documents: Mapping[str, bytes]) -> dict[str, bytes]:
    """The files that the documents import, and those that these import in turn."""
    entries = private_git.entries(base)
    found: dict[str, bytes] = {}
    newest = documents
    for _ in range(rule_files.MAX_IMPORT_DEPTH):
        named = (
            imported
            for path, text in newest.items()
            for place in dict.fromkeys((path, _target(private_git, base, path)))
            for imported in rule_files.imports(place, text.decode(errors="replace"), entries)
        )
        wanted = [path for path in dict.fromkeys(named) if path not in found and path not in documents]
        texts = _read(private_git, base, wanted[: rule_files.MAX_IMPORTS - len(found)])
        newest = {path: text for path, text in texts.items() if b"\0" not in text}
        found |= newest
    return {file.path: text for file, text in rule_files.truncate_to_limit(found, rule_files.MAX_IMPORTED_BYTES)}


def _read(private_git: PrivateGit, base: str, paths: Iterable[str]) -> dict[str, bytes]:
    entries, blobs = private_git.entries(base), {}
    for path in paths:
        found = entries.get(_target(private_git, base, path))
        if found and found.mode.startswith("100"):
            blobs[path] = found.blob
    return dict(zip(blobs, map(_as_utf8, private_git.blobs(list(blobs.values()))), strict=True))


def _target(private_git: PrivateGit, base: str, path: str) -> str:
    """A link to another file of the repository stands for that file."""
    if private_git.entries(base)[path].mode != LINK:
        return path
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), private_git.text(base, path) or ""))


def _as_utf8(content: bytes) -> bytes:
    """Agents' tools take UTF-16 for binary data."""
    try:
        return decode(content).encode()
    except ValueError:
        return content
