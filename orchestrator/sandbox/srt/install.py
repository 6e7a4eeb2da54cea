"""Finds srt and the programs that it needs, or says how to install them."""

import json
import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

from orchestrator.sandbox import toolchain
from orchestrator.sandbox.backend import unavailable
from orchestrator.sandbox.bubblewrap.user_namespaces import remedy as remedy_for_namespaces
from orchestrator.sandbox.srt.settings import Install

_PACKAGE = "@anthropic-ai/sandbox-runtime"
_OLDEST_SRT = "0.0.84"
_OLDEST_NODE = "22.12"
_GET_SRT = f"Install it with `npm install --global {_PACKAGE}@{_OLDEST_SRT}`."
_GET_NODE = f"Put Node {_OLDEST_NODE} or later first on PATH. On a Mac, `brew install node` does that."
_LINUX_PACKAGES = {"bwrap": "bubblewrap", "socat": "socat", "rg": "ripgrep"}


def find_install() -> Install:
    """Raises SetupError with the remedy."""
    if not (on_path := toolchain.which("node")):
        raise unavailable(f"sandbox-runtime needs Node, which is not installed. {_GET_NODE}")
    node = _real_node(on_path)
    package = _package(node)
    missing = [package for program, package in _LINUX_PACKAGES.items() if not toolchain.which(program)]
    if missing and sys.platform == "linux":
        raise unavailable(
            f"On Linux, sandbox-runtime needs {' and '.join(missing)}. Run `apt install {' '.join(missing)}`, "
            "or the same with dnf."
        )
    path = os.pathsep.join([*map(str, toolchain.search_path()), os.defpath])
    return Install(str(node), str(package / "dist/index.js"), path)


def remedy() -> str:
    """What to try if all is installed, and still no sandbox starts."""
    if sys.platform == "linux" and (program := toolchain.which("bwrap")):
        return remedy_for_namespaces(program)
    return "macOS starts no sandbox inside another. Run agent-flow from a terminal, and not from a sandboxed agent."


@cache
def _real_node(program: Path) -> Path:
    """A version manager's shim would not work with the few variables that srt is given."""
    question = [str(program), "-p", "JSON.stringify([process.execPath, process.versions.node])"]
    try:
        answer = subprocess.run(question, cwd="/", input=b"", capture_output=True, timeout=60, check=True).stdout
        real, version = json.loads(answer)
    except (OSError, ValueError, subprocess.SubprocessError):
        raise unavailable(f"sandbox-runtime needs Node, and {program} does not run. {_GET_NODE}") from None
    if _numbers(version) < _numbers(_OLDEST_NODE):
        raise unavailable(f"sandbox-runtime needs a newer Node than {program}, which is {version}. {_GET_NODE}")
    return Path(real)


def _package(node: Path) -> Path:
    """Where `srt` leads; or, if that is a shim, where npm installs for this Node."""
    program = toolchain.which("srt")
    for folder in (
        *([program.resolve().parent.parent] if program else []),
        node.parents[1] / "lib/node_modules" / _PACKAGE,
    ):
        manifest = json.loads(file.read_bytes()) if (file := folder / "package.json").is_file() else {}
        if manifest.get("name") != _PACKAGE:
            continue
        if _numbers(manifest["version"]) < _numbers(_OLDEST_SRT):
            raise unavailable(f"sandbox-runtime is {manifest['version']}, and {_OLDEST_SRT} is needed. {_GET_SRT}")
        return folder
    problem = f"{program} is not npm's link to sandbox-runtime" if program else "sandbox-runtime (srt) is not installed"
    raise unavailable(f"{problem}. {_GET_SRT}")


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
