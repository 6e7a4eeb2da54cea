"""Which of the host's paths a confined program may read or write, and which are hidden from it.

This is the policy for every back end. The step's own folders are not listed, since each back end places them itself.
"""

import os
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from cachetools import TTLCache

from orchestrator.config.files import stamps
from orchestrator.domain.errors import SetupError
from orchestrator.sandbox import toolchain
from orchestrator.sandbox.backend import CERTIFICATE_VARIABLES, Access, Sandbox

_TMP = (Path("/tmp"), Path("/private/tmp"))
# The rest of /etc may hold secrets, which a sandbox started by root could read.
_ETC = (
    "alternatives", "ca-certificates", "ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/ca-trust",
    "pki/tls/certs", "pki/tls/cert.pem", "crypto-policies", "resolv.conf", "hosts", "nsswitch.conf", "gai.conf",
    "services", "protocols", "localtime", "timezone", "os-release", "ld.so.cache", "ld.so.conf*", "mime.types",
    "fonts", "python3*", "java*", "perl", "maven/m2.conf", "maven/logging",
)  # fmt: skip


@dataclass(frozen=True)
class Mount:
    path: Path
    how: Literal["read", "write", "link", "hide"]
    """`link` is a symbolic link to a program, whose target has a mount of its own."""


# Finding the toolchain reads every folder on PATH, so steps that start close together share the answer.
_toolchain_cache: TTLCache[tuple[object, ...], list[Mount]] = TTLCache(maxsize=16, ttl=10)
_toolchain_cache_lock = threading.Lock()


class MountPolicy:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    def mounts(self, access: Access) -> list[Mount]:
        """In the order to apply them: a folder comes before what is inside it."""
        sandbox = self._sandbox
        needed = (mount for program in access.programs for mount in self._needed_by(program))
        wanted = [
            *self._system_and_toolchain(),
            *needed,
            *(Mount(path, "read") for path in access.readable if self._may_show(path)),
            *(Mount(folder, "read") for folder in sandbox.objects),
            *self._configured("read"),
            *self._configured("write"),
        ]
        # A private folder is hidden wherever a mount above it would show it. The config may still name HOME or the
        # repository itself, but never the store.
        exposed, never = {mount.path for mount in wanted}, (sandbox.state, *sandbox.hidden)
        hidden = [
            Mount(path, "hide")
            for path in (*self._private, *sandbox.hidden)
            if path.is_dir() and (path in never or path not in exposed) and exposed & {path, *path.parents}
        ]
        return _without_redundancy([*wanted, *hidden])

    @cached_property
    def _private(self) -> tuple[Path, ...]:
        return self._sandbox.repository, self._sandbox.state, Path.home()

    def _system_and_toolchain(self) -> list[Mount]:
        folders = [(folder, folder.stat().st_ctime_ns) for folder in toolchain.search_path()]
        key = (self._private, *folders, *os.environ.items())
        with _toolchain_cache_lock:
            if (found := _toolchain_cache.get(key)) is None:
                found = _toolchain_cache[key] = self._find_system_and_toolchain()
            return found

    def _find_system_and_toolchain(self) -> list[Mount]:
        certificates = (Path(os.environ[name]) for name in CERTIFICATE_VARIABLES if os.environ.get(name))
        etc = (path for pattern in _ETC for path in Path("/etc").glob(pattern))
        tools = (path for path in toolchain.on_the_path() if self._may_show(path))
        system = (*toolchain.SYSTEM, *etc, *certificates)
        return [*(Mount(path, "read") for path in system if path.is_absolute() and path.exists()), *_read_only(tools)]

    def _may_show(self, path: Path) -> bool:
        """Whether a path that we found ourselves is safe to show.

        PATH may name a whole HOME, or the repository's own scripts. Inside the repository only an environment of
        installed packages is shown.
        """
        if any(toolchain.is_within(private, path) for private in (*self._private, *_TMP)):
            return False
        is_environment = (
            path.name == "node_modules"
            or (path.parent / "pyvenv.cfg").exists()
            or (path.parent / "conda-meta").exists()
        )
        return is_environment or not toolchain.is_within(path, self._sandbox.repository)

    def _needed_by(self, program: Path) -> list[Mount]:
        real = program.resolve()
        key = (self._private, program, *stamps([real]).items(), os.environ.get("PATH"))
        with _toolchain_cache_lock:
            if (found := _toolchain_cache.get(key)) is None:
                install = (path for path in toolchain.needed_by(program) if self._may_show(path))
                found = _toolchain_cache[key] = list(_read_only([*install, program, real]))
            return found

    def _configured(self, how: Literal["read", "write"]) -> Iterator[Mount]:
        for entry in getattr(self._sandbox.config, how):
            path = Path(os.path.normpath(Path(entry).expanduser()))
            if not path.exists():
                raise SetupError("invalid_config", f"sandbox.{how} names {path}, which does not exist.")
            yield Mount(path, how)


def _read_only(paths: Iterable[Path]) -> Iterator[Mount]:
    for path in paths:
        yield Mount(path, "link" if path.is_symlink() and path.is_file() else "read")


def _without_redundancy(mounts: Iterable[Mount]) -> list[Mount]:
    """Sort outer before inner, and drop what an outer mount already shows. Of two for one path, the last wins."""
    kept: dict[tuple[str, ...], Mount] = {}
    for parts, mount in sorted({mount.path.parts: mount for mount in mounts}.items(), key=lambda item: len(item[0])):
        outer = next((kept[parts[:end]] for end in range(len(parts) - 1, 0, -1) if parts[:end] in kept), None)
        shown = outer is not None and outer.how != "hide"
        if (
            not shown
            or mount.how in ("write", "hide")
            or (outer and outer.how == "write" and not mount.path.is_symlink())
        ):
            kept[parts] = mount
    return list(kept.values())
