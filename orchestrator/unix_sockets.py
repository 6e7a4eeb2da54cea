"""Addresses for Unix sockets whose paths are too long for one. The thin client loads this, so it imports little."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator.system import uses_linux

_MAX_ADDRESS_BYTES = 100  # An address has room for 104 bytes on macOS, and 108 on Linux.
_OWN_DESCRIPTORS = "/proc/self/fd"


@contextmanager
def short_address(folder: str | os.PathLike[str], name: str) -> Iterator[str]:
    """A path to the folder's socket that is short enough to bind or connect to."""
    path = os.path.join(folder, name)
    if len(os.fsencode(path)) <= _MAX_ADDRESS_BYTES:
        yield path
    elif uses_linux() and os.path.isdir(_OWN_DESCRIPTORS):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            yield f"{_OWN_DESCRIPTORS}/{descriptor}/{name}"
        finally:
            os.close(descriptor)
    else:
        import tempfile

        with tempfile.TemporaryDirectory(dir="/tmp") as short:  # TMPDIR may itself be too long.
            os.symlink(os.path.abspath(folder), f"{short}/run")
            yield f"{short}/run/{name}"
