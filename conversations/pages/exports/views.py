"""One chat as Markdown, and all of a user's chats as JSON. Both stream, a few messages at a time."""

from collections.abc import AsyncIterator, Callable
from functools import partial, wraps
from typing import TypeVar

from django.db.models import Exists, Model, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone

from agents.files.names import safe_name
from chatproject.accounts.models import User
from chatproject.core.addresses import public_origin
from chatproject.core.database import query
from conversations.access import own_chat
from conversations.api.downloads import Download, View, download_view
from conversations.models import Attachment, Message, Session
from conversations.models.message import MessageQuerySet
from conversations.pages.exports import as_json, as_markdown

PAGE = 25  # one message can be megabytes long

Row = TypeVar("Row", bound=Model)
T = TypeVar("T")


def _with_origin(view: View) -> View:
    """An export is read elsewhere, so its links to sources need this site's address."""

    @wraps(view)
    async def with_origin(request: HttpRequest, **route: int) -> HttpResponseBase:
        return await view(request, origin=public_origin(request), **route)

    return with_origin


@_with_origin
@download_view
async def export_session(user: User, origin: str, session_id: int) -> Download:
    session = await query(own_chat, user, session_id, "agent")
    stem = safe_name(session.display_title, default="").lstrip(". ") or "chat"
    return Download(_markdown(session, origin), f"{stem}.md", "text/markdown; charset=utf-8")


@_with_origin
@download_view
async def export_all(user: User, origin: str) -> Download:
    return Download(_json(user, origin), f"chats-{timezone.localdate()}.json", "application/json")


async def _markdown(session: Session, origin: str) -> AsyncIterator[bytes]:
    yield as_markdown.heading(session).encode()
    async for page in _pages(_messages(session).current(), partial(as_markdown.message, session, origin)):
        yield "".join(page).encode()


async def _json(user: User, origin: str) -> AsyncIterator[bytes]:
    yield as_json.opening(as_json.account(user), "sessions").encode()
    separator = "\n"
    async for sessions in _pages(Session.objects.listed_for(user).select_related("agent"), lambda session: session):
        for session in sessions:
            async for chunk in _session_json(session, separator, origin):
                yield chunk.encode()
            separator = ",\n"
    yield b"\n]}\n"


async def _session_json(session: Session, prefix: str, origin: str) -> AsyncIterator[str]:
    yield prefix + as_json.opening(as_json.session(session), "messages")
    separator = "\n"
    async for page in _pages(_messages(session), lambda message: as_json.encode(as_json.message(message, origin))):
        yield separator + ",\n".join(page)
        separator = ",\n"
    yield "\n]}"


def _messages(session: Session) -> MessageQuerySet:
    """With `has_files`. Few messages have files, and prefetching for all would double an export's time."""
    has_files = Exists(Attachment.messages.through.objects.filter(message=OuterRef("pk")))
    own = [field.name for field in Message._meta.fields if field.name != "passages"]
    joined = ["turn__status", "turn__error", "feedback__rating", "feedback__comment"]
    messages = Message.objects.filter(session=session).select_related("turn", "feedback").only(*own, *joined)
    return messages.annotate(has_files=has_files)  # type: ignore[no-redef]


async def _pages(rows: QuerySet[Row], convert: Callable[[Row], T]) -> AsyncIterator[list[T]]:
    """Goes by id, so a row that changes meanwhile comes once. No connection is held between pages."""

    def load(after: int) -> dict[int, T]:
        return {row.pk: convert(row) for row in rows.filter(pk__gt=after).order_by("pk")[:PAGE]}

    after = 0
    while page := await query(load, after):
        yield list(page.values())
        if len(page) < PAGE:
            return
        after = max(page)
