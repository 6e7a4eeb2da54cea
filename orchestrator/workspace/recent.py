"""A cache of bounded size, which threads may share."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Recent(Generic[K, V]):
    def __init__(self, room: int, weigh: Callable[[V], int] = lambda value: 1) -> None:
        self._room, self._weigh, self._used = room, weigh, 0
        self._values: OrderedDict[K, V] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: K) -> V | None:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def latest(self) -> tuple[K, V] | None:
        with self._lock:
            return next(reversed(self._values.items()), None)

    def put(self, key: K, value: V) -> V:
        """One that would crowd out most of the others is not kept."""
        with self._lock:
            if key not in self._values and self._weigh(value) <= self._room / 2:
                self._values[key] = value
                self._used += self._weigh(value)
                while self._used > self._room:
                    self._used -= self._weigh(self._values.popitem(last=False)[1])
        return value
