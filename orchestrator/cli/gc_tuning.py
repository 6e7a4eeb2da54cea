"""Keeps the garbage collector away from the libraries, which never become garbage. That was a quarter of a start."""

import atexit
import gc
from functools import cache

_OBJECTS_AT_START = 100_000
"""About as many as the daemon makes while it loads."""


@cache
def spare_the_libraries() -> None:
    usual = gc.get_threshold()

    def after_the_first(phase: str, _: object) -> None:
        if phase == "stop":
            gc.freeze()
            gc.set_threshold(*usual)
            gc.callbacks.remove(after_the_first)

    gc.set_threshold(_OBJECTS_AT_START)
    gc.callbacks.append(after_the_first)
    atexit.register(gc.freeze)
