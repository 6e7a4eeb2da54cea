"""Starts and measures a bubblewrap sandbox. This module runs in the runner, so it uses only the standard library."""

import contextlib
import json
import os
import resource
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from orchestrator.sandbox.runner.handle import SandboxHandle
from orchestrator.sandbox.runner.listeners import listen_in_network_of
from orchestrator.sandbox.runner.processes import Child, Command, end_tree, spawn
from orchestrator.sandbox.runner.proxy import Proxy

_TMPFS_FOLDERS = ("tmp", "var/tmp", "dev")
_BWRAP_PROCESSES = 1


class BwrapHandle(SandboxHandle):
    pid: int
    """The sandbox's first process, as the host numbers it."""

    def start(self, command: Command, proxy: Proxy) -> Child:
        """bwrap makes the namespaces, reports its process id, and then waits for a byte before it runs the program."""
        report_fd, info_fd = os.pipe()
        readable, release_fd = os.pipe()
        # bwrap also goes on when the pipe closes. Giving it a writer of its own means that it never does close, so
        # the runner's death cannot start a program that nothing watches.
        block_fd = os.open(f"/proc/self/fd/{readable}", os.O_RDWR)
        os.close(readable)
        program, *arguments = command.argv
        argv = [program, "--info-fd", str(info_fd), "--block-fd", str(block_fd), *arguments]
        child = spawn(command._replace(argv=argv), pass_fds=(info_fd, block_fd), dies_with_parent=True)
        os.close(info_fd)
        os.close(block_fd)
        try:
            self.pid = _read_pid(report_fd)
            proxy.serve(listen_in_network_of(self.pid, proxy.ports))
            self._cap_processes()
            self._release(release_fd)
        except Exception as error:  # noqa: BLE001  Whatever went wrong, the sandbox must not be left waiting.
            end_tree(child)
            raise OSError(child.communicate()[1].decode(errors="replace").strip() or error) from None
        return child

    def exceeded_limit(self) -> Literal["memory", "processes"] | None:
        (memory, processes), root = self.limits, Path(f"/proc/{self.pid}/root")
        with contextlib.suppress(OSError):  # The sandbox has just ended.
            if (root / "proc").stat().st_dev == Path("/proc").stat().st_dev:
                return None  # It has not mounted its own /proc yet, so we would count the host's processes.
            members = [root / "proc" / entry.name for entry in os.scandir(root / "proc") if entry.name.isdecimal()]
            if processes and sum(_proc_values(members, "status", b"Threads:")) - _BWRAP_PROCESSES > processes:
                return "processes"
            if memory and _uses_more_than(memory, root, members):
                return "memory"
        return None

    def _release(self, release_fd: int) -> None:
        with contextlib.suppress(BrokenPipeError):  # bwrap has failed, and its output says why.
            os.write(release_fd, b".")
        os.close(release_fd)

    def _cap_processes(self) -> None:
        """Stop a fork bomb, which is faster than `exceeded_limit`. The kernel does not apply this limit to root."""
        if sys.platform == "linux" and (most := self.limits.processes):
            with contextlib.suppress(ValueError, PermissionError):  # The user's own limit is lower.
                resource.prlimit(self.pid, resource.RLIMIT_NPROC, (2 * most + 8, 2 * most + 8))


def _read_pid(report_fd: int) -> int:
    with os.fdopen(report_fd, "rb") as file:
        report = file.read()
    if not report:
        raise OSError("bubblewrap made no sandbox")
    return int(json.loads(report)["child-pid"])


def _uses_more_than(memory: int, root: Path, members: list[Path]) -> bool:
    files = sum((s.f_blocks - s.f_bfree) * s.f_frsize for s in (os.statvfs(root / name) for name in _TMPFS_FOLDERS))
    # RSS is quick to read, but counts a shared page once for each process. If it is over, PSS decides.
    measures = (("status", b"RssAnon:", b"RssShmem:"), ("smaps_rollup", b"Pss_Anon:", b"Pss_Shmem:"))
    return all(files + 1024 * sum(_proc_values(members, *measure)) > memory for measure in measures)


def _proc_values(members: list[Path], file: str, *labels: bytes) -> Iterator[int]:
    for member in members:
        with contextlib.suppress(OSError):
            lines = (member / file).read_bytes().split(b"\n")
            yield sum(int(line.split()[1]) for line in lines if line.startswith(labels))
