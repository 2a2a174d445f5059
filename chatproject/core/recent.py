"""What a process keeps of its recent work, within a size and for a time."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from cachetools import TTLCache

V = TypeVar("V")

SWEEP_SECONDS = 60
_UNUSED_SECONDS = 30 * 60  # most chats are over by then, and what a user has deleted should not linger

_all: list["Recent"] = []


class Recent(Generic[V]):
    """Any thread may use it. When it is full, what was used longest ago goes."""

    def __init__(self, most: int, size_of: Callable[[V], int]) -> None:
        self._values: TTLCache[Hashable, V] = TTLCache(most, _UNUSED_SECONDS, getsizeof=size_of)
        self._lock = threading.Lock()
        _all.append(self)

    def get(self, key: Hashable) -> V | None:
        with self._lock:
            value = self._values.get(key)
            if value is not None:
                self._values[key] = value  # its time starts again
            return value

    def keep(self, key: Hashable, value: V) -> None:
        with self._lock:
            self._values.pop(key, None)
            if self._values.getsizeof(value) <= self._values.maxsize:
                self._values[key] = value

    def drop_unused(self) -> None:
        with self._lock:
            self._values.expire()


async def sweep_recent() -> None:
    for each in _all:
        each.drop_unused()
