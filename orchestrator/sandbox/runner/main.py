"""The runner's entry point.

It reads `spec.json` from the run's folder. What must not be written to disk, such as the program's environment,
comes in the supervisor's request instead. The runner inherits the folder's lock and holds it until it exits.
"""

import json
import os
import signal
import socket
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from orchestrator.sandbox.runner.handle import ResourceLimits, load_handle
from orchestrator.sandbox.runner.login_lease import Login, LoginLease
from orchestrator.sandbox.runner.monitor import Monitor
from orchestrator.sandbox.runner.notifier import Notifier
from orchestrator.sandbox.runner.processes import Child, Command, end_tree, spawn
from orchestrator.sandbox.runner.proxy import Proxy
from orchestrator.sandbox.runner.routes import Network
from orchestrator.sandbox.runner.spool import Spool, retry_while_disk_full, write_result
from orchestrator.sandbox.runner.tree import ProcessTree, start_guard
from orchestrator.system import uses_linux

VERSION = 1
_CHECK_SECONDS_WITH_LIMITS = 0.1
_CHECK_SECONDS = 5.0
Json = dict[str, Any]


class Runner:
    def __init__(self, folder: Path, spec: Json, secrets: Json, notifier: Notifier) -> None:
        self.notifier = notifier
        self.folder, self.spec, self.secrets = folder, spec, secrets
        limits = ResourceLimits(spec["memory"], spec["processes"])
        self.handle = load_handle(spec["handle"], limits) if spec["handle"] else None
        self.has_limits = bool(self.handle and any(limits))
        self.lease = LoginLease(Login(*spec["login"]), Path(spec["home"])) if spec["login"] else None
        self.outputs: list[Spool] = []
        self.proxy: Proxy | None = None

    def run(self, stop_fd: int) -> Json:
        """Run the program to its end, and return the fields of a `RunResult`."""
        signal_fd = _signals()
        with ExitStack() as stack:
            try:
                if self.lease:
                    stack.enter_context(self.lease)
                if self.handle:
                    stack.enter_context(self.handle.cleanup)
                child = self._start()
            except (OSError, ValueError) as error:
                return {"ending": "unstarted", "error": str(error)}
            try:
                self.notifier.start()  # Only now, because forking is not safe once there are threads.
                monitor = Monitor(self.folder, self.spec, child, self.secrets["secrets"])
                self.outputs = [monitor.stdout.file, monitor.stderr.file]
                monitor.before_output = lambda: self._mask_renewed_tokens(monitor)
                monitor.last_heard_from_model = lambda: self.proxy.last_heard if self.proxy else 0.0
                monitor.stdout.file.on_write = self.notifier.notify
                interval = _CHECK_SECONDS_WITH_LIMITS if self.has_limits else _CHECK_SECONDS
                ending = monitor.until_ended(stop_fd, signal_fd, lambda: self._periodic_check(child), interval)
            finally:
                end_tree(child)
            monitor.drain()
        if monitor.is_flooded:
            ending = "flooded"
        elif monitor.stdout.saw_final_event and ending != "exited":
            ending = "lingered"
        return {"ending": ending, "exit_code": child.returncode}

    def _start(self) -> Child:
        tree = ProcessTree(self.folder)
        command = Command(self.spec["argv"], self.spec["cwd"], self.secrets["env"], self.folder / "stdin", tree)
        if self.handle is None:
            return spawn(command)
        network = Network.parse(self.spec["network"])
        keys = {network.gateway.port: self.secrets["key"]} if network.gateway else {}
        keys |= dict(zip((server.port for server in network.servers), self.secrets.get("tokens", ()), strict=True))
        self.proxy = Proxy(network, keys, self.folder / "refused", self.notifier.notify)
        return self.handle.start(command, self.proxy)

    def _periodic_check(self, child: Child) -> str | None:
        """Returns a reason to end the program, if there is one."""
        child.note_descendants()
        if self.lease:
            self.lease.copy_back()
        return self.handle.exceeded_limit() if self.handle and self.has_limits else None

    def _mask_renewed_tokens(self, monitor: Monitor) -> None:
        """The CLI may have renewed its login just now, and be about to print the new tokens."""
        if self.lease:
            self.lease.copy_back()
            for stream in (monitor.stdout, monitor.stderr):
                stream.masker.learn(self.lease.secrets)


def _signals() -> int:
    """A descriptor from which each signal that arrives can be read, as one byte."""
    readable, writable = os.pipe()
    os.set_blocking(writable, False)
    signal.set_wakeup_fd(writable)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    return readable


def main(request_json: bytes, stop_fd: int, listener: socket.socket) -> None:
    request, started = json.loads(request_json), time.monotonic()
    folder, secrets = Path(request["folder"]), request["private"]
    os.environ.clear()
    os.environ.update(request["environ"])
    spec = json.loads((folder / "spec.json").read_bytes())
    if spec["version"] != VERSION:  # The result takes the spec's version, which that supervisor can read.
        error = "agent-flow was replaced while it ran. Start it again."
        write_result(folder, {"version": spec["version"], "ending": "unstarted", "error": error})
        return
    if not uses_linux():
        start_guard(folder)
    runner = Runner(folder, spec, secrets, Notifier(listener))
    result = runner.run(stop_fd) | {"version": VERSION, "seconds": round(time.monotonic() - started, 3)}

    def save() -> None:
        for output in runner.outputs:
            output.flush()
        write_result(folder, result)

    retry_while_disk_full(save, spec.get("wait_for_room", 0), stop_fd)
