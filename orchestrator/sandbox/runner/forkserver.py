"""Forks the runners, since a fork costs a tenth of starting Python and loading them. Argument: SOCKET_FD.

Each request is one byte, with the descriptors that a runner inherits. This process never reads a secret, and no
runner needs it to live. It ends with its supervisor, or when it has had no runner for a while.
"""

import contextlib
import gc
import os
import select
import socket
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from orchestrator.sandbox.runner import main as runner

_MOST_DESCRIPTORS = 32
_IDLE_SECONDS = 3.0


def main() -> NoReturn:
    requests, children = socket.socket(fileno=int(sys.argv[1])), 0
    gc.freeze()  # Or a runner's first collection would copy every page that it shares.
    while True:
        if select.select([requests], [], [], _IDLE_SECONDS)[0]:
            message, descriptors, _, _ = socket.recv_fds(requests, 1, _MOST_DESCRIPTORS)
            if not message:
                break
            if os.fork() == 0:
                requests.close()
                _become_runner(descriptors)
            children += 1
            for descriptor in descriptors:
                os.close(descriptor)
        elif not children:
            break
        children -= _reap()
    _reap()
    os._exit(0)


def _reap() -> int:
    ended = 0
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            ended += 1
    return ended


def _become_runner(descriptors: Sequence[int]) -> NoReturn:
    """The descriptors after the first four are locks, which it holds by staying alive."""
    try:
        line, log, stop, listener, *_ = descriptors
        os.setsid()
        for standard in (1, 2):
            os.dup2(log, standard)
        supervisor = socket.socket(fileno=line)
        with contextlib.suppress(OSError):  # It may have been killed since it gave its orders.
            supervisor.send(b".")
        runner.main(supervisor.makefile("rb").readline(), stop, socket.socket(fileno=listener))
    except BaseException:  # noqa: BLE001
        traceback.print_exc()
    finally:
        os._exit(0)
