"""Reading a turn from its start and then live, whichever process runs it."""

import asyncio
import uuid
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.utils.translation import gettext as _

from agents.background import per_loop, wait_at_most
from agents.database import query
from agents.parts import Part, load_parts
from agents.reply import Reply
from chatproject.accounts.models import User
from conversations.bus import Payload, bus
from conversations.models import Checkpoint, Message, Session, Status, Turn
from conversations.positions import extent, parts_after
from conversations.refusals import OverLimit
from conversations.turns.feed import KEEP_ALIVE_SECONDS
from conversations.turns.job import Ending, Update
from conversations.turns.process import this_process
from conversations.turns.recovery import interrupt_abandoned, latest_reply
from conversations.turns.relay import control_topic, parts_topic
from conversations.turns.running import RunningTurn

POLL_SECONDS = 0.5

_followers = per_loop(Counter[int])


@dataclass(frozen=True)
class Reader:
    """`reply` holds at least all that `updates` has yielded, after `earlier` parts that it leaves out."""

    message_id: int | None
    reply: Reply
    updates: AsyncGenerator[Update, None]
    earlier: int = 0

    @classmethod
    def of_running(cls, turn: RunningTurn, earlier: int = 0) -> "Reader":
        return cls(turn.job.message_id, turn.job.reply, turn.feed.updates(earlier), earlier)

    @classmethod
    def of_settled(cls, message: Message, earlier: int = 0) -> "Reader":
        async def once() -> AsyncGenerator[Update, None]:
            yield Update(message.reply.parts[earlier:], _ending(message.turn))

        return cls(message.pk, message.reply, once(), earlier)

    async def ending(self) -> Ending:
        """Skip to the end."""
        (ending,) = [update.ending async for update in self.updates if update.ending]
        return ending


async def follow(user: User, session_id: int) -> Reader | None:
    """The latest turn of a session, or None if it has had none. Never starts work."""
    message = await query(_load_latest, user, session_id)
    if not message:
        return None
    _count_follower(user)
    if message.status != Status.RUNNING or not message.turn.owner:
        return Reader.of_settled(message)
    if turn := this_process().turns.get(message.turn.owner):
        return Reader.of_running(turn)
    return Reader(message.pk, message.reply, _Elsewhere(message.pk, message.turn.owner, message.reply).updates())


def _load_latest(user: User, session_id: int) -> Message | None:
    message = latest_reply(Session.objects.get_owned(user, session_id))
    if message:
        message.reply  # noqa: B018 - loaded here, in the database's thread
    return message


def _count_follower(user: User) -> None:
    """Count the calling task as a reader until it ends. The reader that starts a turn is bounded with the turns."""
    followers, task = _followers(), asyncio.current_task()
    if 0 < settings.MAX_READERS_PER_USER <= followers[user.pk]:
        raise OverLimit(
            _("You are following %(limit)s replies at once, which is the limit. Close some tabs.")
            % {"limit": settings.MAX_READERS_PER_USER}
        )
    followers[user.pk] += 1
    assert task
    task.add_done_callback(lambda _: followers.subtract([user.pk]))


def _ending(turn: Turn) -> Ending:
    return Ending(turn.status, turn.error, turn.error_detail)


class _Elsewhere:
    """Follows the checkpoints of a turn that another process runs. What that process relays gets here sooner."""

    def __init__(self, message_id: int, owner: uuid.UUID, reply: Reply) -> None:
        self._message_id, self._owner, self._reply = message_id, owner, reply
        self._position = extent(reply.parts)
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
        while True:
            bus().publish(control_topic(self._owner), {"type": "watch", "position": self._position})
            await asyncio.sleep(POLL_SECONDS)

    async def _keep_polling(self) -> Ending:
        try:
            while True:
                await wait_at_most(self._has_ended, POLL_SECONDS)
                self._has_ended.clear()
                with suppress(OperationalError, InterfaceError):
                    start = self._position
                    update = await query(_saved_after, self._message_id, start)
                    self._take(start, update.parts)
                    if update.ending:
                        return self._closed(update.ending)
        finally:
            self._news.set()

    def _closed(self, ending: Ending) -> Ending:
        if ending.status != Status.AWAITING_APPROVAL:
            self._reply.close_calls()
        return ending


def _saved_after(message_id: int, position: int) -> Update:
    turn = Turn.objects.filter(message=message_id)
    if turn.alive().exists():
        rows = Checkpoint.objects.filter(message=message_id)
        # Rows that begin past the reader mean that the turn was resumed, and its earlier parts are in the message.
        if (parts := rows.parts_after(position)) or not rows.filter(start__gt=position).exists():
            return Update(parts)
    interrupt_abandoned(turn)
    message = Message.objects.select_related("turn").filter(pk=message_id).first()
    if not message:
        return Update([], Ending(Status.STOPPED))
    if message.status == Status.RUNNING:
        return Update(parts_after(message.saved_parts(), position))
    return Update(parts_after(load_parts(message.parts), position), _ending(message.turn))
