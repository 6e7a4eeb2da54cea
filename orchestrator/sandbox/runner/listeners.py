"""Opens the proxy's ports where a sandbox can reach them."""

import ctypes
import fcntl
import os
import socket
from collections.abc import Sequence

_NS_GET_USERNS = 0xB701


def listen_on_loopback(ports: Sequence[int]) -> list[socket.socket]:
    """For a sandbox that shares the machine's network."""
    return [socket.create_server(("127.0.0.1", port)) for port in ports]


def listen_in_network_of(pid: int, ports: Sequence[int]) -> list[socket.socket]:
    """For one with its own, on Linux. A process cannot leave a namespace again, so a fork enters it."""
    ours, theirs = socket.socketpair()
    if (helper := os.fork()) == 0:
        try:
            _enter_network(pid)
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


def _enter_network(pid: int) -> None:
    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    libc = ctypes.CDLL(None, use_errno=True)
    # Join the user namespace that owns the network first. The program's own is another, nested inside it.
    for namespace in (fcntl.ioctl(network, _NS_GET_USERNS), network):
        if libc.setns(namespace, 0):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _listener(port: int) -> socket.socket:
    """Listen on every address, because loopback is the only interface there and may not be up yet."""
    both = socket.has_dualstack_ipv6()
    return socket.create_server(("", port), family=socket.AF_INET6 if both else socket.AF_INET, dualstack_ipv6=both)
