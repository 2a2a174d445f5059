"""An image in base64, kept on disk. A request can carry 27 MB of them, in each round of each running turn."""

import asyncio
import base64
import threading
import weakref
from collections.abc import AsyncIterator
from tempfile import TemporaryFile

from django.conf import settings

_CHUNK_BYTES = 512 * 1024


def base64_chars(size_bytes: int) -> int:
    return (size_bytes + 2) // 3 * 4


class SpooledImage:
    """Make it off the event loop. Its file has no name, and goes with this object or with the process."""

    def __init__(self, data: bytes) -> None:
        self.chars = base64_chars(len(data))
        self._reading = threading.Lock()
        self._file = TemporaryFile(dir=settings.DATA_DIR)  # noqa: SIM115 (the system's folder is often in memory)
        weakref.finalize(self, self._file.close)
        self._file.write(base64.b64encode(data))

    async def chunks(self) -> AsyncIterator[bytes]:
        for start in range(0, self.chars, _CHUNK_BYTES):
            yield await asyncio.to_thread(self._chunk_at, start)

    def _chunk_at(self, start: int) -> bytes:
        with self._reading:
            self._file.seek(start)
            return self._file.read(_CHUNK_BYTES)
