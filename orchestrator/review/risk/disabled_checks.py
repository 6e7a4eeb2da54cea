"""Finds checks that are switched off by a change to CI, or to a file that `paths.review_required` names."""

from __future__ import annotations

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from orchestrator.domain.changes import Edit, Flag
from orchestrator.review.risk import paths
from orchestrator.review.risk.file_versions import Read, after, before
from orchestrator.review.risk.languages import language_of

if TYPE_CHECKING:
    from orchestrator.review.risk.yaml_entries import YamlEntry

_SWITCHES = {
    "lets a step fail (continue-on-error or the like)": re.compile(
        r"\b(continue-on-error|continueOnError|allow_failures?|soft_fail|ignore_errors?)"
        r"[\"']? ?:(?!\s*+[\"']?false)"
        r"|\bfail[-_](on|ci_if)[-_]error: ?false|\bfailure: ?ignore|\bcatchError\b"
    ),
    "ignores a failure (|| true or the like)": re.compile(
        r"\|\|\s*+((/bin/)?true\b|:(?!\w)|exit 0|echo\b)|;\s*+(true|exit 0)\s*+$|^\s*+exit 0\b"
        r"|\bset \+(e|o (errexit|pipefail))"
    ),
    "keeps a step from running (if: false or the like)": re.compile(
        r"\b(if|condition|enabled|when)[\"']?:\s*+[\"']?(\$\{\{\s*+)?(false|0|never|manual|!true)(?![\w.])"
        r"|&&\s*+false\b|\bif false\b",
        re.I,
    ),
    "passes an option that skips checks": re.compile(
        r"--(no-verify|exit-zero|passWithNoTests|deselect|ignore(-glob)?|collect-only|skip|no-cov)(?![\w-])"
        r"|--(cov-)?fail-under[= ]0\b|-DskipTests|-Dmaven\.test\.skip|-x test\b|\bSKIP[=:]"
    ),
}
_RUNS_A_CHECK = re.compile(
    r"(?<![a-z])((py|vi|unit)?tests?|[a-z]{0,8}lint|(type)?check|verify|audit|mypy|ruff|tox|jest|vet|clippy)(?![a-z])"
)
_COMMENT = re.compile(r"\s*+(#|//)")

_STEP_KEYS = frozenset(
    {"run", "uses", "script", "command", "commands", "bash", "task", "entry", "needs", "extends"}
    | {"steps", "jobs", "before_script", "after_script"}
)
_EVENT_KEYS = frozenset({"on", "trigger", "pr", "only", "rules", "filters", "when"})
_ALLOW_LISTS = frozenset({"paths", "branches", "tags", "types", "changes", "only", "include"})
_DENY_LISTS = frozenset({"paths-ignore", "branches-ignore", "tags-ignore", "except", "exclude", "ignore"})


def flags(edit: Edit, read: Read) -> Iterator[Flag]:
    for line, detail in dict.fromkeys(_findings(edit, read)):
        yield Flag(kind="check_disabled", file=edit.path, line=line, detail=detail)


def _findings(edit: Edit, read: Read) -> Iterator[tuple[int | None, str]]:
    old_path = edit.old_path or edit.path
    if paths.is_document(old_path) and paths.is_document(edit.path):
        return
    if paths.is_ci(old_path) and _stops_running(edit, old_path):
        yield from _switches(edit)
        yield None, "removes a CI file, or moves it to where it will not be run"
        return
    if old_path.endswith((".yml", ".yaml")) and (old_text := before(edit, read)):
        yield from _yaml_findings(edit, old_text, after(edit, read))
        return
    yield from _switches(edit)
    if not language_of(old_path):
        kept = {line.strip() for _, line in edit.added}
        lost = (line for line in edit.removed if line.strip() not in kept and not _COMMENT.match(line))
        if any(map(_RUNS_A_CHECK.search, lost)):
            yield None, "removes or changes a line that names a check"


