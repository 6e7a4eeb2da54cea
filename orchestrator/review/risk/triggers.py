"""What in a change calls for more reviewers."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import get_args

from orchestrator.domain.changes import Edit, Trigger
from orchestrator.review.risk import paths

_MANY_FILES = 10
_SECURITY_LABEL = re.compile(r"\b(security|safety|compliance|vulnerability|cve)\b")
_BY_AREA: dict[str, Trigger] = {"auth": "auth", "migrations": "migration"}
_BY_WORDS: dict[Trigger, re.Pattern[str]] = {
    "public_api": re.compile(r"\b(apis?|openapi|swagger|g?rpc|ipc|graphql|endpoints?|routes?)\b|\bd ts$"),
    "migration": re.compile(r"\b(schema|structure) (sql|prisma|rb)$"),
    "wire_format": re.compile(r"\b(wire|protocol|protobuf|codecs?)\b| (proto|avsc|avdl|thrift|fbs|capnp|xsd)$"),
    "release": re.compile(
        r"\b(releases?|goreleaser|releaserc|dockerfile|containerfile)\b|\bpublish (ya?ml|sh)$"
        r"|^(version|manifest in)$"
    ),
}
_ENTRY_POINTS = frozenset({"__init__.py", "index.js", "index.ts", "lib.rs"})
_EXPORT = re.compile(r"(__all__|from \S+ import|export|module\.exports|pub)\b")


def triggers(edits: Sequence[Edit], labels: Sequence[str]) -> tuple[Trigger, ...]:
    found = {trigger for edit in edits for trigger in _of_edit(edit)}
    if len(edits) > _MANY_FILES:
        found.add("many_files")
    if any(_SECURITY_LABEL.search(paths.words(label)) for label in labels):
        found.add("security_label")
    return tuple(trigger for trigger in get_args(Trigger) if trigger in found)


def _of_edit(edit: Edit) -> Iterator[Trigger]:
    for path in paths.sides(edit):
        if paths.is_document(path) or paths.is_test(path):
            continue
        spelled = paths.words(path)
        yield from (trigger for trigger, pattern in _BY_WORDS.items() if pattern.search(spelled))
        yield from (_BY_AREA[area] for area in paths.sensitive_areas(path) if area in _BY_AREA)
        if posixpath.basename(path) in _ENTRY_POINTS and _loses_an_export(edit):
            yield "public_api"


def _loses_an_export(edit: Edit) -> bool:
    kept = {line for _, line in edit.added}
    return any(_EXPORT.match(line) and line not in kept for line in edit.removed)
