"""Builds made-up changes and classifies their risk, with no repository."""

import difflib
import json

from orchestrator.domain.changes import Edit
from orchestrator.review.risk.classify import PathRules, classify

WORKFLOW = ".github/workflows/ci.yml"
TOKEN = "ghp" + "_" + "k7Qm2Zp9Lw4Rt8Vb1Nc6Hd3Js5Fg0AeYuIo2"
PASSWORD = "v8Kq" + "2mZx" + "9Lp4w"


def edit_of(path, old, new):
    before, after = (old or "").splitlines(), (new or "").splitlines()
    changes = [op for op in difflib.SequenceMatcher(None, before, after).get_opcodes() if op[0] != "equal"]
    return Edit(
        path,
        "added" if old is None else "deleted" if new is None else "modified",
        added=tuple((n + 1, after[n]) for *_, start, end in changes for n in range(start, end)),
        removed=tuple(line for _, start, end, *_ in changes for line in before[start:end]),
    )


def change(files, **rules):
    """Classify a change given as {path: (old text, new text)}."""
    edits = [edit_of(path, *texts) for path, texts in files.items()]
    return classify(edits, PathRules(**rules), read=lambda side, path: files[path][side == "head"], base_links={})


def edited(*edits, links=None, labels=(), **rules):
    edits = [Edit(edit, "modified") if isinstance(edit, str) else edit for edit in edits]
    return classify(edits, PathRules(**rules), read=lambda side, path: None, base_links=links or {}, labels=labels)


def link(path, target):
    return Edit(path, "added", link=target)


def renamed(old, new):
    return Edit(new, "renamed", old_path=old)


def kinds(result):
    return {flag.kind for flag in result.flags}


def names(result):
    return [dependency.name for dependency in result.dependencies_added]


def npm(**sections):
    return json.dumps(sections)
