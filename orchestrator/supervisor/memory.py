"""Keeps glibc's allocator from holding on to what a daemon no longer uses. With another C library, it does nothing."""

import ctypes
import gc

from orchestrator import clock

_RELEASE_EVERY_SECONDS = 60
_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None)
_is_glibc = hasattr(_libc, "gnu_get_libc_version")


def share_one_heap() -> None:
    """Before any thread starts. Each would get a heap of its own, which stays as large as it has ever been."""
    if _is_glibc:
        _libc.mallopt(_M_ARENA_MAX, 1)


async def release_regularly() -> None:
    while True:
        await clock.sleep(_RELEASE_EVERY_SECONDS)
        gc.collect()
        if _is_glibc:
            _libc.malloc_trim(0)
