"""Role prompts and lenses: ours, with the repository's replacements and additions."""

import difflib
from collections.abc import Collection
from pathlib import Path

from orchestrator.config.files import intended_name, read_text
from orchestrator.config.resources import shipped
from orchestrator.domain.errors import SetupError

FOLDER = ".agent-flow-roles"
PARTS = ("", "lenses", "domains")
MAX_BYTES = 128 * 1024


def prompt_files(folder: Path) -> dict[str, Path]:
    """The prompts in a folder, by name. This runs at every read of the config, so a missing folder returns early."""
    files = (path for part in PARTS for path in (folder / part).glob("[!.]*.md")) if folder.is_dir() else ()
    return {path.relative_to(folder).as_posix().removesuffix(".md"): path for path in files}


def _refuse_misnamed(folder: Path, built_in: Collection[str], overrides: Collection[str]) -> None:
    """Raise if a file looks meant as a prompt but would be ignored under its name. Notes and backups are allowed."""
    for path in (path for part in PARTS for path in (folder / part).glob("[!.]*")) if folder.is_dir() else ():
        given = path.relative_to(folder).as_posix()
        if not (intended := intended_name(given)).endswith(".md") or (path.parent != folder and given.endswith(".md")):
            continue
        name = intended.removesuffix(".md").removesuffix(".extra")
        known = difflib.get_close_matches(name, built_in, n=1, cutoff=0.85) if path.parent == folder else [name]
        if known and (wanted := known[0] + intended.removeprefix(name)).removesuffix(".md") not in overrides:
            raise SetupError("invalid_role", f"{path} is not read under that name. Rename it to {Path(wanted).name}.")


class Roles:
    """All the prompts, read together from the base branch and never from the change under review."""

    def __init__(self, root: Path) -> None:
        built_in, overrides = prompt_files(shipped("roles")), prompt_files(root / FOLDER)
        _refuse_misnamed(root / FOLDER, built_in, overrides)
        files = built_in | overrides
        self._texts = {name: read_text(path, MAX_BYTES, "invalid_role").strip() for name, path in files.items()}
        if empty := [str(files[name]) for name, text in self._texts.items() if not (text or name.endswith(".extra"))]:
            raise SetupError("invalid_role", f"{empty[0]} is empty. Write the prompt, or delete the file.")

    def prompt(self, name: str) -> str:
        """`NAME.md` in the repository replaces ours, and `NAME.extra.md` is added to either."""
        if name not in self._texts:
            raise SetupError("invalid_role", f"There is no prompt {FOLDER}/{name}.md.")
        return "\n\n".join(filter(None, (self._texts[name], self._texts.get(f"{name}.extra"))))

    def lenses(self) -> list[str]:
        names = (name for name in self._texts if name.startswith("lenses/") and not name.endswith(".extra"))
        return sorted(name.removeprefix("lenses/") for name in names)
