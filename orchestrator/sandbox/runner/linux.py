"""Every call that only Linux has. Elsewhere the first three do nothing, and the process group has to do."""

import contextlib
import ctypes
import fcntl
import json
import os
import resource
import signal
import socket
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_NS_GET_USERNS = 0xB701
_IN_MEMORY = ("tmp", "var/tmp", "dev")
_BUBBLEWRAPS_OWN = 1


def die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def adopt_orphans() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def own_children() -> list[int]:
    listed = Path(f"/proc/self/task/{os.getpid()}/children")
    if listed.exists():
        return [int(pid) for pid in listed.read_text().split()]
    children = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(status.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(status.parent.name))
    return children


class Cell:
    """A bubblewrap sandbox, held before its program starts so that we can furnish it from outside."""

    def __init__(self) -> None:
        self._info, info = os.pipe()
        readable, self._release = os.pipe()
        # bubblewrap takes the end of the pipe for a release. With a writer of its own, our death is not one.
        block = os.open(f"/proc/self/fd/{readable}", os.O_RDWR)
        os.close(readable)
        self.inherited = (info, block)
        self.arguments = ("--info-fd", str(info), "--block-fd", str(block))
        self.pid = 0

    def wait_until_made(self) -> None:
        for descriptor in self.inherited:
            os.close(descriptor)
        with os.fdopen(self._info, "rb") as info:
            report = info.read()
        if not report:
            raise OSError("bubblewrap made no sandbox")
        self.pid = json.loads(report)["child-pid"]

    def release(self) -> None:
        with contextlib.suppress(BrokenPipeError):  # It has failed, and its output says why.
            os.write(self._release, b".")
        os.close(self._release)

    def listen(self, ports: Sequence[int]) -> list[socket.socket]:
        """Listeners in its network. A process cannot come back out of a namespace, so a fork goes in."""
        ours, theirs = socket.socketpair()
        if (helper := os.fork()) == 0:
            try:
                self._enter_network()
                listeners = [_listener(port) for port in ports]
                socket.send_fds(theirs, [b"ok"], [listener.fileno() for listener in listeners])
            except OSError as error:
                theirs.sendall(str(error).encode())
            finally:
                os._exit(0)
        theirs.close()
        with ours:
            message, descriptors, _, _ = socket.recv_fds(ours, 1024, len(ports))
        os.waitpid(helper, 0)
        if message != b"ok":
            raise OSError(f"the proxy cannot be opened in the sandbox's network: {message.decode()}")
        return [socket.socket(fileno=descriptor) for descriptor in descriptors]

    def _enter_network(self) -> None:
        network = os.open(f"/proc/{self.pid}/ns/net", os.O_RDONLY)
        libc = ctypes.CDLL(None, use_errno=True)
        # Its owner is not the user namespace that the program gets, which bubblewrap nests inside that one.
        for namespace in (fcntl.ioctl(network, _NS_GET_USERNS), network):
            if libc.setns(namespace, 0):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    def cap_processes(self, most: int) -> None:
        """Against a fork bomb, which is quicker than `excess`. The kernel does not hold root to it."""
        with contextlib.suppress(ValueError, PermissionError):  # The user's own limit is lower.
            resource.prlimit(self.pid, resource.RLIMIT_NPROC, (2 * most + 8, 2 * most + 8))

    def excess(self, memory: int | None, processes: int | None) -> str | None:
        """Which limit all its processes together are over."""
        root = Path(f"/proc/{self.pid}/root")
        with contextlib.suppress(OSError):  # It has just ended.
            if (root / "proc").stat().st_dev == Path("/proc").stat().st_dev:
                return None  # It is still being set up, and sees the host's processes.
            members = [root / "proc" / entry.name for entry in os.scandir(root / "proc") if entry.name.isdecimal()]
            if processes and sum(_figures(members, "status", b"Threads:")) - _BUBBLEWRAPS_OWN > processes:
                return "processes"
            if memory and _is_over(memory, root, members):
                return "memory"
        return None


def _listener(port: int) -> socket.socket:
    """On every address: loopback is the only one there, and may not be up yet."""
    both = socket.has_dualstack_ipv6()
    return socket.create_server(("", port), family=socket.AF_INET6 if both else socket.AF_INET, dualstack_ipv6=both)


def _is_over(memory: int, root: Path, members: list[Path]) -> bool:
    files = sum((s.f_blocks - s.f_bfree) * s.f_frsize for s in (os.statvfs(root / name) for name in _IN_MEMORY))
    # The quick figure counts a page once for each process that shares it, so the slow one has the last word.
    measures = (("status", b"RssAnon:", b"RssShmem:"), ("smaps_rollup", b"Pss_Anon:", b"Pss_Shmem:"))
    return all(files + 1024 * sum(_figures(members, *measure)) > memory for measure in measures)


def _figures(members: list[Path], file: str, *labels: bytes) -> Iterator[int]:
    for member in members:
        with contextlib.suppress(OSError):
            lines = (member / file).read_bytes().split(b"\n")
            yield sum(int(line.split()[1]) for line in lines if line.startswith(labels))
