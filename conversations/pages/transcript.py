"""A page of a chat's messages, loaded in a fixed number of queries and rendered on demand."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Prefetch, prefetch_related_objects
from django.middleware.csrf import get_token
from django.template.loader import render_to_string
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from agents.runtime.windows import Window
from conversations.access import agent_of
from conversations.chats.sessions import message_page
from conversations.chats.sources import SourceList
from conversations.markdown import link_footnotes
from conversations.models import Attachment, Message, Session, Status
from conversations.pages.blocks import render_blocks
from conversations.pages.chat_list import browser_zone
from conversations.pages.hits import Sought
from conversations.pages.http import PageRequest, is_framed, is_scripted, number
from conversations.turns.allowances import allowances_of
from conversations.turns.branches import siblings

PAGE_SIZE = 30


@dataclass(frozen=True)
class Entry:
    message: Message
    siblings: list[int]
    is_last: bool
    context: dict[str, Any]
    sought: Sought

    @property
    def position(self) -> int:
        return self.siblings.index(self.message.pk) + 1

    @property
    def neighbours(self) -> list[int | None]:
        """The sibling before and the sibling after."""
        return [None, *self.siblings, None][self.position - 1 : self.position + 2 : 2]

    @property
    def rating(self) -> str:
        feedback = getattr(self.message, "feedback", None)
        return feedback.rating if feedback else ""

    @property
    def starts_window(self) -> bool:
        """Whether the model reads the chat from this message on."""
        return self.message.pk == self.context["first_read_id"]

    @property
    def is_unfinished(self) -> bool:
        return self.message.status in Status.continuable()

    @property
    def own_waiting_ids(self) -> list[str]:
        """Of the calls that wait for the chat's owner."""
        if self.message.status != Status.AWAITING_APPROVAL:
            return []
        return [call.id for call in self.message.reply.waiting_calls if not call.waits_for]

    @property
    def version(self) -> str:
        """Changes whenever the HTML does, except for what a running reply's stream brings."""
        message = self.message
        # A continued reply can grow and end as before, with no more parts.
        size = len(message.parts) + len(message.content)
        state = message.pk, message.status, size, len(self.siblings), self.rating, self.is_last, self.context["is_open"]
        encodings = [file.encoding for file in message.attachments.all() if file.encoding]
        return "-".join(map(str, [*state, *encodings, self.context["first_read_id"]]))

    def html(self) -> SafeString:
        return self.sought.mark(self.message.pk, self._unmarked_html())

    def _unmarked_html(self) -> str:
        context = self.context | {"entry": self, "message": self.message, "status": self.message.status}
        if not self.message.is_reply:
            return render_to_string("chat/user_message.html", context)
        blocks = render_blocks(self.message.reply.parts, context)
        sources = None if self.message.status == Status.RUNNING else SourceList.of(self.message.reply)
        html = render_to_string("chat/reply.html", context | {"blocks": blocks, "sources": sources})
        return link_footnotes(html, f"reply-{self.message.pk}")


class Transcript:
    """A page is known by the message that it ends `before`, and the latest page by 0. `later` is the next one."""

    def __init__(self, request: PageRequest, session: Session) -> None:
        sought = Sought.of(request)
        before = number(request, "before") or _page_around(session, sought.message_id)
        following = _ids_from(session, before)
        self.before = before = before if following else 0
        self.later = following[PAGE_SIZE] if len(following) > PAGE_SIZE else 0
        page = message_page(session, PAGE_SIZE, before)
        files = Prefetch("attachments", Attachment.objects.defer("text"))
        prefetch_related_objects(page.messages, files, "feedback")
        children = siblings(page.messages)
        self.is_open = agent_of(session.user, session) is not None
        self.has_more = page.has_more
        has_composer = self.is_open and not is_framed(request) and not is_scripted(request)
        window = _latest_window(session, [] if before else page.messages)
        context = {
            "zone": browser_zone(request),
            "window": window,
            "first_read_id": window.cut.start[0],
            "session_id": session.pk,
            "agent": session.agent,
            "is_open": self.is_open,
            "csrf_token": get_token(request),
            "is_framed": is_framed(request),
            # Without scripts a button loads a new page, so it takes the composer's text along.
            "button_form": "composer" if has_composer else "actions",
        }
        self._session, self._context = session, context
        self.entries = [
            Entry(message, children[message.parent_id], not before and message is page.messages[-1], context, sought)
            for message in page.messages
        ]

    @property
    def latest(self) -> Message | None:
        return self.entries[-1].message if self.entries and self.entries[-1].is_last else None

    @property
    def is_running(self) -> bool:
        return self.latest is not None and self.latest.status == Status.RUNNING

    @property
    def tab_title(self) -> str:
        title = self._session.display_title
        if not self.latest or self.latest.status != Status.AWAITING_APPROVAL:
            return title
        if self.entries[-1].own_waiting_ids:
            return "● {} · {}".format(_("Needs your approval"), title)
        return "○ {} · {}".format(_("Waits for approval"), title)

    def allowances(self) -> SafeString:
        return render_to_string("chat/allowances.html", self._context | {"allowances": allowances_of(self._session)})

    @property
    def needs_refresh(self) -> bool:
        """Whether the frame should reload itself. That would wipe a tool's question that is being filled in."""
        if not self.latest or not self.is_running:
            return False
        return not any(call.question and not call.question.scopes for call in self.latest.reply.calls.values())


def _latest_window(session: Session, latest_page: list[Message]) -> Window:
    """That of the last request which a model took."""
    newest_first = latest_page[::-1] or session.messages.current().select_related("turn").reverse()[:6]
    for message in newest_first:
        if message.is_reply and any(each.was_taken for each in message.reply.rounds):
            return message.reply.window or Window()
    return Window()


def _page_around(session: Session, message_id: int) -> int:
    """The latest page if the message is on it, or else one that has it in its middle."""
    following = _ids_from(session, message_id)
    return following[PAGE_SIZE // 2] if len(following) > PAGE_SIZE else 0


def _ids_from(session: Session, message_id: int) -> list[int]:
    """Of a message and those after it on the current branch, up to one more than a page holds."""
    if not message_id:
        return []
    return list(session.messages.current().filter(pk__gte=message_id).values_list("pk", flat=True)[: PAGE_SIZE + 1])
