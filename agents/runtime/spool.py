"""An image in base64, kept on disk. A request can carry 27 MB of them, in each round of each running turn."""

import asyncio
import base64
import logging
import threading
import weakref
from collections.abc import AsyncIterator
from contextlib import ExitStack
from io import BytesIO
from tempfile import TemporaryFile
from typing import IO

from django.conf import settings

logger = logging.getLogger(__name__)

_CHUNK_BYTES = 512 * 1024


def base64_chars(size_bytes: int) -> int:
    return (size_bytes + 2) // 3 * 4


class SpooledImage:
    """Make it off the event loop. Its file has no name, and goes with this object or with the process."""

    def __init__(self, data: bytes) -> None:
        self.chars = base64_chars(len(data))
        self._reading = threading.Lock()
        text = base64.b64encode(data)
        try:
            self._file, self.is_on_disk = _written(text), True
        except OSError as error:  # with PostgreSQL, chats go on though the folder is full or read-only
            logger.warning("An image is held in memory, since %s cannot be written: %s", settings.DATA_DIR, error)
            self._file, self.is_on_disk = BytesIO(text), False
        weakref.finalize(self, self._file.close)

    async def chunks(self) -> AsyncIterator[bytes]:
        for start in range(0, self.chars, _CHUNK_BYTES):
            yield await asyncio.to_thread(self._chunk_at, start)

    def _chunk_at(self, start: int) -> bytes:
        with self._reading:
            self._file.seek(start)
            return self._file.read(_CHUNK_BYTES)


def _written(text: bytes) -> IO[bytes]:
    with ExitStack() as on_failure:
        file = on_failure.enter_context(TemporaryFile(dir=settings.DATA_DIR))  # the system's folder is often in memory
        file.write(text)
        file.flush()  # or a full disk would show in the middle of a request, as the provider's fault
        on_failure.pop_all()
    return file
