"""srt's settings for one run, and the script that starts the program inside. This module runs in the runner."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.sandbox.runner.routes import Network

Json = dict[str, Any]
_SHARED_TMP = ("/tmp/claude", "/private/tmp/claude")
"""srt lets every sandbox on the machine write here."""
# Not all of /dev, where the operator's terminals are.
_MACOS_DEVICES = (
    "null", "zero", "random", "urandom", "fd", "stdin", "stdout", "stderr", "dtracehelper", "autofs_nowait",
)  # fmt: skip
_PIN = ".agent-flow-root"


class Install(NamedTuple):
    node: str
    library: str
    path: str
    """The PATH on which srt finds the programs that it needs."""


class Plan(NamedTuple):
    """What a program may touch. Every path is a real one."""

    on_macos: bool
    checkout: str
    read: Sequence[str]
    write: Sequence[str]
    read_only: Sequence[str]
    """Those of `read` that lie inside one of `write`."""
    masked: Sequence[str]
    links: Mapping[str, str]
    """The links that lead to those paths from outside them, with their targets."""
    own: Sequence[str]
    """Those of `write` that no other step has."""
    listens: bool


class RunFolder(NamedTuple):
    """A run's own folder. Its path is short, since programs put sockets in it."""

    path: Path

    @property
    def tmp(self) -> Path:
        return self.path / "tmp"

    @property
    def srt(self) -> Path:
        """srt's working folder and TMPDIR, which the program cannot see.

        srt forbids writing to names such as `.vscode` and `.git/config` under its working folder, and on Linux leaves
        empty files there in their place. Neither may happen to a checkout, from which nothing is ever run outside.
        """
        return self.path / "srt"


def settings(plan: Plan, network: Network, folder: RunFolder, stdin: Path) -> Json:
    write = [*plan.write, str(folder.tmp)]
    filesystem: Json = {
        "denyRead": _literal(["/", str(folder.srt), *plan.masked]),
        "allowRead": _literal([*plan.read, *write]),
        "allowWrite": _literal(write),
        "denyWrite": _literal(plan.read_only),
    }
    # With both ports named, srt starts no proxy of its own.
    ways_out = {
        "allowedDomains": [],
        "deniedDomains": [],
        "httpProxyPort": network.port,
        "socksProxyPort": network.port,
    }
    common = {"filesystem": filesystem, "credentials": {"files": [{"path": p, "mode": "deny"} for p in _SHARED_TMP]}}
    if not plan.on_macos:  # It has a network of its own, and sees no socket file but those that it is given.
        return common | {"network": ways_out | {"allowAllUnixSockets": True}}
    filesystem["allowRead"] += _literal([*plan.links, *(f"/dev/{name}" for name in _MACOS_DEVICES)])
    # Seatbelt checks `fstat` even on a file that is already open, which Node and Python do to their input.
    filesystem["allowRead"] += _literal([str(stdin.resolve())])
    # Claude Code lists each folder above its working folder as it starts.
    filesystem["allowRead"] += filter(None, map(_pattern_for, Path(plan.checkout).parents))
    # srt keeps the folders above a denied path in place. Otherwise a program could swap its checkout for a link.
    filesystem["denyWrite"] += _literal([*_SHARED_TMP, *plan.masked, *(f"{path}/{_PIN}" for path in _folders(write))])
    gateways = [gateway.port for gateway in (network.gateway, *network.servers) if gateway]
    on_loopback = {
        "allowLocalBinding": plan.listens,
        "allowLocalPorts": [*gateways, *(target.port for target in network.forwarded)],
        "allowUnixSockets": [*plan.own, str(folder.tmp)],
    }
    # Go and pip check certificates through the system's trust service, which this opens.
    return common | {"network": ways_out | on_loopback, "enableWeakerNetworkIsolation": bool(network.rules)}


def _literal(paths: Iterable[str]) -> list[Json]:
    """srt would read `*`, `?` and brackets in a plain string as a pattern."""
    return [{"path": path, "literal": True} for path in paths]


def _folders(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if Path(path).is_dir()]


def _pattern_for(folder: Path) -> str | None:
    """A pattern for this folder alone. Unlike a path, a pattern does not allow what is inside."""
    pattern, count = re.subn(r"[*?\[]|(?<=^/)[A-Za-z0-9]", r"[\g<0>]", str(folder))
    return pattern if count else None


def start_script(plan: Plan, argv: Sequence[str], env: Mapping[str, str], folder: RunFolder) -> str:
    """It runs inside the sandbox, in an empty environment, and so undoes the variables that srt sets."""
    variables = {"TMPDIR": str(folder.tmp), "CLAUDE_CODE_TMPDIR": str(folder.tmp)}
    if plan.on_macos:
        variables |= {
            "GIT_CONFIG_NOSYSTEM": "1",  # Git stops at a settings file that it may not read.
            "TMPPREFIX": str(folder.tmp / "zsh"),  # For here-documents in zsh, the login shell, which Codex runs.
            "xcrun_db": str(folder.tmp / "xcrun_db"),
            # Seatbelt does not take an IPv4 address on an IPv6 socket for loopback.
            "JAVA_TOOL_OPTIONS": f"-Djava.net.preferIPv4Stack=true -Djava.io.tmpdir={folder.tmp}",
        }
    lines = [
        "exec 3<&-",
        *(() if plan.on_macos else _restore_links(plan.links)),
        f"cd {shlex.quote(plan.checkout)} || exit 127",
        "unset OLDPWD",
        *(f"export {shlex.quote(f'{name}={value}')}" for name, value in {**variables, **env}.items()),
        f"exec {shlex.join(argv)}",
    ]
    return "{\n" + "\n".join(lines) + "\n}"  # The braces keep a script that was cut short from running.


def _restore_links(links: Mapping[str, str]) -> list[str]:
    """On Linux a denied folder is an empty one in memory, so its links are gone. Those in `/` are still there."""
    lost = {link: target for link, target in links.items() if Path(link).parent != Path("/")}
    folders = dict.fromkeys(str(Path(link).parent) for link in lost)
    return [
        *([f"command -p mkdir -p {shlex.join(folders)}"] if lost else []),
        *(f"command -p ln -s -- {shlex.join([target, link])}" for link, target in lost.items()),
    ]
