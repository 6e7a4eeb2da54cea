"""The interface of a sandbox back end, and the back end `none`. `backends.py` lists them all."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from orchestrator.config.loading import machine_file
from orchestrator.config.sandbox import SandboxConfig
from orchestrator.domain.errors import LEAVE_THE_SANDBOX, SetupError
from orchestrator.sandbox import toolchain

CERTIFICATE_VARIABLES = (
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT",
    "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO",
)  # fmt: skip
_LOCALE = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"  # Older versions of macOS lack the second.
_INHERITED_VARIABLES = (
    "LANG", "LC_ALL", "TZ", "PYENV_ROOT", "PYENV_VERSION", "RBENV_ROOT", "JAVA_HOME", "GOROOT", "CONDA_PREFIX",
    "RUSTUP_TOOLCHAIN",
    "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", *CERTIFICATE_VARIABLES,
)  # fmt: skip
_SET_IN_AGENTS_SANDBOXES = ("CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED", "SANDBOX_RUNTIME")


@dataclass(frozen=True)
class StepFolders:
    """The three folders that belong to one step."""

    checkout: Path
    home: Path
    packet: Path
    """The files that the step is given to read, such as the task and the diff."""


@dataclass(frozen=True)
class Access:
    """What one program may touch, in the host's paths."""

    folders: StepFolders
    writable: bool
    """Whether it may write to the checkout."""
    programs: Sequence[Path] = ()
    """Programs that it must be able to run. Their installs and interpreters become readable too."""
    masked: Sequence[str] = ()
    """Folders of the checkout that must look empty."""
    readable: Sequence[Path] = ()
    """More folders to read, such as a package index on disk."""
    listens: bool = False
    """Whether it may need a port of its own, though it cannot write. This matters only on a shared loopback."""


@dataclass(frozen=True)
class Sandbox(ABC):
    """A back end, set up for one repository."""

    config: SandboxConfig
    repository: Path
    """The operator's working tree, which a step must not see."""
    objects: Sequence[Path]
    """The git object folders that a checkout reads its history from."""
    state: Path
    """The folder of every repository's store and checkouts, which a step must not see."""
    hidden: Sequence[Path] = ()
    """More folders that a step must not see, even inside one that it may read."""

    name: ClassVar[str]
    """What messages call it."""
    confines: ClassVar[bool] = True
    """Whether it restricts files and the network. If so, the runner's proxy is a program's only way out."""
    enforces_limits: ClassVar[bool] = False
    """Whether `sandbox.memory` and `sandbox.processes` take effect."""
    shares_loopback: ClassVar[bool] = False
    """Whether steps may share the machine's loopback. Then each one's proxy has its own ports, and wants a secret."""
    allows_nesting: ClassVar[bool] = True
    """Whether a program can start a sandbox of its own inside it."""
    handle: ClassVar[str | None] = None
    """The `SandboxHandle` class that the runner starts a program with, as `module:Class`. Needed if it confines."""
    error_prefix: ClassVar[str | None] = None
    """How the back end's own error messages begin."""

    def inside(self, folders: StepFolders) -> StepFolders:
        """Where a program sees these folders."""
        return folders

    @abstractmethod
    def wrap(self, argv: Sequence[str], access: Access) -> list[str]:
        """The words from which the back end's handle runs `argv` in the sandbox."""

    @abstractmethod
    def verify(self) -> None:
        """Raise SetupError, with the remedy, unless the back end works on this machine."""


class Unconfined(Sandbox):
    """The back end `none`. A program still gets a private HOME and a clean environment, but nothing holds it there."""

    name = "no sandbox"
    confines = False

    def wrap(self, argv: Sequence[str], access: Access) -> list[str]:
        return list(argv)

    def verify(self) -> None:
        """It needs nothing of the machine."""


def unavailable(reason: str) -> SetupError:
    """The error for a back end that cannot work on this machine."""
    if any(name in os.environ for name in _SET_IN_AGENTS_SANDBOXES):  # Then the machine's settings are not the cause.
        cause = reason.partition("\n")[0]
        return SetupError("no_sandbox", f"{cause}\nagent-flow needs a sandbox of its own. {LEAVE_THE_SANDBOX}")
    return SetupError(
        "no_sandbox",
        f"{reason}\nTo run agents with no sandbox, and so with all your own access, put "
        f'backend = "none" under [sandbox] in {machine_file()}.',
    )


def _terminal() -> str:
    """The operator's own, so that tests behave as they do outside. A daemon has none, and a rare one is not in /usr."""
    name = os.environ.get("TERM", "")
    is_known = any(Path(folder, name[:1], name).is_file() for folder in ("/usr/share/terminfo", "/usr/lib/terminfo"))
    return name if is_known and name != "dumb" else "xterm"


def environment(inside: StepFolders, passed: Sequence[str], extra: Mapping[str, str]) -> dict[str, str]:
    """A program's whole environment, under any back end. `passed` names more of our own variables to copy."""
    env = {"LANG": _LOCALE, "TERM": _terminal(), "USER": "agent", "SHELL": "/bin/sh"}
    if Path("/bin/bash").exists():
        env["SHELL"] = "/bin/bash"
    env |= {name: str(folder) for name, folder in toolchain.managed().items()}
    env |= {name: os.environ[name] for name in (*_INHERITED_VARIABLES, *passed) if name in os.environ}
    env |= {"HOME": str(inside.home), "PATH": os.pathsep.join(map(str, toolchain.search_path()))}
    return env | dict(extra)
