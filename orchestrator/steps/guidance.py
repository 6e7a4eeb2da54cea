"""The project's own instructions and rules. From the base, so a change cannot rewrite what it is judged by."""

import posixpath
from collections.abc import Iterable

from orchestrator.domain.panels import RuleFile
from orchestrator.domain.text import decode
from orchestrator.review import rule_files
from orchestrator.workspace.private_git import LINK, PrivateGit


def guidance(private_git: PrivateGit, base: str) -> dict[str, bytes]:
    texts = _read(private_git, base, rule_files.instructions(private_git.entries(base)))
    texts |= {file.path: text for file, text in rules(private_git, base)}
    return {f"guidance/{path}": text for path, text in texts.items()}


def rules(private_git: PrivateGit, base: str) -> list[tuple[RuleFile, bytes]]:
    return list(rule_files.truncate_to_limit(_read(private_git, base, rule_files.rules(private_git.entries(base)))))


def _read(private_git: PrivateGit, base: str, paths: Iterable[str]) -> dict[str, bytes]:
    """A link to another file of the repository stands for that file."""
    entries, blobs = private_git.entries(base), {}
    for path in paths:
        target = private_git.text(base, path) if entries[path].mode == LINK else posixpath.basename(path)
        found = entries.get(posixpath.normpath(posixpath.join(posixpath.dirname(path), target or "")))
        if found and found.mode.startswith("100"):
            blobs[path] = found.blob
    return dict(zip(blobs, map(_as_utf8, private_git.blobs(list(blobs.values()))), strict=True))


def _as_utf8(content: bytes) -> bytes:
    """Agents' tools take UTF-16 for binary data."""
    try:
        return decode(content).encode()
    except ValueError:
        return content
