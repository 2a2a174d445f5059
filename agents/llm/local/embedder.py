"""Keeps the local embedder's child processes, which start at their first use. So does its download."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from agents.llm.config import Endpoint
from agents.llm.local.files import download_embedder
from agents.llm.local.process import ServerProcess


class Keeper:
    def __init__(self, niceness: int) -> None:
        self._niceness = niceness
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="local-embedder")
        self._running: ServerProcess | None = None

    async def endpoint(self) -> Endpoint:
        """Raises LocalModelError. A caller that gives up leaves the child starting, for the next one."""
        return await asyncio.wrap_future(self._thread.submit(self._keep_running))

    async def stop(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._stop))

    def _keep_running(self) -> Endpoint:
        if self._running is None or self._running.child.poll() is not None:
            self._stop()
            file = download_embedder()
            self._running = ServerProcess("agents.llm.local.embedding_server", str(file), str(self._niceness))
        return self._running.endpoint

    def _stop(self) -> None:
        if self._running:
            self._running.stop()
        self._running = None


# Two, so that a query never waits behind passages, and passages take only the processor time that is left over.
for_queries = Keeper(niceness=0)
for_passages = Keeper(niceness=19)
