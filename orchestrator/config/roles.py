"""Role prompts and lenses: ours, with the repository's replacements and additions."""

from dataclasses import dataclass
from pathlib import Path

from orchestrator.config.files import read_text
from orchestrator.config.resources import shipped
from orchestrator.domain.errors import SetupError

FOLDER = ".agent-flow-roles"
MAX_BYTES = 128 * 1024


@dataclass(frozen=True)
class Roles:
    root: Path
    """The operator's checkout: never the change under judgement."""

    def prompt(self, name: str) -> str:
        """`NAME.md` in the repository replaces ours, and `NAME.extra.md` is added to either."""
        own, extra = (self.root / FOLDER / f"{name}{suffix}" for suffix in (".md", ".extra.md"))
        main = own if own.exists() else shipped("roles") / f"{name}.md"
        if not main.exists():
            raise SetupError("invalid_role", f"There is no prompt {own}.")
        parts = [main, extra] if extra.exists() else [main]
        return "\n\n".join(read_text(path, MAX_BYTES, "invalid_role").strip() for path in parts)

    def lenses(self) -> list[str]:
        files = [*(shipped("roles") / "lenses").glob("*.md"), *(self.root / FOLDER / "lenses").glob("*.md")]
        return sorted({path.stem for path in files if not path.stem.endswith(".extra")})
