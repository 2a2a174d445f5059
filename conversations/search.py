"""Finding a user's chats by the words in them.

There is no text index. The query walks the user's own sessions from the most recently used, looks into each by
the index on its messages, and stops when the page is full. So other people's messages cost nothing, any part of a
word is found, as Chinese needs, and no copy of a deleted chat is left behind.
"""

import re
from dataclasses import dataclass
from typing import Any

from django.db.models import F, Lookup, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce
from django.utils.translation import gettext as _

from agents.text import storable
from chatproject.accounts.models import User
from conversations.models import Message, Session
from conversations.refusals import TooLarge

MAX_SEARCH_CHARS = 200
CHARS_BEFORE, CHARS_AFTER = 30, 120


@dataclass(frozen=True)
class Hit:
    session: Session
    message_id: int | None  # None where only the title matches
    snippet: str = ""  # plain text
    is_hidden: bool = False  # the message is on another branch than the user sees


def search_sessions(user: User, text: str, limit: int = 30, offset: int = 0) -> list[Hit]:
    """The sessions that have all the words in their title or in one message, most recently used first."""
    if not (words := _words(text)):
        return []
    sessions = Session.objects.listed_for(user).select_related("agent").annotate(match=_latest_match(words))
    page = list(sessions.filter(_has_all("title", words) | Q(match__isnull=False))[offset : offset + limit])
    matches = Message.objects.only("content", "is_current").in_bulk([each.match for each in page if each.match])
    return [_hit(session, matches.get(session.match), words) for session in page]


def _hit(session: Session, message: Message | None, words: list[str]) -> Hit:
    if not message:
        return Hit(session, None)
    return Hit(session, message.pk, _snippet(message.content, words), not message.is_current)


def _words(text: str) -> list[str]:
    if len(text := storable(text).strip()) > MAX_SEARCH_CHARS:
        raise TooLarge(_("A search can have at most %(limit)s characters.") % {"limit": MAX_SEARCH_CHARS})
    return list(dict.fromkeys(text.split()))


def _latest_match(words: list[str]) -> Coalesce:
    """Prefers the branch that the user sees. Unlike EXISTS, no planner turns this into a scan of all messages."""
    matches = Message.objects.filter(session=OuterRef("pk")).order_by("-pk").values("pk")
    on_branch, off_branch = (matches.filter(Q(is_current=on), _has_all("content", words)) for on in (True, False))
    return Coalesce(Subquery(on_branch[:1]), Subquery(off_branch[:1]))


def _has_all(field: str, words: list[str]) -> Q:
    return Q(*(_HasWord(F(field), word) for word in words))


class _HasWord(Lookup):
    """`icontains` for every script. SQLite's folds only ASCII, and PostgreSQL's depends on the database's locale."""

    prepare_rhs = False

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column, parameters = self.process_lhs(compiler, connection)
        if all(each.isascii() or len(_cases(each)) == 1 for each in self.rhs):  # LIKE is right, and faster
            return f"{column} LIKE %s ESCAPE '\\'", [*parameters, f"%{connection.ops.prep_for_like_query(self.rhs)}%"]
        pattern = "".join(f"[{_cases(each)}]" if each in "*?[" or len(_cases(each)) > 1 else each for each in self.rhs)
        return f"{column} GLOB %s", [*parameters, f"*{pattern}*"]

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column, parameters = self.process_lhs(compiler, connection)
        return f"{column} ~ %s", [*parameters, _regex(self.rhs)]


def _cases(character: str) -> str:
    upper = character.upper()
    forms = {character, upper, character.lower(), character.casefold(), upper.lower(), *_OTHER_CASES.get(upper, "")}
    return "".join(sorted(form for form in forms if len(form) == 1))


# The forms that Python's case mappings do not lead to.
_OTHER_CASES = {"Σ": "ς", "İ": "iI"}


def _regex(word: str) -> str:
    return "".join(f"[{_cases(each)}]" if len(_cases(each)) > 1 else re.escape(each) for each in word)


def _snippet(content: str, words: list[str]) -> str:
    found = re.search(_regex(max(words, key=len)), content)
    start, end = found.span() if found else (0, 0)
    start, end = max(start - CHARS_BEFORE, 0), end + CHARS_AFTER
    return ("…" if start else "") + " ".join(content[start:end].split()) + ("…" if end < len(content) else "")
