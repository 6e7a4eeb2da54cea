"""Gives an agent the base's skills and the machine's, as files in its packet and a list in its instructions.

No CLI loads a skill itself. That keeps the change's skills out, and leaves a skill no way to grant a tool, add a hook
or run a command as it is read.
"""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from orchestrator.domain.text import decode_prose, fold_name, one_line
from orchestrator.workspace.files import remove, write_atomically
from orchestrator.workspace.private_git import LINK, SUBMODULE, PrivateGit, TreeEntry

FOLDER = "skills"
_OF_THE_BASE = (".agents/skills", ".claude/skills", ".codex/skills", ".gemini/skills", ".pi/skills")
_TOPS = tuple(posixpath.dirname(folder) for folder in _OF_THE_BASE)
_MAIN_FILE = "SKILL.md"
_NOT_COPIED = (".git", ".venv", "__pycache__")
_MAX_SKILLS = 200
_MAX_FILES = 2000
_MAX_BYTES = 16 * 2**20
_MAX_LINKS = 8
_MAX_DEPTH = 4
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)(.*)", re.DOTALL)


class SkillFolder(NamedTuple):
    origin: str
    """Where it is, for messages."""
    read: Callable[[], dict[str, tuple[bytes, bool]]]
    """Each file's content, and whether it is executable. Raises ValueError or OSError."""


class Skill(NamedTuple):
    name: str
    description: str
    folder: str
    """Within the packet."""


def install(folders: Sequence[SkillFolder], packet: Path, report: Callable[[str], None]) -> list[Skill]:
    """Of two with one name, the first wins."""
    remove(packet / FOLDER)
    skills: dict[str, Skill] = {}
    for folder in folders:
        name = re.sub(r"[^\w.-]", "-", posixpath.basename(folder.origin))
        if fold_name(name) in skills:  # On a Mac the two would share a folder.
            continue
        if len(skills) == _MAX_SKILLS:
            report(f"only the first {_MAX_SKILLS} skills are used")
            break
        try:
            files = folder.read()
            fields = front_matter(decode_prose(files[_MAIN_FILE][0]))
            if not fields["description"]:
                raise ValueError(f"its {_MAIN_FILE} does not say what it is for")
        except (OSError, ValueError) as error:
            report(f"the skill {folder.origin} is left out: {error}")
            continue
        if fields.get("disable-model-invocation", "").lower() == "true":  # It is for a person to call.
            continue
        for path, (content, is_executable) in files.items():
            write_atomically(target := packet / FOLDER / name / path, content)
            target.chmod(0o700 if is_executable else 0o600)
        description = one_line(f"{fields['description']} {fields.get('when_to_use', '')}", 1500)
        skills[fold_name(name)] = Skill(one_line(fields.get("name") or name, 64), description, f"{FOLDER}/{name}")
    return list(skills.values())


def front_matter(text: str) -> dict[str, str]:
    """A skill's fields of text. One with no description is described by its first line."""
    import yaml

    text = text.replace("\r\n", "\n")
    head, body = match.groups() if (match := _FRONT_MATTER.match(text)) else ("", text)
    # The CLIs accept `description: Use when: …`, which is not YAML.
    fields = dict(re.findall(r"^([\w-]+):[ \t]*(.*?)[ \t]*$", head, re.MULTILINE))
    with suppress(yaml.YAMLError, RecursionError):
        if isinstance(document := yaml.load(head, yaml.BaseLoader), dict):
            fields = {key: value for key, value in document.items() if isinstance(value, str)}
    return fields | {"description": fields.get("description") or body.strip().partition("\n")[0].lstrip("# ")}


def of_the_machine(entry: str) -> list[SkillFolder]:
    """The skills in a folder that the config names. It may be one skill itself. Raises OSError if it is not there."""
    return list(_found_in(Path(os.path.normpath(Path(entry).expanduser())), _MAX_DEPTH))


