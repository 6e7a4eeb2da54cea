"""Role prompts and lenses: ours, with the repository's replacements and additions."""

from pathlib import Path

from orchestrator.config.files import read_text
from orchestrator.config.resources import shipped
from orchestrator.domain.errors import SetupError

FOLDER = ".agent-flow-roles"
PARTS = ("", "lenses", "domains")
MAX_BYTES = 128 * 1024


def prompt_files(folder: Path) -> dict[str, Path]:
    """Every look at the config asks, and most repositories have no such folder."""
    files = (path for part in PARTS for path in (folder / part).glob("[!.]*.md")) if folder.is_dir() else ()
    return {path.relative_to(folder).as_posix().removesuffix(".md"): path for path in files}


class Roles:
    """Read at once from the operator's checkout, never from the change under judgement."""

    def __init__(self, root: Path) -> None:
        files = prompt_files(shipped("roles")) | prompt_files(root / FOLDER)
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
