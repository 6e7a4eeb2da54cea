"""The runner's entry point.

What must not be written to disk, such as the program's environment, comes in its orders. The runner
inherits the folder's lock and holds it until it exits.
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
from orchestrator.sandbox.runner.login_lease import Loan, Login
from orchestrator.sandbox.runner.monitor import Watch
from orchestrator.sandbox.runner.notifier import Notifier
from orchestrator.sandbox.runner.processes import Child, Command, end_tree, spawn
from orchestrator.sandbox.runner.proxy import Proxy
from orchestrator.sandbox.runner.routes import Network
from orchestrator.sandbox.runner.spool import Spool, once_there_is_room, write_result

VERSION = 1
_LIMITED_PATROL_SECONDS = 0.1
_PATROL_SECONDS = 5.0
Json = dict[str, Any]


class Runner:
    def __init__(self, folder: Path, spec: Json, private: Json, notifier: Notifier) -> None:
        self.notifier = notifier
        self.folder, self.spec, self.private = folder, spec, private
        limits = ResourceLimits(spec["memory"], spec["processes"])
        self.handle = load_handle(spec["handle"], limits) if spec["handle"] else None
        self.has_limits = bool(self.handle and any(limits))
        self.loan = Loan(Login(*spec["login"]), Path(spec["home"])) if spec["login"] else None
        self.outputs: list[Spool] = []

    def run(self, stop_fd: int) -> Json:
        signal_fd = _signals()
        with ExitStack() as stack:
            try:
                if self.loan:
                    stack.enter_context(self.loan)
                child = self._start()
            except (OSError, ValueError) as error:
                return {"ending": "unstarted", "error": str(error)}
            try:
                self.notifier.start()  # Only now, because forking is not safe once there are threads.
                watch = Watch(self.folder, self.spec, child, self.private["secrets"])
                self.outputs = [watch.stdout.file, watch.stderr.file]
                watch.before_output = lambda: self._learn_tokens(watch)
                watch.stdout.file.on_write = self.notifier.notify
                every = _LIMITED_PATROL_SECONDS if self.has_limits else _PATROL_SECONDS
                ending = watch.until_the_end(stop_fd, signal_fd, self._patrol, every)
            finally:
                end_tree(child)
            watch.drain()
        if watch.stdout.room < 0:
            ending = "flooded"
        elif watch.stdout.said_all and ending != "exited":
            ending = "lingered"
        return {"ending": ending, "exit_code": child.returncode}

    def _start(self) -> Child:
        command = Command(self.spec["argv"], self.spec["cwd"], self.private["env"], self.folder / "stdin")
        if self.handle is None:
            return spawn(command)
        network = Network.parse(self.spec["network"])
        proxy = Proxy(network, self.private["key"], self.folder / "refused", self.notifier.notify)
        return self.handle.start(command, proxy)

    def _patrol(self) -> str | None:
        if self.loan:
            self.loan.settle()
        return self.handle.exceeded_limit() if self.handle and self.has_limits else None

    def _learn_tokens(self, watch: Watch) -> None:
        if self.loan:
            self.loan.settle()
            for stream in (watch.stdout, watch.stderr):
                stream.masker.learn(self.loan.secrets)


def _signals() -> int:
    """A descriptor that gets a byte for each signal."""
    readable, writable = os.pipe()
    os.set_blocking(writable, False)
    signal.set_wakeup_fd(writable)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    return readable


def main(given: bytes, stop_fd: int, listener: socket.socket) -> None:
    orders, started = json.loads(given), time.monotonic()
    folder, private = Path(orders["folder"]), orders["private"]
    os.environ.clear()
    os.environ.update(orders["environ"])
    spec = json.loads((folder / "spec.json").read_bytes())
    if spec["version"] != VERSION:  # In the spec's own version, which the supervisor can read.
        error = "agent-flow was replaced while it ran. Start it again."
        write_result(folder, {"version": spec["version"], "ending": "unstarted", "error": error})
        return
    runner = Runner(folder, spec, private, Notifier(listener))
    result = runner.run(stop_fd) | {"version": VERSION, "seconds": round(time.monotonic() - started, 3)}

    def save() -> None:
        for output in runner.outputs:
            output.flush()
        write_result(folder, result)

    once_there_is_room(save, spec.get("wait_for_room", 0), stop_fd)
