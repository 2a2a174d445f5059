"""Daphne, with what it lacks: a cap on request bodies, backpressure and a graceful shutdown."""

import asyncio
import logging
import socket
from collections.abc import Callable
from typing import Any

from django.conf import settings

from chatproject.core.background import spawn
from chatproject.serving.bounded import BoundedRequest
from chatproject.serving.reactor import loop, reactor
from conversations.turns.process import this_process

# isort: split
from daphne.server import Server

logger = logging.getLogger(__name__)

# A client that takes nothing for this long is dropped. Its turn goes on, and it can come back for the rest.
STALLED_READER_SECONDS = 30


class ChatServer(Server):
    connections: dict[Any, dict[str, Any]]

    def __init__(self, application: Callable[..., Any], listener: socket.socket, ready: Callable[[], None]) -> None:
        # Daphne insists on an endpoint. Binding the socket ourselves gives a plain error for a port in use.
        super().__init__(application, endpoints=["ours"], signal_handlers=False, ready_callable=self._listen)
        self.endpoints.clear()
        self.loop: asyncio.AbstractEventLoop = loop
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
