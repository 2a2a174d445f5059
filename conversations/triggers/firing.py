"""Starting a run. One transaction claims its time or delivery, records it, and stores its chat and turn."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from itertools import islice, takewhile

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.models.agent import agent_if_usable
from chatproject.accounts.languages import in_language_of
from chatproject.accounts.models import User
from chatproject.core import cron
from chatproject.core.database import OUTAGES, query, transact
from chatproject.core.refusals import Conflict, Forbidden, NotFound, Refusal, Unavailable
from chatproject.core.repeats import NO_KEY, RepeatKey
from conversations.audit.records import record
from conversations.models import Delivery, Session, Source, Trigger, TriggerRun
from conversations.models.audit import Action, Kind
from conversations.models.trigger import Pause, pause_triggers
from conversations.triggers import mails
from conversations.triggers.locks import lock_trigger
from conversations.triggers.outcomes import apart_from_others, catch_up, count_failure
from conversations.turns.job import Job
from conversations.turns.process import this_process
from conversations.turns.start import TurnRequest, prepare_message

logger = logging.getLogger(__name__)

Cause, Outcome = TriggerRun.Cause, TriggerRun.Outcome

SWEEP_SECONDS = 5
RUNS_KEPT_FOR = timedelta(days=90)
MAX_COUNTED_TIMES = 10_000  # a week of every minute


@dataclass(frozen=True)
class Fired:
    run: TriggerRun | None = None  # None: nothing was due
    job: Job | None = None
    refusal: Refusal | None = None


async def fire(prepare: Callable[[], Fired], *, may_refuse: bool = False) -> Fired:
    """Commit `prepare`, and run the turn that it has stored. A busy process may refuse one that somebody waits for."""
    process = this_process()

    async def prepare_and_run() -> Fired:
        fired = await transact(prepare)
        if fired.job:
            with in_language_of(fired.job.caller.user):
                process.run(fired.job)
        return fired

    return await process.start(prepare_and_run, may_refuse=may_refuse)


async def fire_due() -> None:
    """The sweep that every server makes. One that is shutting down leaves the times to the next."""
    for trigger_id in await query(lambda: list(_due(timezone.now()).values_list("pk", flat=True))):
        if this_process().is_accepting:
            with apart_from_others(trigger_id):
                await fire(partial(prepare_due, trigger_id))


def _due(now: datetime) -> QuerySet[Trigger]:
    return Trigger.objects.filter(next_at__lte=now, is_active=True).order_by("next_at")


def prepare_due(trigger_id: int) -> Fired:
    trigger, now = lock_trigger(trigger_id), timezone.now()
    if not trigger or not trigger.next_at or trigger.next_at > now:  # another process was quicker
        return Fired()
    if not trigger.user.is_active:  # by an update that sent no signal
        pause_triggers(Trigger.objects.filter(pk=trigger.pk), Pause.DEACTIVATED)
        return Fired()
    with in_language_of(trigger.user):
        earlier = _unfinished_run(trigger)
        trigger.refresh_from_db(fields=["is_active"])  # the earlier run may have been one failure too many
        if not trigger.is_active:
            return Fired()
        later = islice(cron.times_after(*trigger.timing, trigger.next_at), MAX_COUNTED_TIMES)
        *missed, due_at = [trigger.next_at, *takewhile(lambda moment: moment <= now, later)]
        Trigger.objects.filter(pk=trigger.pk).update(next_at=next(cron.times_after(*trigger.timing, now), None))
        if trigger.runs.filter(due_at__in=[trigger.next_at, due_at]).exists():  # saved where the clock is behind
            return Fired()
        if missed:
            skip(trigger, _("No server was running."), missed[0], times=len(missed))
        if earlier:
            return Fired(_skip_for(earlier, trigger, due_at))
        return prepare_run(trigger, Cause.SCHEDULE, due_at=due_at)


def _unfinished_run(trigger: Trigger) -> TriggerRun | None:
    """A delivery's run holds up no other, since each is about something else."""
    runs = trigger.runs.filter(ended_at=None).exclude(cause=Cause.WEBHOOK)
    for run in runs.select_related("turn", "user"):
        catch_up(trigger, run)
    return runs.first()


def _skip_for(earlier: TriggerRun, trigger: Trigger, due_at: datetime) -> TriggerRun:
    if earlier.outcome == Outcome.RUNNING:
        return skip(trigger, _("The run before was still going."), due_at)
    note = _("The run before was waiting for approval.")
    if not trigger.runs.filter(pk__gt=earlier.pk, note=note).exists():
        mails.tell_of_skipping(trigger, earlier)
    return skip(trigger, note, due_at)


