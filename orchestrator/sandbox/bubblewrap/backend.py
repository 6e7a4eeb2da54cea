"""The bubblewrap back end: an empty file system, with only what a step needs mounted into it."""

import os
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal

from orchestrator.config.loading import machine_file
from orchestrator.config.sandbox import SandboxConfig
from orchestrator.domain.errors import SetupError
from orchestrator.sandbox import toolchain
from orchestrator.sandbox.backend import CERTIFICATE_VARIABLES, Access, Places
from orchestrator.sandbox.bubblewrap.user_namespaces import remedy
from orchestrator.sandbox.runner.routes import Network
from orchestrator.sandbox.runs import Run, RunSecrets, RunSpec
from orchestrator.workspace.files import write_atomically
from orchestrator.workspace.recent import Recent

# Fixed, so that they say nothing of the host, and outside /tmp, where Codex will not keep its state.
INSIDE = Places(Path("/agent-flow/checkout"), Path("/agent-flow/home"), Path("/agent-flow/packet"))
# Not root: Codex's own sandbox cannot nest under a root that has no capabilities.
_ISOLATION = (
    "--unshare-all", "--unshare-user", "--die-with-parent", "--new-session",
    "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev",
    "--tmpfs", "/tmp", "--tmpfs", "/var/tmp",
)  # fmt: skip
_ACCOUNTS = {
    "passwd": f"root:x:0:0::/root:/bin/sh\nagent:x:1000:1000::{INSIDE.home}:/bin/bash\n",
    "group": "root:x:0:\nagent:x:1000:\n",
}
_TMP = Path("/tmp")
_FRESH_SECONDS = 10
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

    def arguments(self) -> tuple[str, ...]:
        path = str(self.path)
        match self.how:
            case "read":
                return "--ro-bind-try", path, path
            case "write":
                return "--bind", path, path
            case "link":
                return "--symlink", str(self.path.resolve()), path
            case "hide":
                return "--tmpfs", path


_found: Recent[tuple[object, ...], list[Mount]] = Recent(2)


@dataclass(frozen=True)
class Bubblewrap:
    config: SandboxConfig
    repository: Path
    objects: Sequence[Path]
    state: Path
    """The folder of all stores, this repository's and others'."""
    hidden: Sequence[Path] = ()
    """More folders to cover up, wherever a mount would show them."""
    confines: ClassVar[bool] = True

    def inside(self, places: Places) -> Places:
        return INSIDE

    def wrap(self, argv: Sequence[str], access: Access) -> list[str]:
        host = access.places
        return [
            str(self._program),
            *_ISOLATION,
            *(word for mount in self._mounts(access) for word in mount.arguments()),
            *(word for name in _ACCOUNTS for word in ("--ro-bind", str(self._accounts / name), f"/etc/{name}")),
            *("--bind" if access.writable else "--ro-bind", str(host.checkout), str(INSIDE.checkout)),
            *(word for name in access.masked for word in ("--tmpfs", str(INSIDE.checkout / name))),
            *("--bind", str(host.home), str(INSIDE.home)),
            *("--ro-bind-try", str(host.packet), str(INSIDE.packet)),
            *("--remount-ro", "/", "--chdir", str(INSIDE.checkout), "--"),
            *argv,
        ]

    def verify(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            empty, run = Path(scratch, "empty"), Run(Path(scratch, "run"))
            empty.mkdir()
            argv = self.wrap(["/bin/sh", "-c", ":"], Access(Places(empty, empty, empty), writable=False))
            run.start(RunSpec(argv=tuple(argv), cwd="/", timeout=60, stall_timeout=60, network=Network()), RunSecrets())
            result = run.wait()
            reason = result.error or run.tail("stderr", 2000).strip()
        if result.exit_code != 0:
            raise _unavailable(f"bubblewrap cannot start a sandbox here: {reason}\n{remedy(self._program)}")

    @cached_property
    def _program(self) -> Path:
        if found := toolchain.which("bwrap"):
            return found
        raise _unavailable(
            "bubblewrap (bwrap) is not installed. On Linux, install it with `apt install bubblewrap` or "
            "`dnf install bubblewrap`."
        )

    @cached_property
    def _accounts(self) -> Path:
        folder = self.state / "etc"
        for name, content in _ACCOUNTS.items():
            if not (folder / name).exists():
                write_atomically(folder / name, content)
        return folder

    @property
    def _always(self) -> list[Mount]:
        """Finding them reads every folder on PATH, so steps that start close together share the work."""
        folders = [(folder, folder.stat().st_ctime_ns) for folder in toolchain.search_path()]
        key = (self._private, int(time.monotonic() / _FRESH_SECONDS), *folders, *os.environ.items())
        return _found.get(key) or _found.put(key, self._find_always())

    def _find_always(self) -> list[Mount]:
        certificates = (Path(os.environ[name]) for name in CERTIFICATE_VARIABLES if os.environ.get(name))
        etc = (path for pattern in _ETC for path in Path("/etc").glob(pattern))
        tools = (path for path in toolchain.on_the_path() if self._is_toolchain(path))
        plain = (*toolchain.SYSTEM, *etc, *certificates)
        return [
            *(Mount(path, "read") for path in plain if path.is_absolute() and path.exists()),
            *_reading(tools),
        ]

    def _is_toolchain(self, path: Path) -> bool:
        """PATH may name a whole home, or the repository's own scripts. Neither is mounted for that."""
        if any(toolchain.is_within(private, path) for private in (*self._private, _TMP)):
            return False
        in_environment = path.name == "node_modules" or (path.parent / "pyvenv.cfg").exists()
        return in_environment or (path.parent / "conda-meta").exists() or not toolchain.is_within(path, self.repository)

    @cached_property
    def _private(self) -> tuple[Path, ...]:
        return self.repository, self.state, Path.home()

    def _mounts(self, access: Access) -> list[Mount]:
        needed = (path for program in access.programs for path in self._needed_by(program))
        wanted = [
            *self._always,
            *_reading(needed),
            *(Mount(path, "read") for path in access.readable if self._is_toolchain(path)),
            *(Mount(folder, "read") for folder in self.objects),
            *self._configured("read"),
            *self._configured("write"),
        ]
        exposed, never = {mount.path for mount in wanted}, (self.state, *self.hidden)
        hidden = [
            Mount(path, "hide")
            for path in (*self._private, *self.hidden)
            if path.is_dir() and (path in never or path not in exposed) and exposed & {path, *path.parents}
        ]
        return _without_redundancy([*wanted, *hidden])

    def _needed_by(self, program: Path) -> Iterator[Path]:
        yield from (path for path in toolchain.needed_by(program) if self._is_toolchain(path))
        yield from (program, program.resolve())

    def _configured(self, how: Literal["read", "write"]) -> Iterator[Mount]:
        for entry in getattr(self.config, how):
            path = Path(os.path.normpath(Path(entry).expanduser()))
            if not path.exists():
                raise SetupError("invalid_config", f"sandbox.{how} names {path}, which does not exist.")
            yield Mount(path, how)


def _reading(paths: Iterable[Path]) -> Iterator[Mount]:
    for path in paths:
        yield Mount(path, "link" if path.is_symlink() and path.is_file() else "read")


def _without_redundancy(mounts: Iterable[Mount]) -> list[Mount]:
    """Outer before inner, and nothing that an outer mount already shows. For one path, the last wins."""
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


def _unavailable(reason: str) -> SetupError:
    return SetupError(
        "no_sandbox",
        f"{reason}\nTo run agents with no sandbox, and so with all your own access, put "
        f'backend = "none" under [sandbox] in {machine_file()}.',
    )
