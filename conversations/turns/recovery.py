"""Turns whose process has died. Whoever looks at one next marks it interrupted."""

import uuid

from django.db import transaction
from django.utils.translation import gettext as _

from agents.reply import Reply
from conversations.models import Message, Session, Status, Turn
from conversations.models.turn import TurnQuerySet
from conversations.turns.job import Ending
from conversations.usage import ledger

# The attempts that this process runs. It knows them to be alive, whatever their heartbeat says.
local_owners: set[uuid.UUID] = set()


def interrupted() -> Ending:
    return Ending(Status.INTERRUPTED, _("The server stopped before this reply was finished. You can continue it."))


def interrupt_abandoned(turns: TurnQuerySet) -> bool:
    """Returns whether any turn changed. Each keeps its owner token, so an owner that was only stalled can go on."""
    found = [pk for pk, owner in turns.abandoned().values_list("pk", "owner") if owner not in local_owners]
    for pk in found:
        with transaction.atomic():
            if turn := Turn.objects.abandoned().select_for_update(skip_locked=True).filter(pk=pk).first():
                _interrupt(turn)
    return bool(found)


def _interrupt(turn: Turn) -> None:
    if turn.message:
        turn.message.store(parts := turn.message.saved_parts())
        rounds = [ledger.as_row(part, turn.pk, turn.user_id, turn.agent_id) for part in Reply(parts).rounds]
    else:
        rounds = list(turn.rounds.order_by("number"))
    ledger.close(rounds)
    ending, owner = (Ending(Status.STOPPED), None) if turn.stop_requested else (interrupted(), turn.owner)
    Turn.objects.filter(pk=turn.pk).update(
        status=ending.status, error=ending.error, owner=owner, **ledger.summary(rounds)
    )


def latest_reply(session: Session) -> Message | None:
    """The last reply of the session's current branch, with a status that is true."""
    branch = session.messages.current().select_related("turn")
    message = branch.last()
    if message and message.status == Status.RUNNING and interrupt_abandoned(Turn.objects.filter(message=message)):
        return branch.last()
    return message