def skip(trigger: Trigger, note: str, due_at: datetime | None = None, times: int = 1) -> TriggerRun:
    """Record a time that starts nothing or, without `due_at`, a delivery. Those in a row share one record."""
    now, last = timezone.now(), trigger.runs.first()
    if last and last.outcome == Outcome.SKIPPED and last.note == note:
        trigger.runs.filter(pk=last.pk).update(times=F("times") + times, ended_at=now)
        return last
    return trigger.runs.create(
        user=trigger.user,
        cause=Cause.SCHEDULE if due_at else Cause.WEBHOOK,
        outcome=Outcome.SKIPPED,
        due_at=due_at,
        times=times,
        note=note,
        ended_at=now,
    )


async def run_now(user: User, trigger_id: int, key: RepeatKey = NO_KEY) -> TriggerRun:
    """Also while it is paused, so that a repair can be tried. The next time stays as it is."""
    fired = await fire(partial(_prepare_by_hand_once, user, trigger_id, key), may_refuse=True)
    assert fired.run
    return fired.run


def _prepare_by_hand_once(user: User, trigger_id: int, key: RepeatKey) -> Fired:
    prepared: list[Fired] = []

    def first_try() -> int:
        prepared.append(_prepare_by_hand(user, trigger_id))
        assert prepared[0].run
        return prepared[0].run.pk

    run_id = RepeatKey(key.key, (*key.details, trigger_id)).once(user, first_try)
    if prepared:
        return prepared[0]
    if not (run := TriggerRun.objects.filter(pk=run_id).first()):
        raise NotFound(_("There is no such trigger."))
    return Fired(run)


def _prepare_by_hand(user: User, trigger_id: int) -> Fired:
    trigger = lock_trigger(trigger_id)
    if not trigger or not (user.is_superuser or (trigger.is_personal and trigger.user == user)):
        raise NotFound(_("There is no such trigger."))
    if not trigger.user.is_active:
        raise Conflict(_("Its user is deactivated."))
    if _unfinished_run(trigger):
        raise Conflict(_("Its last run is still going, or waits for approval."))
    with in_language_of(trigger.user):
        fired = prepare_run(trigger, Cause.BY_HAND)
    if trigger.user != user:
        session_id = fired.job.session_id if fired.job else None
        concerns = {"affected_user": trigger.user.username, "agent": trigger.agent.slug, "session_id": session_id}
        record(Kind.CONFIGURATION, Action.STARTED, trigger, by=user, **concerns)
    return fired


def prepare_run(
    trigger: Trigger, cause: str, due_at: datetime | None = None, delivery: Delivery | None = None, key: str = ""
) -> Fired:
    """Call it with the trigger locked. A refusal is a failed run, and leaves no chat."""
    _forget_old_runs(trigger)
    run = TriggerRun(trigger=trigger, user=trigger.user, cause=cause, due_at=due_at)
    return attempt(run, partial(_prepare_chat, trigger, run, delivery, key))


def attempt(run: TriggerRun, prepare: Callable[[], Job]) -> Fired:
    """Save the run as running the turn that `prepare` stores, or as failed with nothing of `prepare` left."""
    try:
        with transaction.atomic():
            job = prepare()
    except Refusal as refusal:
        return _refused(run, refusal)
    except OUTAGES:
        raise
    except Exception:  # or it would stay due, and fail anew at every sweep
        logger.exception("Trigger %s could not start its run", run.trigger_id)
        return _refused(run, Unavailable(_("Something went wrong on the server. Try again.")))
    run.outcome, run.turn_id, run.attempt_at = Outcome.RUNNING, job.turn_id, job.started_at
    run.session_id = job.session_id
    run.save()
    return Fired(run, job)


def _prepare_chat(trigger: Trigger, run: TriggerRun, delivery: Delivery | None, key: str) -> Job:
    if not agent_if_usable(trigger.user, trigger.agent_id):
        cause = _("The agent “%(agent)s” is switched off, or is not open to %(user)s.")
        raise Forbidden(cause % {"agent": trigger.agent, "user": trigger.user})
    title = f"{trigger.label} · {run.started_at.astimezone(trigger.zone):%Y-%m-%d %H:%M}"
    session = Session.objects.create(user=trigger.user, agent=trigger.agent, title=title, is_unread=True)
    request = TurnRequest(
        user=trigger.user,
        chat=session.pk,
        source=Source.TRIGGER,
        content=trigger.message,
        delivery=delivery,
        starts_now=not delivery,  # backlog.py decides when a delivery's turn starts
    )
    job = prepare_message(request)
    run.delivery = key or None  # only now, so that a refused delivery can be sent again
    return job


def _refused(run: TriggerRun, refusal: Refusal) -> Fired:
    run.outcome, run.note, run.ended_at = Outcome.FAILED, str(refusal), timezone.now()
    count_failure(run.trigger, run, run.started_at)
    run.save()
    return Fired(run, refusal=refusal)


def _forget_old_runs(trigger: Trigger) -> None:
    old = trigger.runs.filter(started_at__lt=timezone.now() - RUNS_KEPT_FOR).exclude(ended_at=None)
    TriggerRun.objects.filter(pk__in=old.order_by().values("pk")[:100]).delete()
