"""The optional parts of agent-flow, and the command that adds one to this install."""

import json
import shlex
import sys
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from orchestrator.domain.errors import SetupError

Extra = Literal["fleet", "mcp"]

_MODULES: dict[Extra, tuple[str, ...]] = {"fleet": ("psycopg", "procrastinate"), "mcp": ("mcp",)}


def has_extra(extra: Extra) -> bool:
    return all(map(find_spec, _MODULES[extra]))


def missing_extra(extra: Extra, needed_by: str) -> SetupError:
    # uv removes whatever the new command does not ask for, so it names the extras that are here already.
    extras = [name for name in _MODULES if name == extra or has_extra(name)]
    command = install_command(Path(sys.prefix), distribution("agent-flow").read_text("direct_url.json"), extras)
    return SetupError(f"no_{extra}_extra", f"{needed_by} needs the `{extra}` extra. Add it with:\n  {command}")


def install_command(environment: Path, direct_url: str | None, extras: list[Extra]) -> str:
    """Installs again with the tool that made `environment`, from the source that it recorded (PEP 610)."""
    if (environment / "uv-receipt.toml").exists():
        installer = ["uv", "tool", "install"]
    elif (environment / "pipx_metadata.json").exists():
        installer = ["pipx", "install", "--force"]
    elif (pip := environment / "bin/pip").exists():
        installer = [str(pip), "install"]
    else:  # `uv venv` makes one without pip.
        installer = ["uv", "pip", "install", "--python", str(environment)]
    wanted = f"[{','.join(extras)}]"
    if direct_url is None:  # Never by name alone: on a public index, that may be somebody else's package.
        return shlex.join([*installer, f".{wanted}"]) + "    # in a clone of agent-flow"
    return shlex.join([*installer, *_requirement(direct_url, wanted)])


def _requirement(direct_url: str, extras: str) -> list[str]:
    source = json.loads(direct_url)
    url = source["url"]
    if vcs := source.get("vcs_info"):
        revision = f"@{vcs['requested_revision']}" if "requested_revision" in vcs else ""
        url = f"{vcs['vcs']}+{url}{revision}"
    elif url.startswith("file:"):
        editable = ["--editable"] if source.get("dir_info", {}).get("editable") else []
        return [*editable, unquote(urlsplit(url).path) + extras]
    return [f"agent-flow{extras} @ {url}"]
