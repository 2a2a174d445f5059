"""A request whose body is capped, and whose response waits for its reader."""

import asyncio
import json
from typing import Any

from django.conf import settings

from chatproject.serving.reactor import reactor

# isort: split
from daphne.http_protocol import WebRequest


class BoundedRequest(WebRequest):
    """Daphne takes in a whole body before Django sees it, and buffers all that a slow client has not read."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs, parsePOSTFormSubmission=False)  # Django does that
        self._received = 0
        self._refused = False
        self.drained = asyncio.Event()
        self.drained.set()

    def gotLength(self, length: int | None) -> None:
        super().gotLength(length)
        self._refuse_above_limit(length or 0)

    def handleContentChunk(self, data: bytes) -> None:
        self._received += len(data)
        self._refuse_above_limit(self._received)
        if not self._refused:
            super().handleContentChunk(data)

    def requestReceived(self, *args: Any) -> None:
        if self._refused:
            self.transport.loseConnection()
            return
        self.registerProducer(self, streaming=True)
        super().requestReceived(*args)

    def _refuse_above_limit(self, size: int) -> None:
        if self._refused or size <= settings.MAX_REQUEST_BYTES:
            return
        self._refused = True
        self.requestHeaders.removeHeader(b"Expect")  # or Twisted would go on to invite the body
        body = json.dumps({"error": f"The request is larger than {settings.MAX_REQUEST_BYTES:,} bytes."}).encode()
        head = b"HTTP/1.1 413 Content Too Large\r\nContent-Type: application/json\r\nConnection: close\r\n"
        self.transport.write(head + b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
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
