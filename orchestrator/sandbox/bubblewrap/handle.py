"""Starts and measures a bubblewrap sandbox. This module runs in the runner, so it uses only the standard library."""

import contextlib
import json
import os
import resource
import stat
import sys
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Literal

from orchestrator.sandbox.runner.handle import SandboxHandle
from orchestrator.sandbox.runner.listeners import listen_in_network_of
from orchestrator.sandbox.runner.processes import Child, Command, end_tree, spawn
from orchestrator.sandbox.runner.proxy import Proxy

_TMPFS_FOLDERS = ("tmp", "var/tmp", "dev")
_BWRAP_PROCESSES = 1
_MOUNTS = ("--bind", "--ro-bind", "--ro-bind-try")
_MAX_COPIED_BYTES = 512 * 1024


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
        arguments, files = _copying_files(arguments)
        argv = [program, "--info-fd", str(info_fd), "--block-fd", str(block_fd), *arguments]
        child = spawn(command._replace(argv=argv), pass_fds=(info_fd, block_fd, *files), dies_with_parent=True)
        for descriptor in (info_fd, block_fd, *files):
            os.close(descriptor)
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


def _copying_files(arguments: list[str]) -> tuple[list[str], list[int]]:
    """Has bwrap copy the plain files of /etc, from these descriptors. Mounting them takes a fifth of its time.

    The copies are read-only with the rest of the sandbox's root.
    """
    arguments, descriptors = list(arguments), list[int]()
    mounts = [at for at, word in enumerate(takewhile(lambda word: word != "--", arguments)) if word in _MOUNTS]
    if any(arguments[at + 2] in ("/", "/etc") for at in mounts):  # A copy would then be written to the host's.
        return arguments, []
    for at in mounts:
        how, source, target = arguments[at : at + 3]
        if how != "--bind" and target.rpartition("/")[0] == "/etc" and _is_small_data_file(source):
            with contextlib.suppress(OSError):
                descriptors.append(os.open(source, os.O_RDONLY))
                arguments[at : at + 2] = "--file", str(descriptors[-1])
    return arguments, descriptors


def _is_small_data_file(path: str) -> bool:
    with contextlib.suppress(OSError):
        status = os.stat(path)  # noqa: PTH116
        return stat.S_ISREG(status.st_mode) and not status.st_mode & 0o111 and status.st_size < _MAX_COPIED_BYTES
    return False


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
