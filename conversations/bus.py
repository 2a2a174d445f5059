"""Messages between the tasks of this process and, through the channel layer, of all others.

Any message may be lost, and without Redis none leaves the process. So the bus only makes things
happen sooner: the database stays the truth.
"""

import asyncio
import logging
import math
import uuid
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from channels.layers import DEFAULT_CHANNEL_LAYER, channel_layers

from chatproject.core.background import per_loop, spawn

logger = logging.getLogger(__name__)

Payload = dict[str, Any]
GROUP = "processes"
REJOIN_SECONDS = 2  # Redis forgets the group's members when it restarts
# A send costs about a millisecond in each process, however little it carries. So what can wait goes along with more.
TEXT_WAIT_SECONDS = 0.06
NEWS_WAIT_SECONDS = 0.3  # of chat lists and the inbox, which every start and end of a turn makes


class Bus:
    def __init__(self) -> None:
        self._listeners: dict[str, list[Callable[[Payload], None]]] = {}
        self._id = uuid.uuid4().hex
        # Not Channels' shared instance, since a layer receives on one event loop only.
        has_layer = DEFAULT_CHANNEL_LAYER in channel_layers
        self._layer: Any = channel_layers.make_backend(DEFAULT_CHANNEL_LAYER) if has_layer else None
        self._outbox: asyncio.Queue[Payload] = asyncio.Queue(10_000)
        self._hurry = asyncio.Event()
        self._due = math.inf  # when the outbox is to be sent, by the loop's clock
        self._healthy, self._is_closed = True, False
        self._task = spawn(self._exchange()) if self._layer else None

    @contextmanager
    def listening(self, topic: str, callback: Callable[[Payload], None]) -> Iterator[None]:
        self._listeners.setdefault(topic, []).append(callback)
        try:
            yield
        finally:
            self._listeners[topic].remove(callback)
            if not self._listeners[topic]:
                del self._listeners[topic]

    def publish(self, topic: str, payload: Payload, *, wait_seconds: float = 0) -> None:
        """Never blocks and never fails. It may wait so long for other messages to leave the process with."""
        self._deliver(topic, payload)
        if self._task:
            with suppress(asyncio.QueueFull):
                self._outbox.put_nowait({"topic": topic, "payload": payload})
            loop = asyncio.get_running_loop()
            if (due := loop.time() + wait_seconds) < self._due:
                self._due = due
                loop.call_at(due, self._hurry.set)

    async def close(self) -> None:
        if self._task:
            self._hurry.set()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._outbox.join(), 1)
            self._is_closed = True
            self._task.cancel()
            await asyncio.wait([self._task], timeout=1)
            await self._layer.close_pools()

    def _deliver(self, topic: str, payload: Payload) -> None:
        for callback in list(self._listeners.get(topic, ())):
            callback(payload)

    async def _exchange(self) -> None:
        self._channel = await self._layer.new_channel()
        async with asyncio.TaskGroup() as tasks:
            for step in (self._join, self._send, self._receive):
                tasks.create_task(self._forever(step))

    async def _forever(self, step: Callable[[], Awaitable[None]]) -> None:
        while not self._is_closed:  # the Redis client can swallow a cancellation, or turn it into an error
            try:
                await step()
            except Exception as error:
                if self._is_closed:
                    return
                if self._healthy:
                    logger.warning("Redis is unreachable (%s); following the database.", type(error).__name__)
                self._healthy = False
                await asyncio.sleep(0.5)

    async def _join(self) -> None:
        await self._layer.group_add(GROUP, self._channel)
        self._healthy = True
        await asyncio.sleep(REJOIN_SECONDS)

    async def _send(self) -> None:
        await self._hurry.wait()
        self._hurry.clear()
        self._due = math.inf
        batch = [self._outbox.get_nowait() for _ in range(self._outbox.qsize())]
        if not batch:  # a more urgent message has taken it along
            return
        try:
            await self._layer.group_send(GROUP, {"type": "batch", "sender": self._id, "batch": batch})
        finally:
            for _ in batch:
                self._outbox.task_done()

    async def _receive(self) -> None:
        message = await self._layer.receive(self._channel)
        if message["sender"] != self._id:
            for each in message["batch"]:
                self._deliver(each["topic"], each["payload"])


bus = per_loop(Bus)


def user_topic(user_id: int) -> str:
    return f"user.{user_id}"


def control_topic(owner: uuid.UUID) -> str:
    """To the task that runs an attempt: {"type": "stop"} or {"type": "watch", "position": …}."""
    return f"control.{owner}"


def parts_topic(owner: uuid.UUID) -> str:
    """From that task: {"start": …, "parts": […], "ended": …}."""
    return f"parts.{owner}"


def signal_stop(owner: uuid.UUID) -> None:
    """Spare the attempt the wait for its next checkpoint, where it would learn the same."""
    bus().publish(control_topic(owner), {"type": "stop"})


def announce_session(user_id: int, session_id: int | None, change: str = "changed") -> None:
    """Tell the user's open tabs. Call it after the commit."""
    if session_id:
        news = {"type": f"session_{change}", "session_id": session_id}
        bus().publish(user_topic(user_id), news, wait_seconds=NEWS_WAIT_SECONDS)
