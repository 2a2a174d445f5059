"""The sidebar's list: a user's chats under headings, or those that match a search."""

import hashlib
from dataclasses import dataclass
from datetime import date, tzinfo
from zoneinfo import ZoneInfo

from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext as _

from chatproject.accounts.models import User
from conversations.chats.search import Hit, search_sessions
from conversations.models import Session, Status, Turn
from conversations.pages.hits import hit_url, marked_text

PAGE_SIZE = 40
MAX_ROWS = 1000  # in one response


@dataclass(frozen=True)
class Row:
    session: Session
    heading: str = ""
    hit: Hit | None = None
    status: str = ""  # of a reply that is running or waiting
    search: str = ""

    @property
    def url(self) -> str:
        """A hit on another branch leads to the question whether to switch to it."""
        if not self.hit or not self.hit.message_id:
            return reverse("chat", args=[self.session.pk])
        if self.hit.is_hidden:
            return reverse("message_switch", args=[self.session.pk, self.hit.message_id], query={"q": self.search})
        return hit_url(self.session.pk, self.hit.message_id, self.search)

    @property
    def snippet(self) -> str:
        return marked_text(self.hit.snippet, self.search) if self.hit else ""


@dataclass(frozen=True)
class ChatList:
    rows: list[Row]
    next_offset: int | None
    search: str = ""

    @property
    def version(self) -> str:
        """Changes with the chats that are shown, whatever the language and time zone."""
        shown = [
            (row.session.pk, row.session.title, row.session.is_pinned, row.session.is_unread, row.status)
            for row in self.rows
        ]
        return hashlib.sha256(repr(shown).encode()).hexdigest()[:16]


def recent_chats(user: User, zone: tzinfo, offset: int = 0, limit: int = PAGE_SIZE) -> ChatList:
    """The first page starts with the pinned chats, which `offset` and `limit` do not count."""
    listed = Session.objects.listed_for(user)
    pinned = [] if offset else list(listed.filter(is_pinned=True)[:MAX_ROWS])
    others = list(listed.filter(is_pinned=False)[offset : offset + limit + 1])
    active = dict(Turn.objects.filter(user=user, status__in=Status.active()).values_list("session", "status"))
    today = timezone.localdate(timezone=zone)
    rows = [Row(each, _heading(each, today, zone), status=active.get(each.pk, "")) for each in pinned + others[:limit]]
    return ChatList(rows, offset + limit if len(others) > limit else None)


def matching_chats(user: User, search: str, offset: int, limit: int) -> ChatList:
    hits = search_sessions(user, search, limit + 1, offset)
    rows = [Row(hit.session, hit=hit, search=search) for hit in hits[:limit]]
    return ChatList(rows, offset + limit if len(hits) > limit else None, search)


def _heading(session: Session, today: date, zone: tzinfo) -> str:
    if session.is_pinned:
        return _("Pinned")
    day = timezone.localdate(session.updated_at, zone)
    spans = {0: _("Today"), 1: _("Yesterday"), 7: _("Previous 7 days"), 30: _("Previous 30 days")}
    recent = next((heading for days, heading in spans.items() if (today - day).days <= days), None)
    return recent or date_format(day, "YEAR_MONTH_FORMAT")


def browser_zone(request: HttpRequest) -> tzinfo:
    """From the cookie that the page's script sets."""
    try:
        return ZoneInfo(request.COOKIES["timezone"])
    except (KeyError, ValueError, OSError):
        return timezone.get_default_timezone()
