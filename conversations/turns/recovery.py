"""Turns whose process has died. Whoever looks at one next marks it interrupted."""

import uuid

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from agents.runtime.reply import Reply
from chatproject.core import prepared
from conversations.models import Message, Session, Status, Turn
from conversations.models.turn import TurnQuerySet
from conversations.turns.job import Ending
from conversations.turns.requests import open_requests
from conversations.turns.store import close_turn
from conversations.usage import ledger

# The attempts that this process runs. It knows them to be alive, whatever their heartbeat says.
local_owners: set[uuid.UUID] = set()


def interrupted() -> Ending:
    return Ending(Status.INTERRUPTED, _("The server stopped before this reply was finished. You can continue it."))


def interrupt(reply: Reply) -> Ending:
    """How a reply ends that loses its process. One that owes approvers a call waits again, and a sweep resumes it."""
    if reply.has_decision_to_act_on or any(call.approving_groups for call in reply.unrun_calls):
        reply.requeue_unrun_calls()  # one that the shutdown overtook between its record and its sending
        return Ending(Status.AWAITING_APPROVAL)
    return interrupted()


def interrupt_abandoned(turns: TurnQuerySet) -> bool:
    """Returns whether any turn changed. Each keeps its owner token, so an owner that was only stalled can go on."""
    found = [pk for pk, owner in turns.abandoned().values_list("pk", "owner") if owner not in local_owners]
    for pk in found:
        with transaction.atomic():
            if turn := Turn.objects.abandoned().select_for_update(skip_locked=True).filter(pk=pk).first():
                _close_abandoned(turn)
    return bool(found)


def _close_abandoned(turn: Turn) -> None:
    reply = Reply(turn.message.saved_parts() if turn.message else ())
    ending = Ending(Status.STOPPED) if turn.stop_requested else interrupt(reply)
    if turn.message:
        turn.message.store(reply.parts)
        payer_id = turn.user.payer_id if turn.user else None
        rounds = [ledger.as_row(part, turn.pk, payer_id, turn.agent_id) for part in reply.rounds]
    else:
        rounds = list(turn.rounds.order_by("number"))
    if ending.status == Status.AWAITING_APPROVAL:
        open_requests(turn.pk, reply)
    owner = turn.owner if ending.status == Status.INTERRUPTED else None
    close_turn(turn.pk, ending, rounds, owner, reply=reply)


def latest_reply(session: Session) -> Message | None:
    """The last reply of the session's current branch, with a status that is true."""
    message = _last_message.one(session.pk)
    runs_elsewhere = message and message.status == Status.RUNNING and message.turn.owner not in local_owners
    if runs_elsewhere and interrupt_abandoned(Turn.objects.filter(message=message)):
        return _last_message.one(session.pk)
    return message


@prepared.Select
def _last_message(session_id: int) -> QuerySet[Message]:
    return Message.objects.filter(session=session_id).current().select_related("turn").reverse()[:1]
