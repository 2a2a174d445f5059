"""Reading a turn from its start and then live, whichever process runs it."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace

from django.conf import settings
from django.utils.translation import gettext as _

from agents.runtime.positions import extent, parts_after
from agents.runtime.reply import Reply
from agents.runtime.tools import ResultFile
from chatproject.accounts.models import User
from chatproject.core.background import per_loop
from chatproject.core.database import query
from chatproject.core.refusals import NotFound, OverLimit
from conversations.access import own_chat
from conversations.models import Message, Status
from conversations.turns.feed import Update
from conversations.turns.job import Ending
from conversations.turns.process import this_process
from conversations.turns.recovery import latest_reply
from conversations.turns.remote import RemoteFeed
from conversations.turns.run import RunningTurn

_followers = per_loop(Counter[int])


@dataclass(frozen=True)
class Reader:
    """`reply` holds at least all that `updates` has yielded, after `earlier` parts that it leaves out."""

    message_id: int | None
    reply: Reply
    updates: AsyncGenerator[Update, None]
    earlier: int = 0
    files: Sequence[ResultFile] = ()  # of a turn without a chat
    turn_id: int | None = None  # of one that runs in this process

    @classmethod
    def of_running(cls, turn: RunningTurn, earlier: int = 0) -> "Reader":
        job = turn.job
        return cls(job.message_id, job.reply, turn.feed.updates(earlier), earlier, job.files, job.turn_id)

    @classmethod
    def of_settled(cls, message: Message, earlier: int = 0) -> "Reader":
        async def once() -> AsyncGenerator[Update, None]:
            yield Update(message.reply.parts[earlier:], Ending.of(message.turn))

        return cls(message.pk, message.reply, once(), earlier)

    async def ending(self) -> Ending:
        """Skip to the end."""
        (ending,) = [update.ending async for update in self.updates if update.ending]
        return ending


async def follow(user: User, session_id: int) -> Reader | None:
    """The latest turn of a session, or None if it has had none. Never starts work."""
    message = await query(lambda: latest_reply(own_chat(user, session_id)))
    return await _follow_reply(user, message) if message else None


async def follow_from(user: User, message_id: int, position: int) -> Reader:
    """What a reply has gained since it was at `position`, then live."""
    message = await query(Message.objects.select_related("turn").filter(pk=message_id).first)
    if not message:
        raise NotFound(_("There is no such chat."))
    await query(own_chat, user, message.session_id)
    reader = await _follow_reply(user, message)
    return replace(reader, updates=_after(position, reader.updates))


async def _after(position: int, updates: AsyncGenerator[Update, None]) -> AsyncGenerator[Update, None]:
    async with aclosing(updates):
        async for update in updates:
            yield Update(parts_after(update.parts, position), update.ending)
            position = max(0, position - extent(update.parts))


async def _follow_reply(user: User, message: Message) -> Reader:
    """A reply from its start, then live. Select its turn along with it."""
    _count_follower(user)
    owner = message.turn.owner if message.status == Status.RUNNING else None
    if owner and (turn := this_process().turns.get(owner)):
        return Reader.of_running(turn)
    reply = await query(lambda: message.reply)
    if not owner:
        return Reader.of_settled(message)
    return Reader(message.pk, reply, RemoteFeed(message.pk, owner, reply).updates())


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
