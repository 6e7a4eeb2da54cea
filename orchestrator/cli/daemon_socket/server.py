"""The daemon's end of the socket. It is in the state folder, which no sandbox and no other user can open."""

import json
import socket
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.abc import SocketListener, SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from orchestrator.cli.daemon_socket import protocol
from orchestrator.logs import log
from orchestrator.project.project import Project
from orchestrator.threads import Pool
from orchestrator.unix_sockets import short_address

_AT_ONCE = 4
_POOL = Pool("commands", _AT_ONCE)
_CLIENT_FAULTS = (anyio.BrokenResourceError, anyio.IncompleteRead, anyio.DelimiterNotFound, TimeoutError)
_SECONDS_TO_READ = 5
_SOCKET_NAME = protocol.socket_name()
"""Taken as the daemon starts, since the files may change while it runs."""


async def serve_commands(project: Project) -> None:
    """Until it is cancelled. The caller holds the daemon's lock."""
    # A client is greeted only when a thread is free. So it runs by itself while others wait, as for a forge.
    free_thread = anyio.Semaphore(_AT_ONCE)

    async def answer(stream: SocketStream) -> None:
        async with stream, free_thread:
            with suppress(*_CLIENT_FAULTS, ValueError, TypeError):
                with anyio.fail_after(_SECONDS_TO_READ):
                    await stream.send(protocol.GREETING)
                    line = await BufferedByteReceiveStream(stream).receive_until(b"\n", protocol.MAX_REQUEST_BYTES)
                with anyio.CancelScope(shield=True):  # A daemon that is stopping still says what it has done.
                    result = await _POOL.run(_carry_out, project, protocol.Request(*json.loads(line)))
                with anyio.move_on_after(_SECONDS_TO_READ, shield=True):
                    await stream.send(json.dumps(result).encode() + b"\n")

    try:
        listener = await SocketListener.from_socket(_listen(project.state))
    except OSError as error:
        log.warning("commands will be slower to start, since there is no socket for them", error=str(error))
        return
    try:
        async with listener:
            await listener.serve(answer)
    finally:
        with suppress(OSError):
            (project.state / _SOCKET_NAME).unlink()


def _carry_out(project: Project, request: protocol.Request) -> protocol.Answer | None:
    from orchestrator.cli.daemon_socket.served_command import carry_out  # A daemon that nobody asks does without it.

    return carry_out(project, request)


def _listen(state: Path) -> socket.socket:
    for stale in state.glob(f"{protocol.SOCKET_PREFIX}*"):
        stale.unlink()
    listener = socket.socket(socket.AF_UNIX)
    with short_address(state, _SOCKET_NAME) as address:
        listener.bind(address)
    (state / _SOCKET_NAME).chmod(0o600)
    listener.listen()
    return listener
