"""What becomes of a run. A sweep compares each open run with its turn, so no way of ending a turn can be missed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db.models import F, Q
from django.utils import timezone

from agents.runtime.parts import CALLER_NOTICES, ENDING_NOTICES, ApprovalDecided, Notice
from agents.runtime.reply import Reply
from chatproject.accounts.languages import in_language_of
from chatproject.core.database import OUTAGES, query, transact
from conversations.bus import announce_session
from conversations.chats.notices import notice_text
from conversations.models import Message, Session, Status, Trigger, TriggerRun, Turn
from conversations.models.trigger import Pause, pause_triggers
from conversations.triggers import mails
from conversations.triggers.locks import lock_trigger
from conversations.turns.recovery import interrupt_abandoned

logger = logging.getLogger(__name__)

Outcome = TriggerRun.Outcome

SWEEP_SECONDS = 3
MAX_FAILURES = 5  # in a row, which is a working week of a daily schedule
# Someone who decided a call this recently is likely to be looking at the next one.
STILL_THERE_FOR = timedelta(minutes=1)

# A reply with one of these can be complete without having done its job.
_TROUBLE = {*CALLER_NOTICES, "service_unavailable", "connect_required", "question_expired"}


async def follow_runs() -> None:
    """The sweep that every server makes."""
    for run_id, trigger_id, turn_id in await query(_runs_to_look_at):
        with apart_from_others(trigger_id):
            if run := await transact(_look_at, run_id, trigger_id):
                announce_session(run.user_id, run.session_id)
            # Afterwards, so that an owner that was only stalled has until the next sweep to take its turn back.
            await transact(interrupt_abandoned, Turn.objects.filter(pk=turn_id))


@contextmanager
def apart_from_others(trigger_id: int) -> Iterator[None]:
    """A trigger that breaks every sweep must not hold up those behind it."""
    try:
        yield
    except OUTAGES:
        raise
    except Exception:
        logger.exception("Trigger %s could not be seen to", trigger_id)


def _runs_to_look_at() -> list[tuple[int, int, int]]:
    is_unchanged = Q(outcome=F("turn__status"), attempt_at=F("turn__started_at"))
    is_news = Q(turn=None) | ~is_unchanged | Q(turn__in=Turn.objects.abandoned())
    runs = TriggerRun.objects.filter(is_news, ended_at=None).order_by()
    return sorted(runs.values_list("pk", "trigger", "turn"))


def _look_at(run_id: int, trigger_id: int) -> TriggerRun | None:
    trigger = lock_trigger(trigger_id)
    run = TriggerRun.objects.select_related("turn", "user").filter(pk=run_id, ended_at=None).first()
    if trigger and run:
        catch_up(trigger, run)
    return run


def catch_up(trigger: Trigger, run: TriggerRun) -> None:
    """Bring an open run up to date with its turn, and tell its user. Call it with the trigger locked."""
    turn = run.turn
    if turn and (turn.status, turn.started_at) == (run.outcome, run.attempt_at):
        return
    if turn and turn.status == Status.INTERRUPTED and not _shut_out_owner(turn):
        return
    with in_language_of(run.user):
        message = Message.objects.select_related("turn").filter(turn=turn).first() if turn else None
        if not turn or not message:  # its chat was deleted
            run.outcome, run.ended_at = Outcome.STOPPED, timezone.now()
        elif turn.status in Status.active() and not message.reply.waiting_calls:  # or decided, and about to go on
            run.outcome = Outcome.RUNNING
        elif turn.status == Status.AWAITING_APPROVAL:
            _wait(trigger, run, turn, message.reply)
        else:
            _end(trigger, run, turn, message.reply)
    if run.session_id and run.outcome not in (Outcome.RUNNING, Outcome.STOPPED):
        Session.objects.filter(pk=run.session_id).update(is_unread=True)
    run.attempt_at = turn.started_at if turn else None
    run.save()


def _shut_out_owner(turn: Turn) -> bool:
    """Or it might go on after its run has been given up, beside the next. False if it has just done so."""
    return bool(Turn.objects.filter(pk=turn.pk, status=Status.INTERRUPTED).update(owner=None))


def _wait(trigger: Trigger, run: TriggerRun, turn: Turn, reply: Reply) -> None:
    run.outcome = Outcome.WAITING
    deciders = [part.how for part in reply.parts if isinstance(part, ApprovalDecided) and part.by]
    is_still_there = deciders[-1:] == ["owner"] and turn.started_at > timezone.now() - STILL_THERE_FOR
    if not is_still_there:
        mails.tell_of_waiting(trigger, run, reply.waiting_calls)


def _end(trigger: Trigger, run: TriggerRun, turn: Turn, reply: Reply) -> None:
    run.ended_at = timezone.now()
    if turn.status == Status.STOPPED:
        run.outcome = Outcome.STOPPED
    elif turn.status == Status.COMPLETE:
        run.outcome, run.note = Outcome.COMPLETE, _notices(reply, _TROUBLE)
        Trigger.objects.filter(pk=trigger.pk).update(failures=0)
        before = trigger.runs.filter(outcome=Outcome.COMPLETE).first()
        is_new_trouble = run.note and not (before and before.note == run.note)
        if trigger.mail_every_run or is_new_trouble:
            mails.tell_of_result(trigger, run)
    else:
        run.outcome, run.note = Outcome.FAILED, turn.error or _notices(reply, ENDING_NOTICES)
        count_failure(trigger, run, turn.started_at)


def _notices(reply: Reply, codes: set[str]) -> str:
    texts = (notice_text(part) for part in reply.parts if isinstance(part, Notice) and part.code in codes)
    return " ".join(dict.fromkeys(texts))


def count_failure(trigger: Trigger, run: TriggerRun, began_at: datetime) -> None:
    """Deliveries that one outage fails side by side are counted, and mailed, as one."""
    this = Trigger.objects.filter(pk=trigger.pk)
    if run.cause == TriggerRun.Cause.WEBHOOK and this.filter(failed_at__gt=began_at).exists():
        return
    this.update(failures=F("failures") + 1, failed_at=timezone.now())
    was_paused = pause_triggers(this.filter(failures__gte=MAX_FAILURES), Pause.FAILURES)
    mails.tell_of_failure(trigger, run, paused_after=MAX_FAILURES if was_paused else 0)
