"""Builds the `bwrap` command: an empty file system, with only what a step needs mounted into it."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from orchestrator.sandbox import toolchain
from orchestrator.sandbox.backend import Access, Sandbox, StepFolders, unavailable
from orchestrator.sandbox.bubblewrap.user_namespaces import remedy
from orchestrator.sandbox.mounts import Mount, MountPolicy
from orchestrator.sandbox.trial import failure_to_start
from orchestrator.workspace.files import write_atomically

# These paths are fixed, so that they reveal nothing of the host. They are not in /tmp, where Codex keeps no state.
INSIDE = StepFolders(Path("/agent-flow/checkout"), Path("/agent-flow/home"), Path("/agent-flow/packet"))
# The user is not root, because Codex's own sandbox cannot nest under a root that has no capabilities.
_ISOLATION = (
    "--unshare-all", "--unshare-user", "--die-with-parent", "--new-session",
    "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev",
    "--tmpfs", "/tmp", "--tmpfs", "/var/tmp",
)  # fmt: skip
_ACCOUNTS = {
    "passwd": f"root:x:0:0::/root:/bin/sh\nagent:x:1000:1000::{INSIDE.home}:/bin/bash\n",
    "group": "root:x:0:\nagent:x:1000:\n",
}


class Bubblewrap(Sandbox):
    name = "bubblewrap"
    enforces_limits = True
    handle = "orchestrator.sandbox.bubblewrap.handle:BwrapHandle"
    error_prefix = "bwrap: "

    def inside(self, folders: StepFolders) -> StepFolders:
        return INSIDE

    def wrap(self, argv: Sequence[str], access: Access) -> list[str]:
        host = access.folders
        return [
            str(self._program),
            *_ISOLATION,
            *(word for mount in MountPolicy(self).mounts(access) for word in _arguments(mount)),
            *(word for name in _ACCOUNTS for word in ("--ro-bind", str(self._accounts / name), f"/etc/{name}")),
            *("--bind" if access.writable else "--ro-bind", str(host.checkout), str(INSIDE.checkout)),
            *(word for name in access.masked for word in ("--tmpfs", str(INSIDE.checkout / name))),
            *("--bind", str(host.home), str(INSIDE.home)),
            *("--ro-bind-try", str(host.packet), str(INSIDE.packet)),
            *("--remount-ro", "/", "--chdir", str(INSIDE.checkout), "--"),
            *argv,
        ]

    def verify(self) -> None:
        if reason := failure_to_start(self):
            raise unavailable(f"bubblewrap cannot start a sandbox here: {reason}\n{remedy(self._program)}")

    @cached_property
    def _program(self) -> Path:
        if found := toolchain.which("bwrap"):
            return found
        raise unavailable(
            "bubblewrap (bwrap) is not installed. On Linux, install it with `apt install bubblewrap` or "
            '`dnf install bubblewrap`. On macOS, use backend = "srt" under [sandbox].'
        )

    @cached_property
    def _accounts(self) -> Path:
        """A folder with the `passwd` and `group` files that programs in the sandbox see."""
        folder = self.state / "etc"
        for name, content in _ACCOUNTS.items():
            if not (folder / name).exists():
                write_atomically(folder / name, content)
        return folder


def _arguments(mount: Mount) -> tuple[str, ...]:
    path = str(mount.path)
    match mount.how:
        case "read" if _is_merged_into_usr(mount.path):
            return "--symlink", f"usr{path}", path
        case "read":
            return "--ro-bind-try", path, path
        case "write":
            return "--bind", path, path
        case "link":
            return "--symlink", str(mount.path.resolve()), path
        case "hide":
            return "--tmpfs", path


def _is_merged_into_usr(path: Path) -> bool:
    """As /bin and /lib are on most systems. A link costs less than a mount."""
    return path in toolchain.SYSTEM and path.is_symlink() and str(path.readlink()) == f"usr{path}"
