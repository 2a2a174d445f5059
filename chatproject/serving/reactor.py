"""Twisted's reactor. Import this before Daphne, which would install its own, on asyncio's slower loop."""

import asyncio
import os
import sys
from typing import Any

from twisted.internet.asyncioreactor import AsyncioSelectorReactor
from twisted.internet.main import installReactor

# Tabs send nothing over the WebSocket, so its native extension would only cost memory.
os.environ.setdefault("AUTOBAHN_USE_NVX", "0")


class EagerReactor(AsyncioSelectorReactor):
    """Twisted asks the system to watch a socket before every write. This tries first: there is nearly always room."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self._untried: set[Any] = set()
        super().__init__(loop)

    def addWriter(self, writer: Any) -> None:
        if writer not in self._writers and writer not in self._untried:
            self._untried.add(writer)
            self.loop.call_soon(self._try_writer, writer)  # a callback each, so that one's error holds up no other

    def removeWriter(self, writer: Any) -> None:
        self._untried.discard(writer)
        super().removeWriter(writer)

    def _try_writer(self, writer: Any) -> None:
        if writer in self._untried:
            self._readOrWrite(writer, read=False)  # which removes a writer that has nothing left, or has failed
        if writer in self._untried:
            self._untried.remove(writer)
            super().addWriter(writer)


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.SelectorEventLoop()
    import uvloop

    return uvloop.new_event_loop()


reactor: Any = EagerReactor(_new_loop())
installReactor(reactor)
