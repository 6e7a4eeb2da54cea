"""Finds changes that are easy to miss in a diff and break a checkout: to a name's case, a file's mode or line ends."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from orchestrator.domain.changes import Edit, Flag
from orchestrator.domain.text import fold_name


def flags(edits: Sequence[Edit], head_paths: Collection[str]) -> Iterator[Flag]:
    yield from _name_clashes(edits, head_paths)
    for edit in edits:
        if edit.old_mode == "100755" and edit.content.startswith("100644"):
            yield Flag(kind="executable_lost", file=edit.path, detail="is no longer executable")
        if how := _converted_line_ends(edit):
            yield Flag(kind="line_ends", file=edit.path, detail=f"its line ends change from {how}")


def _name_clashes(edits: Sequence[Edit], head_paths: Collection[str]) -> Iterator[Flag]:
    """New files and folders that macOS and Windows cannot tell from another."""
    new_paths = {edit.path for edit in edits if edit.status in ("added", "renamed")}
    if not new_paths:
        return
    old_names = _with_folders(path for path in head_paths if path not in new_paths)
    new_names = _with_folders(new_paths) - old_names
    spellings: dict[str, list[str]] = defaultdict(list)
    for name in sorted(new_names):
        spellings[fold_name(name)].append(name)
    for name in sorted(name for name in old_names if fold_name(name) in spellings):
        spellings[fold_name(name)].insert(0, name)
    for path in sorted(new_paths):
        for name in sorted(_with_folders([path]) & new_names):
            if other := next((other for other in spellings[fold_name(name)] if other != name), None):
                detail = f"{name} and {other} are the same name on macOS or Windows"
                yield Flag(kind="name_clash", file=path, detail=detail)
                break


def _with_folders(paths: Iterable[str]) -> set[str]:
    names: set[str] = set()
    for name in paths:
        while name and name not in names:
            names.add(name)
            name = name.rpartition("/")[0]
    return names


def _converted_line_ends(edit: Edit) -> str | None:
    """Mending a few stray line ends does not count: more lines must be converted than the diff shows unchanged."""
    if not edit.removed:
        return None
    gained = sum(line.endswith("\r") for _, line in edit.added) - sum(line.endswith("\r") for line in edit.removed)
    if not gained:
        return None
    to_crlf = gained > 0
    old = {line.removesuffix("\r") for line in edit.removed if line.endswith("\r") != to_crlf}
    converted = sum(line.endswith("\r") == to_crlf and line.removesuffix("\r") in old for _, line in edit.added)
    if converted <= edit.patch.count(b"\n "):
        return None
    return "LF to CRLF" if to_crlf else "CRLF to LF"
