"""Deliveries that cannot start at once. Senders such as GitHub never try again, so these are kept and not refused.

A queued delivery is a whole chat whose reply is interrupted before its first word. So whatever becomes of its
trigger, its user still has the body, and can continue the reply.
"""

from functools import partial

from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from chatproject.accounts.languages import in_language_of
from chatproject.core.database import query
from conversations.models import Message, Source, Status, Trigger, TriggerRun, Turn
from conversations.triggers.firing import Fired, attempt, fire
from conversations.triggers.locks import lock_trigger
from conversations.triggers.outcomes import apart_from_others
from conversations.turns.job import Job
from conversations.turns.locks import lock_session
from conversations.turns.process import this_process
from conversations.turns.start import admit, has_room_to_spare, resume

SWEEP_SECONDS = 3


def queued_runs() -> QuerySet[TriggerRun]:
    """Without those that their users have started by hand since, which must not be started again."""
    return TriggerRun.objects.filter(ended_at=None, outcome=TriggerRun.Outcome.QUEUED, attempt_at=F("turn__started_at"))


def must_queue(trigger: Trigger) -> bool:
    return not has_room_to_spare(trigger.user) or queued_runs().filter(trigger=trigger).exists()


def enqueue(run: TriggerRun, job: Job) -> None:
    """Call it in the transaction that has stored the run and its job, and do not run that job."""
    cause = _("The server was busy or restarting. This reply starts by itself, unless its webhook is paused.")
    Turn.objects.filter(pk=job.turn_id).update(status=Status.INTERRUPTED, error=cause, owner=None, recent_starts=0)
    run.outcome = TriggerRun.Outcome.QUEUED
    run.save()


async def start_queued() -> None:
    """The sweep that every server makes."""
    for trigger_id in await query(lambda: set(queued_runs().order_by().values_list("trigger", flat=True))):
        with apart_from_others(trigger_id):
            while this_process().is_accepting:
                if not (await fire(partial(_prepare_oldest, trigger_id))).run:
                    break


def _prepare_oldest(trigger_id: int) -> Fired:
    trigger = lock_trigger(trigger_id)
    run = queued_runs().filter(trigger=trigger_id).order_by("pk").first()
    if not trigger or not run:
        return Fired()
    with in_language_of(run.user):
        if not (trigger.is_active and trigger.user == run.user and run.user.is_active):
            return _give_up(run, _("The trigger was paused, or given to someone else, before this started."))
        messages = Message.objects.filter(session=run.session_id, session__is_deleted=False).current()
        if messages.values_list("turn", flat=True).last() != run.turn_id:  # its user has deleted it, or moved on
            return _give_up(run)
        if not has_room_to_spare(run.user):
            return Fired()
        return attempt(run, partial(_prepare_turn, run))


def _prepare_turn(run: TriggerRun) -> Job:
    assert run.session_id
    session, reply = lock_session(run.user, run.session_id)
    assert reply
    return resume(session, admit(run.user, session, reply, Source.TRIGGER), reply)


def _give_up(run: TriggerRun, note: str = "") -> Fired:
    run.outcome, run.note, run.ended_at = TriggerRun.Outcome.STOPPED, note, timezone.now()
    run.save()
    return Fired(run)
