"""Adds deferred findings to a to-do list in the operator's checkout."""

import os
from pathlib import Path

from orchestrator.apply_review.files import cannot_apply, repository_path
from orchestrator.apply_review.parsed_review import ParsedFinding, ParsedReview
from orchestrator.domain.text import one_line
from orchestrator.workspace.repository import Repository

DEFERRED = ".review/deferred.md"


def exists(repository: Repository) -> bool:
    return os.path.lexists(repository.root / DEFERRED)


def is_ignored(repository: Repository) -> bool:
    return repository.git.maybe("check-ignore", "--quiet", DEFERRED) is not None


def defer(repository: Repository, review: ParsedReview, item: ParsedFinding) -> None:
    what = one_line(f"{item.id} {item.place} ({item.severity}): {item.most_severe.summary}", 500)
    _append(repository.root, DEFERRED, f"- [ ] {what} (reviewed at {review.commits[0][:12]})")


def ignore(repository: Repository) -> None:
    _append(repository.root, ".gitignore", "# Findings deferred with agent-flow apply-review", DEFERRED)


def _append(root: Path, name: str, *lines: str) -> None:
    path = repository_path(root, name)
    try:
        path.parent.mkdir(exist_ok=True)
        old = path.read_bytes() if path.exists() else b""
        ending = b"\r\n" if b"\r\n" in old else b"\n"
        if lines[-1].encode() not in old.splitlines():
            with path.open("ab") as file:
                file.write(b"" if old[-1:] in (b"", b"\n") else ending)
                file.write(b"".join(line.encode() + ending for line in lines))
    except OSError as error:
        raise cannot_apply(f"{name} cannot be written: {error.strerror}") from None
