"""The alternatives that editing and regenerating leave behind, and moving between them."""

import hashlib
from collections import defaultdict

from django.db.models import F, Q
from django.utils.translation import gettext as _

from agents.runtime.reply import Call
from chatproject.accounts.models import User
from chatproject.core.database import transact
from chatproject.core.refusals import Conflict, NotFound, NotYet
from conversations.bus import announce_session
from conversations.models import Message, Session, Source, Status
from conversations.turns.locks import abandon, lock_session, refuse_if_running


def siblings(messages: list[Message]) -> dict[int | None, list[int]]:
    """For the parent of each of one session's messages, the ids of all its children, oldest first."""
    wanted = Q(parent__in=[message.parent_id for message in messages if message.parent_id])
    if messages and messages[0].parent_id is None:
        wanted |= Q(session=messages[0].session_id, parent=None)
    children: dict[int | None, list[int]] = defaultdict(list)
    for pk, parent_id in sorted(Message.objects.filter(wanted).values_list("pk", "parent")):
        children[parent_id].append(pk)
    return children


def message_of(session: Session, message_id: int) -> Message:
    """On any branch."""
    if not (message := session.messages.filter(pk=message_id).first()):
        raise NotFound(_("There is no such message in this chat."))
    return message


def current_message(session: Session, message_id: int, role: str) -> Message:
    if not (message := session.messages.current().filter(pk=message_id, role=role).first()):
        raise NotFound(_("That message is not in this chat's current branch."))
    return message


async def switch_branch(user: User, session_id: int, message_id: int) -> None:
    """Of the branches that a message is on, show the one that was shown last."""
    await transact(_switch, user, session_id, message_id)
    announce_session(user.pk, session_id)


def _switch(user: User, session_id: int, message_id: int) -> None:
    session, latest = lock_session(user, session_id)
    if message_of(session, message_id).is_current:
        return
    refuse_if_running(latest)
    if latest and latest.status == Status.AWAITING_APPROVAL:
        raise NotYet(_("A tool call is waiting for you. Approve or deny it first."), Status.AWAITING_APPROVAL)
    abandon(latest)
    session.messages.hide()
    session.messages.filter(pk__in=_last_shown_branch(session, message_id)).update(is_current=True)


def _last_shown_branch(session: Session, message_id: int) -> list[int]:
    parents, below = dict(session.messages.order_by("pk").values_list("pk", "parent")), {message_id}
    for pk, parent_id in parents.items():
        if parent_id in below:
            below.add(pk)
    # A branch is hidden all at once, so the highest id among those hidden last is its end.
    by_last_showing = session.messages.order_by(F("hidden_at").desc(nulls_last=True), "-pk")
    branch = [next(pk for pk in by_last_showing.values_list("pk", flat=True) if pk in below)]
    while above := parents[branch[-1]]:
        branch.append(above)
    return branch


def changes_from(session: Session, message_id: int) -> list[Call]:
    """The calls that may have changed something, in a current message and all after it. Replacing undoes none."""
    may_have_calls = Q(turn__tool_runs__isnull=False) | Q(turn__source=Source.COPY)
    replies = session.messages.current().filter(may_have_calls, pk__gte=message_id)
    return [
        call
        for message in Message.objects.filter(pk__in=replies).select_related("turn").order_by("pk")
        for call in message.reply.calls.values()
        if call.may_have_changed_something
    ]


def fingerprint(changes: list[Call]) -> str:
    return hashlib.sha256(" ".join(call.id for call in changes).encode()).hexdigest()


class Unconfirmed(Conflict):
    """Replacing a message would drop calls that changed something, and the user has not been shown them."""


def require_confirmation(session: Session, message_id: int, seen: str) -> None:
    """A confirmation holds only for the very calls that the user was shown. `seen` is their fingerprint."""
    changes = changes_from(session, message_id)
    if changes and seen != fingerprint(changes):
        raise Unconfirmed(_("Tools have changed something since that message."))
