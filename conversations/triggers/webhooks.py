"""A webhook's delivery: who may send one, and what becomes of it."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from chatproject.accounts.languages import in_language_of
from chatproject.core.database import query, transact
from chatproject.core.refusals import Conflict, OverLimit, Overloaded, Refusal, ShuttingDown
from chatproject.core.text import storable
from conversations.models import Delivery, Trigger, TriggerRun
from conversations.triggers import backlog, mails
from conversations.triggers.firing import Fired, fire, prepare_run, skip
from conversations.triggers.locks import lock_trigger

RATE_WINDOW = timedelta(minutes=1)
QUIET_AFTER_A_MAIL = timedelta(hours=1)

_NOBODYS_SECRET = secrets.token_hex()  # so that an unknown name costs the same check as a known one


class WrongSecret(Refusal):
    """Also for a name that no webhook has."""

    status = 401

    def __init__(self) -> None:
        super().__init__(_("There is no webhook with this name and secret."))


@dataclass(frozen=True)
class Proof:
    """What a request offers to show that its sender has the secret."""

    bearer: bytes
    signature: bytes  # GitHub's, of the body
    body: bytes

    def fits(self, secret: str) -> bool:
        key = secret.encode()
        signature = b"sha256=" + hmac.new(key, self.body, hashlib.sha256).hexdigest().encode()
        # As hashes, so that not even the secret's length shows in the time.
        is_borne = hmac.compare_digest(hashlib.sha256(self.bearer).digest(), hashlib.sha256(key).digest())
        return is_borne | hmac.compare_digest(self.signature.lower(), signature)


async def deliver(name: str, proof: Proof, delivery: Delivery, delivery_id: str) -> int:
    """Returns the id of the chat. A wrong secret takes no lock, writes nothing and counts towards no limit."""
    trigger = await query(_proven, name, proof)
    key = hashlib.sha256(delivery_id.encode()).hexdigest() if delivery_id else ""
    prepare = partial(_prepare, trigger, delivery, key)
    try:
        fired = await fire(prepare, may_refuse=True)
    except (ShuttingDown, Overloaded) as refusal:
        if isinstance(refusal, Overloaded) and await query(_is_at_limit, trigger):
            raise  # a flood's writes must not get around the queue
        fired = await transact(partial(prepare, cannot_start=True))
    if fired.refusal:
        raise fired.refusal
    assert fired.run and fired.run.session_id
    return fired.run.session_id


def _proven(name: str, proof: Proof) -> Trigger:
    trigger = Trigger.objects.exclude(name="").filter(name=storable(name)).first()
    fits = proof.fits((trigger and trigger.secret) or _NOBODYS_SECRET)
    if not (trigger and fits):
        raise WrongSecret
    return trigger


def _prepare(proven: Trigger, delivery: Delivery, key: str, cannot_start: bool = False) -> Fired:
    trigger = lock_trigger(proven.pk)
    if not trigger or trigger.secret != proven.secret:
        raise WrongSecret
    if key and (first := trigger.runs.filter(delivery=key).first()):
        return Fired(first)
    with in_language_of(trigger.user):
        if refusal := _turned_away(trigger):
            return Fired(refusal=refusal)  # not raised, which would undo its record
        must_wait = cannot_start or backlog.must_queue(trigger)
        fired = prepare_run(trigger, TriggerRun.Cause.WEBHOOK, delivery=delivery, key=key)
        if must_wait and fired.run and fired.job:
            backlog.enqueue(fired.run, fired.job)
            return Fired(fired.run)
        return fired


def _turned_away(trigger: Trigger) -> Refusal | None:
    """Each refusal goes on record, since its sender may never try again. None counts as a failure."""
    if not (trigger.is_active and trigger.user.is_active):
        paused = _("This webhook is paused.")
        skip(trigger, paused)
        return Conflict(paused)
    if not _is_at_limit(trigger):
        return None
    cause = _("This webhook has reached its limit of %d deliveries a minute.") % settings.MAX_WEBHOOKS_PER_MINUTE
    is_news = not trigger.runs.filter(note=cause, started_at__gt=timezone.now() - QUIET_AFTER_A_MAIL).exists()
    run = skip(trigger, cause)
    if is_news:
        mails.tell_of_refusing(trigger, run)
    return OverLimit(cause)


def _is_at_limit(trigger: Trigger) -> bool:
    return 0 < settings.MAX_WEBHOOKS_PER_MINUTE <= _counted_deliveries(trigger)


def _counted_deliveries(trigger: Trigger) -> int:
    """Those of the last minute, and older ones that are still queued, so the limit bounds the queue too."""
    since = timezone.now() - RATE_WINDOW
    taken = trigger.runs.filter(cause=TriggerRun.Cause.WEBHOOK).exclude(outcome=TriggerRun.Outcome.SKIPPED)
    overdue = backlog.queued_runs().filter(trigger=trigger, started_at__lte=since)
    return taken.filter(started_at__gt=since).count() + overdue.count()
