"""What every sandbox back end is asked for, and the clean environment that all of them give."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from orchestrator.sandbox import toolchain

CERTIFICATE_VARIABLES = (
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT",
    "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO",
)  # fmt: skip
_KEPT = (
    "LANG", "LC_ALL", "TZ", "PYENV_ROOT", "PYENV_VERSION", "RBENV_ROOT", "JAVA_HOME", "GOROOT", "CONDA_PREFIX",
    "RUSTUP_TOOLCHAIN",
    "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", *CERTIFICATE_VARIABLES,
)  # fmt: skip


@dataclass(frozen=True)
class Places:
    checkout: Path
    home: Path
    packet: Path


@dataclass(frozen=True)
class Access:
    """What one program may touch, in the host's paths."""

    places: Places
    writable: bool
    programs: Sequence[Path] = ()
    """Mounted with their installs and interpreters."""
    masked: Sequence[str] = ()
    """Folders of the checkout that must look empty."""
    readable: Sequence[Path] = ()


class Sandbox(Protocol):
    confines: ClassVar[bool]

    def inside(self, places: Places) -> Places:
        """Where a program sees these places."""

    def wrap(self, argv: Sequence[str], access: Access) -> list[str]: ...

    def verify(self) -> None:
        """Raise SetupError, with the remedy, unless it works on this machine."""


class Unconfined:
    """The back end `none`: a private HOME and a clean environment, which confine nothing."""

    confines: ClassVar[bool] = False

    def inside(self, places: Places) -> Places:
        return places

    def wrap(self, argv: Sequence[str], access: Access) -> list[str]:
        return list(argv)

    def verify(self) -> None:
        pass


def environment(inside: Places, passed: Sequence[str], extra: Mapping[str, str]) -> dict[str, str]:
    env = {"LANG": "C.UTF-8", "TERM": "dumb", "NO_COLOR": "1", "USER": "agent", "SHELL": "/bin/sh"}
    if Path("/bin/bash").exists():
        env["SHELL"] = "/bin/bash"
    env |= {name: str(folder) for name, folder in toolchain.managed().items()}
    env |= {name: os.environ[name] for name in (*_KEPT, *passed) if name in os.environ}
    env |= {"HOME": str(inside.home), "PATH": os.pathsep.join(map(str, toolchain.search_path()))}
    return env | dict(extra)