def _found_in(folder: Path, depth: int) -> Iterator[SkillFolder]:
    if (folder / _MAIN_FILE).is_file():
        yield SkillFolder(str(folder), partial(_read_from_disk, folder))
    elif depth:
        for child in sorted(folder.iterdir()):
            if not child.name.startswith(".") and child.is_dir():
                yield from _found_in(child, depth - 1)


def _read_from_disk(folder: Path) -> dict[str, tuple[bytes, bool]]:
    files, size = list[Path](), 0
    for parent, children, names in os.walk(folder, followlinks=True):
        here = Path(parent).resolve()
        # A link to a folder above it would never end.
        children[:] = [c for c in children if c not in _NOT_COPIED and not here.is_relative_to((here / c).resolve())]
        for file in filter(Path.is_file, (Path(parent, name) for name in names)):
            files.append(file)
            _check_size(len(files), size := size + file.stat().st_size)
    return {str(file.relative_to(folder)): (file.read_bytes(), os.access(file, os.X_OK)) for file in files}


def of_the_base(git: PrivateGit, base: str, kind: str) -> list[SkillFolder]:
    """Every CLI gets the skills in every CLI's folder, and its own folder comes first."""
    if not any(path.startswith(_TOPS) for path in git.entries(base)):
        return []
    found, links = list[SkillFolder](), git.links(base)
    for top in sorted(_OF_THE_BASE, key=lambda folder: folder != f".{kind}/skills"):
        files = {f"{top}/{path}": entry for path, entry in _beneath(git.entries(base), links, top, _MAX_DEPTH)}
        for folder in sorted(posixpath.dirname(path) for path in files if path.endswith(f"/{_MAIN_FILE}")):
            if not any(folder.startswith(f"{outer.origin}/") for outer in found):
                own = {path[len(folder) + 1 :]: e for path, e in files.items() if path.startswith(f"{folder}/")}
                found.append(SkillFolder(folder, partial(_read_from_git, git, own)))
    return found


def _beneath(
    entries: Mapping[str, TreeEntry], links: Mapping[str, str], folder: str, depth: int
) -> Iterator[tuple[str, TreeEntry]]:
    """The files under a folder of a commit. A link stands for what it leads to in that commit, or else for nothing."""
    prefix = f"{_resolve(links, folder)}/"
    for path in [path for path in entries if path.startswith(prefix)]:
        name, entry = path.removeprefix(prefix), entries.get(target := _resolve(links, path))
        if {"..", "."} & set(name.split("/")):  # Git itself makes no such tree.
            continue
        if entry and entry.mode not in (LINK, SUBMODULE):
            yield name, entry
        elif entry is None and depth and not path.startswith(f"{target}/"):
            yield from ((f"{name}/{inner}", e) for inner, e in _beneath(entries, links, target, depth - 1))


def _resolve(links: Mapping[str, str], path: str) -> str:
    for _ in range(_MAX_LINKS):
        parts = path.split("/")
        link = next((lead for end in range(len(parts)) if (lead := "/".join(parts[: end + 1])) in links), None)
        if link is None:
            break
        path = posixpath.normpath(posixpath.join(posixpath.dirname(link), links[link]) + path[len(link) :])
    return path


def _read_from_git(git: PrivateGit, files: Mapping[str, TreeEntry]) -> dict[str, tuple[bytes, bool]]:
    blobs = [entry.blob for entry in files.values()]
    sizes = git.git.output("cat-file", "--batch-check=%(objectsize)", stdin="\n".join(blobs).encode() + b"\n")
    _check_size(len(files), sum(map(int, sizes.split())))
    contents = zip(files.items(), git.blobs(blobs), strict=True)
    return {path: (content, entry.mode == "100755") for (path, entry), content in contents}


def _check_size(files: int, size: int) -> None:
    if files > _MAX_FILES or size > _MAX_BYTES:
        raise ValueError(f"it has more than {_MAX_FILES} files or {_MAX_BYTES >> 20} MiB")
