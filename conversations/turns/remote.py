"""Following a turn that another process runs."""

import asyncio
import uuid
from collections.abc import AsyncGenerator
from itertools import chain, repeat
from time import monotonic

from django.db.models import QuerySet

from agents.runtime.parts import Continued, Part, dump_parts, load_parts
from agents.runtime.positions import extent, parts_after
from agents.runtime.reply import Reply, merged
from chatproject.core import prepared
from chatproject.core.background import wait_at_most
from chatproject.core.database import OUTAGES, query
from conversations.bus import TEXT_WAIT_SECONDS, Payload, bus, control_topic, parts_topic
from conversations.models import Checkpoint, Message, Status, Turn
from conversations.models.message import joined_from
from conversations.models.turn import HEARTBEAT_TIMEOUT
from conversations.turns.feed import KEEP_ALIVE_SECONDS, Feed, Update
from conversations.turns.job import Ending
from conversations.turns.recovery import interrupt_abandoned, interrupted

POLL_SECONDS = 0.5
WATCH_SECONDS = 3  # a reader asks again well within this


class Relay:
    """The sending end: it puts a running turn's parts on the bus while a reader elsewhere asks for them."""

    def __init__(self, owner: uuid.UUID, feed: Feed) -> None:
        self._owner, self._feed = owner, feed
        self._watched_until = 0.0
        self._sent_count = self._sent_extent = 0

    def watch(self, position: int) -> None:
        """Go back to a reader's position, if it is behind, and send from there."""
        self._watched_until = monotonic() + WATCH_SECONDS
        while self._sent_extent > position:
            self._sent_count -= 1
            self._sent_extent -= extent([self._feed.reply.parts[self._sent_count]])
        self.send(position, wait_seconds=0)

    def send(self, position: int = 0, wait_seconds: float = TEXT_WAIT_SECONDS) -> None:
        if not self._watched_until or monotonic() > self._watched_until:
            return
        new = self._feed.reply.parts[self._sent_count : self._feed.shown]
        start = max(position, self._sent_extent)
        parts = merged(parts_after(new, start - self._sent_extent))
        self._sent_count, self._sent_extent = self._feed.shown, self._sent_extent + extent(new)
        if parts or self._feed.ending:
            message = {"start": start, "parts": dump_parts(parts), "ended": bool(self._feed.ending)}
            bus().publish(parts_topic(self._owner), message, wait_seconds=0 if self._feed.ending else wait_seconds)


class RemoteFeed:
    """The reading end: it follows the turn's checkpoints. What its process relays gets here sooner."""

    def __init__(self, message_id: int, owner: uuid.UUID, reply: Reply) -> None:
        self._message_id, self._owner, self._reply = message_id, owner, reply
        self._position = extent(reply.parts)
        self._patient_until = 0.0
        self._news = asyncio.Event()
        self._has_ended = asyncio.Event()

    async def updates(self) -> AsyncGenerator[Update, None]:
        seen = 0
        # Tasks of their own, so that relayed text and keep-alives go on while the database is away.
        tasks = [asyncio.create_task(self._keep_polling()), asyncio.create_task(self._keep_watching())]
        try:
            with bus().listening(parts_topic(self._owner), self._hear):
                while True:
                    if seen == len(self._reply.parts) and not tasks[0].done():
                        await wait_at_most(self._news, KEEP_ALIVE_SECONDS)
                    update = Update(self._reply.parts[seen:], tasks[0].result() if tasks[0].done() else None)
                    seen = len(self._reply.parts)
                    self._news.clear()
                    yield update
                    if update.ending:
                        return
        finally:
            for task in tasks:
                task.cancel()

    def _hear(self, message: Payload) -> None:
        self._take(message["start"], load_parts(message["parts"]))
        if message["ended"]:
            self._has_ended.set()

    def _take(self, start: int, parts: list[Part]) -> None:
        # After a gap, the database or the next relay fills it.
        if start <= self._position and (new := parts_after(parts, self._position - start)):
            self._reply.extend(new)
            self._position += extent(new)
            self._news.set()

    async def _keep_watching(self) -> None:
        for wait_seconds in chain([0], repeat(TEXT_WAIT_SECONDS)):
            bus().publish(
                control_topic(self._owner), {"type": "watch", "position": self._position}, wait_seconds=wait_seconds
            )
            await asyncio.sleep(POLL_SECONDS)

    async def _keep_polling(self) -> Ending:
        try:
            while True:
                before = self._position
                await wait_at_most(self._has_ended, POLL_SECONDS)
                if self._position > before and not self._has_ended.is_set():
                    self._be_patient()  # the owner lives, even if an outage keeps it from saying so
                    continue  # the relay is ahead of the checkpoints
                self._has_ended.clear()
                start = self._position
                try:
                    update = await query(self._saved_after, start)
                except OUTAGES:  # the owner could not renew its heartbeat either
                    self._be_patient()
                    continue
                self._take(start, update.parts)
                if update.ending:
                    return self._closed(update.ending)
        finally:
            self._news.set()

    def _be_patient(self) -> None:
        self._patient_until = monotonic() + HEARTBEAT_TIMEOUT.total_seconds()

    def _closed(self, ending: Ending) -> Ending:
        if ending.status != Status.AWAITING_APPROVAL:
            self._reply.close_calls()
        return ending

    def _saved_after(self, position: int) -> Update:
        if _if_alive.all(self._message_id, self._owner):
            rows = Checkpoint.ending_after(self._message_id, position)
            # Rows begin past the reader if the turn was taken back. Its earlier parts are in the message then.
            if (parts := joined_from(position, rows)) or not rows:
                return Update(parts)
        if monotonic() > self._patient_until:
            interrupt_abandoned(Turn.objects.filter(message=self._message_id))
        message = Message.objects.select_related("turn").filter(pk=self._message_id).first()
        if not message:
            return Update([], Ending(Status.STOPPED))
        is_running = message.status == Status.RUNNING
        saved = message.saved_parts() if is_running else load_parts(message.parts)
        new = parts_after(saved, position)
        # The reply went on from a place that the reader had passed, on relayed text that died with its process.
        if saved.count(Continued()) > (self._reply.parts + new).count(Continued()):
            return Update([], interrupted())
        return Update(new, None if is_running else Ending.of(message.turn))


@prepared.Select
def _if_alive(message_id: int, owner: uuid.UUID) -> QuerySet[Turn, tuple[int]]:
    return Turn.objects.alive().filter(message=message_id, owner=owner).values_list("pk")
