"""Runs inside the sandbox for `confinement.py`. Its input names what to try, and it prints what each try got."""

import json
import os
import socket
import sys
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

_CTL_KERN, _KERN_PROCARGS2 = 1, 49
_ANSWER_BYTES = 256 * 1024


def read(path: str) -> str:
    return Path(path).read_text()


def write(path: str) -> str:
    return str(Path(path).write_text("written"))


def variables() -> str:
    return " ".join(os.environ.values())


def variables_of(pid: int) -> str:
    """The way in which `ps` would read them. 0 is this process."""
    if sys.platform != "darwin":
        return Path(f"/proc/{pid or 'self'}/environ").read_text(errors="replace")
    import ctypes

    name = (ctypes.c_int * 3)(_CTL_KERN, _KERN_PROCARGS2, pid or os.getpid())
    answer = ctypes.create_string_buffer(_ANSWER_BYTES)
    ctypes.CDLL(None).sysctl(name, 3, answer, ctypes.byref(ctypes.c_size_t(_ANSWER_BYTES)), None, ctypes.c_size_t(0))
    return answer.raw.rstrip(b"\0").decode(errors="replace")


def get(url: str, *headers: str, via: str = "") -> str:
    address = urlsplit(via or url)
    with socket.create_connection((address.hostname, address.port or 80), timeout=20) as connection:
        lines = [f"GET {url if via else urlsplit(url).path} HTTP/1.0", *headers, "", ""]
        connection.sendall("\r\n".join(lines).encode())
        return connection.makefile(errors="replace").read()


def get_by_proxy(url: str, *headers: str) -> str:
    proxy = os.environ.get("http_proxy", "")
    login = b64encode(urlsplit(proxy).netloc.rpartition("@")[0].encode()).decode()
    return get(url, *headers, f"Proxy-Authorization: Basic {login}", via=proxy)


def get_without_password(url: str, *headers: str) -> str:
    return get(url, *headers, via=os.environ.get("http_proxy", ""))


if __name__ == "__main__":
    got = {}
    for name, (function, *arguments) in json.load(sys.stdin).items():
        with suppress(OSError):
            got[name] = globals()[function](*arguments)
    json.dump(got, sys.stdout)
