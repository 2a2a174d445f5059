"""Daphne, with what it lacks: a cap on request bodies, backpressure and a graceful shutdown."""

import asyncio
import json
import logging
import os
import socket
import sys
from collections.abc import Callable
from typing import Any

from django.conf import settings
from twisted.internet import asyncioreactor

# Tabs send nothing over the WebSocket, so its native extension would only cost memory.
os.environ.setdefault("AUTOBAHN_USE_NVX", "0")

if sys.platform != "win32":
    import uvloop

    # Importing Daphne would install a reactor on asyncio's slower loop.
    asyncioreactor.install(uvloop.new_event_loop())

from daphne.http_protocol import WebRequest
from daphne.server import Server
from twisted.internet import reactor as _reactor

from agents.background import spawn
from conversations.turns.process import this_process

logger = logging.getLogger(__name__)
reactor: Any = _reactor

# A client that takes nothing for this long is dropped. Its turn goes on, and it can come back for the rest.
STALLED_READER_SECONDS = 30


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


class ChatServer(Server):
    connections: dict[Any, dict[str, Any]]

    def __init__(self, application: Callable[..., Any], listener: socket.socket, ready: Callable[[], None]) -> None:
        # Daphne insists on an endpoint. Binding the socket ourselves gives a plain error for a port in use.
        super().__init__(application, endpoints=["ours"], signal_handlers=False, ready_callable=self._listen)
        self.endpoints.clear()
        self.loop: asyncio.AbstractEventLoop = reactor._asyncioEventloop
        self._listener, self._ready = listener, ready
        self._stopping = False

    def _listen(self) -> None:
        build = self.http_factory.buildProtocol

        def build_bounded(address: Any) -> Any:
            channel = build(address)
            channel.requestFactory = BoundedRequest
            return channel

        self.http_factory.buildProtocol = build_bounded
        self._listener.setblocking(False)
        reactor.adoptStreamPort(self._listener.fileno(), self._listener.family, self.http_factory)
        self._ready()

    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        await super().handle_reply(protocol, message)
        if message.get("more_body") and not protocol.drained.is_set():
            try:
                await asyncio.wait_for(protocol.drained.wait(), STALLED_READER_SECONDS)
            except TimeoutError:
                protocol.drained.set()
                if protocol.transport:
                    protocol.transport.abortConnection()

    def shut_down(self) -> None:
        """Let running turns finish for a while, then exit. A second call ends the wait."""
        if self._stopping:
            this_process().interrupt_all()
        else:
            self._stopping = True
            spawn(self._drain_and_stop())

    async def _drain_and_stop(self) -> None:
        process = this_process()
        if process.turns:
            logger.info("Waiting up to %s s for %s replies", settings.SHUTDOWN_GRACE_SECONDS, len(process.turns))
        try:
            await process.close(settings.SHUTDOWN_GRACE_SECONDS)
            await asyncio.sleep(0.1)  # for the last frames to be written
            await self._hang_up()
        finally:
            self.stop()

    async def _hang_up(self) -> None:
        """Django winds a request down when its client leaves, but not when Daphne cancels it."""
        for protocol in list(self.connections):
            if protocol.transport:
                protocol.transport.loseConnection()
        if requests := [task for each in self.connections.values() if (task := each.get("application_instance"))]:
            await asyncio.wait(requests, timeout=1)

    def kill_all_applications(self) -> Any:
        # Daphne assumes that each connection has an application, which one still sending its request has not.
        self.connections = {key: each for key, each in self.connections.items() if "application_instance" in each}
        return super().kill_all_applications()

    def protocol_disconnected(self, protocol: Any) -> None:
        if protocol in self.connections:
            super().protocol_disconnected(protocol)
