"""The fork server. It forks the runners, because a fork costs a tenth as much as starting Python for each.

Its first argument is the descriptor of a socket, and the rest are modules to load for the runners.
Each request there is one byte, with the descriptors that a runner inherits.
This process never reads a secret, and runners carry on without it. It exits when its supervisor does, or when it has
had no runner for a while.

Only Linux has one. The system libraries of macOS are not safe to use after a fork, and its kernel may discard a socket
whose only descriptor is still on its way in a message. There each runner is a new Python, which begins in `alone`.
"""

import contextlib
import gc
import importlib
import os
import select
import socket
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from orchestrator.sandbox.runner import main as runner
from orchestrator.system import allow_more_open_files

_MAX_DESCRIPTORS = 32
_IDLE_SECONDS = 3.0


def main() -> NoReturn:
    requests, children = socket.socket(fileno=int(sys.argv[1])), 0
    for module in sys.argv[2:]:
        importlib.import_module(module)
    gc.freeze()  # Otherwise a runner's first collection would copy every page that it shares.
    while True:
        if select.select([requests], [], [], _IDLE_SECONDS)[0]:
            message, descriptors, _, _ = socket.recv_fds(requests, 1, _MAX_DESCRIPTORS)
            if not message:
                break
            if os.fork() == 0:
                requests.close()
                os.setsid()
                _become_runner(descriptors)
            children += 1
            for descriptor in descriptors:
                os.close(descriptor)
        elif not children:
            break
        children -= _reap()
    _reap()
    os._exit(0)


def alone() -> NoReturn:
    """The arguments are the descriptors. They keep the supervisor's numbers, which may be too high for `select`."""
    allow_more_open_files()
    _become_runner([os.dup(int(number)) for number in sys.argv[1:]])


def _reap() -> int:
    """Returns how many runners have exited."""
    ended = 0
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            ended += 1
    return ended


def _become_runner(descriptors: Sequence[int]) -> NoReturn:
    """The descriptors after the first four are locks, which the runner holds until it exits."""
    try:
        connection, log, stop, listener, *_ = descriptors
        for standard in (1, 2):
            os.dup2(log, standard)
        supervisor = socket.socket(fileno=connection)
        with contextlib.suppress(OSError):  # The supervisor may have been killed since it sent the request.
            supervisor.send(b".")
        runner.main(supervisor.makefile("rb").readline(), stop, socket.socket(fileno=listener))
    except BaseException:  # noqa: BLE001
        traceback.print_exc()
    finally:
        os._exit(0)
