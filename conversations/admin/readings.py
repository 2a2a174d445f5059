"""What every page that shows another person's words calls."""

from typing import Any

from django.http import HttpRequest

from chatproject.accounts.models import User
from conversations.audit.records import record
from conversations.models import Reading, Session, Turn
from conversations.models.audit import Kind


def log_reading(request: HttpRequest, session: Session, kind: str = Reading.CONVERSATION) -> None:
    add_reading(request, kind, session.user, session_id=session.pk)


def log_turn_reading(request: HttpRequest, turn: Turn, kind: str) -> None:
    add_reading(request, kind, turn.user, session_id=turn.session_id, turn_id=turn.pk)


def add_reading(request: HttpRequest, kind: str, author: User | None, **fields: Any) -> None:
    """The author is None where that is not known, as for a script that staff wrote and marked private."""
    if author != request.user:
        record(Kind.READING, kind, by=request.user, affected_user=author.username if author else "", **fields)
