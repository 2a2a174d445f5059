"""What a user can do with a session as a whole."""

import asyncio
import uuid
from contextlib import suppress
from dataclasses import dataclass

from asgiref.sync import async_to_sync
from django.utils.translation import gettext as _

from agents.models import Agent
from agents.models.agent import agent_if_usable
from chatproject.accounts.models import User
from chatproject.core.actors import acting, current_actor
from chatproject.core.background import spawn_in_language
from chatproject.core.database import transact
from chatproject.core.deletion import erase
from chatproject.core.refusals import NotFound, Refusal
from chatproject.core.repeats import RepeatKey
from chatproject.core.text import storable
from conversations.access import own_chat
from conversations.bus import announce_session, signal_stop
from conversations.chats.deletion import close_chats, closed_chats
from conversations.models import Message, Session, Status, Turn
from conversations.turns.locks import lock_session, lock_user
from conversations.turns.recovery import interrupt_abandoned

MAX_TITLE_CHARS = 200


def usable_agent(user: User, slug: str, *, for_testing: bool = False) -> Agent:
    slug = storable(slug)
    agent = agent_if_usable(user, slug.strip())
    if for_testing and not agent:  # staff may test one that is switched off
        agent = Agent.objects.testable_by(user).select_related("llm").filter(slug=slug.strip()).first()
    if not agent:
        raise NotFound(_("There is no agent “%(slug)s” that you can use.") % {"slug": slug[:100]})
    return agent


def new_session(
    user: User, agent_slug: str, title: str = "", is_listed: bool = True, for_testing: bool = False
) -> Session:
    agent = usable_agent(user, agent_slug, for_testing=for_testing)
    return Session.objects.create(user=user, agent=agent, title=checked_title(title), is_listed=is_listed)


async def create_session(user: User, agent_slug: str) -> Session:
    session = await transact(new_session, user, agent_slug)
    announce_session(user.pk, session.pk)
    return session


async def update_session(
    user: User,
    session_id: int,
    *,
    title: str | None = None,
    is_pinned: bool | None = None,
    is_unread: bool | None = None,
) -> Session:
    def update() -> Session:
        lock_user(user)
        session = own_chat(user, session_id, "agent")
        if title is not None:
            if not title.strip():
                raise Refusal(_("The title is empty."))
            session.title = checked_title(title)
        if is_pinned is not None:
            session.is_pinned = is_pinned
        if is_unread is not None:
            session.is_unread = is_unread
        session.save(update_fields=["title", "is_pinned", "is_unread"])
        return session

    session = await transact(update)
    announce_session(user.pk, session_id)
    return session


def mark_read(session: Session) -> None:
    """For a view that shows the chat's latest messages. It runs off the event loop."""
    if session.is_unread:
        async_to_sync(update_session)(session.user, session.pk, is_unread=False)


def checked_title(title: str) -> str:
    title = " ".join(storable(title).split())
    if len(title) > MAX_TITLE_CHARS:
        raise Refusal(_("A title can have at most %(limit)s characters.") % {"limit": MAX_TITLE_CHARS})
    return title


async def delete_session(user: User, session_id: int) -> None:
    """The chat is out of sight at once. Its rows then go in batches, even if the caller is cancelled."""
    via = current_actor().via

    def close() -> uuid.UUID | None:
        _session, latest = lock_session(user, session_id)
        close_chats(Session.objects.filter(pk=session_id))
        return latest.turn.owner if latest else None

    async def close_and_erase() -> None:
        with acting(user, via):
            if owner := await transact(close):
                signal_stop(owner)
            announce_session(user.pk, session_id, "deleted")
            await erase(closed_chats().filter(pk=session_id))

    await asyncio.shield(spawn_in_language(close_and_erase()))


async def delete_once(user: User, session_id: int, key: RepeatKey) -> None:
    """Deleting takes several transactions, so the key only vouches that the chat was there at the first try."""
    await transact(key.once, user, lambda: own_chat(user, session_id).pk)
    with suppress(NotFound):
        await delete_session(user, session_id)


@dataclass(frozen=True)
class MessagePage:
    messages: list[Message]  # oldest first
    has_more: bool  # older ones


def message_page(session: Session, limit: int, before: int | None = None) -> MessagePage:
    """The latest messages of the current branch, or those just before message `before`."""
    branch = session.messages.current().select_related("turn").reverse()
    page = (branch.filter(pk__lt=before) if before else branch)[: limit + 1]
    newest_first = list(page)
    running = [message for message in newest_first if message.status == Status.RUNNING]
    if running and interrupt_abandoned(Turn.objects.filter(message__in=running)):
        newest_first = list(page.all())
    return MessagePage(newest_first[:limit][::-1], len(newest_first) > limit)
