"""Tunes Python's garbage collector for a quick start.

The objects that imports create never become garbage, yet scanning them again and again takes a quarter of a start.
"""

import atexit
import gc
from functools import cache

_OBJECTS_AT_START = 150_000
"""A few more than the daemon makes while it loads. Most other commands end before they have made as many."""


@cache
def freeze_loaded_modules() -> None:
    """Put off the first collection until loading is over, and exempt all that exists by then.

    Collecting it first would take a tenth of a second, to find a few hundred objects.
    """
    usual = gc.get_threshold()

    def before_first_collection(*_: object) -> None:
        gc.freeze()
        gc.set_threshold(*usual)
        gc.callbacks.remove(before_first_collection)

    gc.set_threshold(_OBJECTS_AT_START)
    gc.callbacks.append(before_first_collection)
    atexit.register(gc.freeze)  # Skips the collection at exit too.
