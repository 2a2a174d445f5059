"""A request whose body is capped, and whose response waits for its reader."""

import asyncio
import json
import logging
import shutil
import tempfile
from http import HTTPStatus
from typing import Any

from daphne.http_protocol import WebRequest
from django.conf import settings

from chatproject.serving.reactor import reactor
from conversations.api.errors import error_body

logger = logging.getLogger(__name__)

NO_ROOM = "The server has no room to store this now. Try again later, or tell an administrator."

_IN_MEMORY_BYTES = 100_000  # Twisted keeps a smaller body off the disk
_COPIES = 3  # Twisted's, Django's of the body, and Django's of each file in it


class BoundedRequest(WebRequest):
    """Daphne takes in a whole body before Django sees it, and buffers all that a slow client has not read."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs, parsePOSTFormSubmission=False)  # Django does that
        self._received = 0
        self._refused = False
        self.drained = asyncio.Event()
        self.drained.set()

    def gotLength(self, length: int | None) -> None:
        self._check_size(length or 0)
        super().gotLength(0 if self._refused else length)  # for a large body, this makes a temporary file

    def handleContentChunk(self, data: bytes) -> None:
        self._received += len(data)
        self._check_size(self._received)
        if not self._refused:
            super().handleContentChunk(data)

    def requestReceived(self, *args: Any) -> None:
        if self._refused:
            self.transport.loseConnection()
            return
        self.registerProducer(self, streaming=True)
        super().requestReceived(*args)

    def _check_size(self, size: int) -> None:
        if self._refused:
            return
        if size > settings.MAX_REQUEST_BYTES:
            self._refuse(HTTPStatus(413), f"The request is larger than {settings.MAX_REQUEST_BYTES:,} bytes.")
        elif not has_room_for_body(size, self._received):
            self._refuse(HTTPStatus(503), NO_ROOM)

    def _refuse(self, status: HTTPStatus, cause: str) -> None:
        self._refused = True
        self.requestHeaders.removeHeader(b"Expect")  # or Twisted would go on to invite the body
        path = self.channel._path.decode("latin-1")  # the request is given its path only after its body
        body = json.dumps(error_body(path, status, cause))
        head = f"HTTP/1.1 {status} {status.phrase}\r\nContent-Type: application/json\r\nConnection: close\r\n"
        self.transport.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        # Most clients read no answer until they have sent everything, so the rest is discarded for a while.
        reactor.callLater(5, self.transport.abortConnection)

    def finish(self) -> None:
        if self.producer:
            self.unregisterProducer()
        super().finish()

    # Twisted calls these three as the socket's buffer fills and empties.
    def pauseProducing(self) -> None:
        self.drained.clear()

    def resumeProducing(self) -> None:
        self.drained.set()

    def stopProducing(self) -> None:
        self.drained.set()


def has_room_for_body(size: int, received: int) -> bool:
    """Asked before each write, since a write that fails inside Twisted drops the connection without a word."""
    if size < _IN_MEMORY_BYTES:
        return True
    try:
        free = shutil.disk_usage(tempfile.gettempdir()).free
    except OSError:  # gettempdir found no folder that it can write to
        free = 0
    if free < size * _COPIES - received:
        logger.error("A request of %d bytes was refused, because the temporary folder is full", size)
        return False
    return True