def _switches(edit: Edit) -> Iterator[tuple[int, str]]:
    for number, line in edit.added:
        if not _COMMENT.match(line):
            yield from ((number, detail) for detail, switch in _SWITCHES.items() if switch.search(line))


def _yaml_findings(edit: Edit, old_text: str, new_text: str) -> Iterator[tuple[int | None, str]]:
    from orchestrator.review.risk.yaml_entries import UnreadableYaml, entries  # Few changes need PyYAML.

    try:
        old, new = entries(old_text), entries(new_text)
    except UnreadableYaml as error:
        yield from _switches(edit)
        yield None, f"cannot be compared with its earlier version, so checks may be switched off: {error}"
        return
    if [(entry.keys, entry.value) for entry in old] == [(entry.keys, entry.value) for entry in new]:
        return  # Only the layout has changed.
    yield from _switches(edit)
    yield from _lost_steps(old, new)
    yield from _narrowed_filters(old, new)
    added_lines = {number for number, _ in edit.added}
    known = {(entry.keys, entry.value) for entry in old}
    for entry in new:
        is_condition = entry.keys[-1:] in (("if",), ("condition",), ("when",))
        if is_condition and entry.parent_line not in added_lines and (entry.keys, entry.value) not in known:
            yield entry.line, "puts a new condition on an existing step or job"


def _stops_running(edit: Edit, old_path: str) -> bool:
    if edit.status == "deleted" or not paths.is_ci(edit.path):
        return True
    old, new = (re.sub(r"\.yaml$", ".yml", path) for path in (old_path, edit.path))
    return posixpath.dirname(old) != posixpath.dirname(new) or posixpath.splitext(old)[1] != posixpath.splitext(new)[1]


def _lost_steps(old: list[YamlEntry], new: list[YamlEntry]) -> Iterator[tuple[None, str]]:
    if _steps(old) - _steps(new):
        yield None, "removes or changes a step"
    if _events(old) - _events(new):
        yield None, "no longer runs on an event that it ran on"


def _steps(entries: list[YamlEntry]) -> Counter[str]:
    """Commands, actions without their versions, and pre-commit hooks."""
    return Counter(
        entry.value.partition("@")[0] if entry.keys[-1] == "uses" else entry.value
        for entry in entries
        if entry.value and entry.keys and (entry.keys[-1] in _STEP_KEYS or entry.keys[-2:] == ("hooks", "id"))
    )


def _events(entries: list[YamlEntry]) -> set[str]:
    return {(*entry.keys, entry.value)[1] for entry in entries if entry.keys[:1] == ("on",)} - {""}


def _narrowed_filters(old: list[YamlEntry], new: list[YamlEntry]) -> Iterator[tuple[int, str]]:
    old_filters = _filters(old)
    # `on: [push]` and `on: {push: ...}` name the same place.
    places = {(*entry.keys, entry.value)[:end] for entry in old for end in range(len(entry.keys) + 2)}
    for keys, now in _filters(new).items():
        was = old_filters.get(keys, {})
        gained = now.keys() - was.keys()
        if keys[:-1] not in places:
            narrowed = False  # A filter on something new narrows nothing.
        elif keys[-1] in _DENY_LISTS:
            narrowed = bool(gained)
        else:
            lost = [value for value in was if value not in now and not value.startswith("!")]
            narrowed = not was or bool(lost) or any(value.startswith("!") for value in gained)
        if narrowed:
            yield min(now.values()), f"narrows when checks run ({keys[-1]})"


def _filters(entries: list[YamlEntry]) -> dict[tuple[str, ...], dict[str, int]]:
    """Each filter's values, with their lines."""
    filters: dict[tuple[str, ...], dict[str, int]] = defaultdict(dict)
    for entry in entries:
        key = entry.keys[-1] if entry.keys else ""
        if entry.value and (key in _DENY_LISTS or (key in _ALLOW_LISTS and _EVENT_KEYS.intersection(entry.keys))):
            filters[entry.keys][entry.value] = entry.line
    return filters
