import textwrap
from datetime import datetime
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from chatproject.core import cron
from chatproject.core.encryption import EncryptedField

MIN_SECRET_CHARS = 16  # wrong guesses are not throttled, or they could lock the real sender out
MAX_PROMPT_CHARS = 20_000  # it is paid for at every run
LABEL_CHARS = 40


class Pause(models.TextChoices):
    """Why a trigger is not active."""

    USER = "user", _("Paused by its user")
    STAFF = "staff", _("Paused by staff")
    CONFIG = "config", _("Paused in the config file")
    FAILURES = "failures", _("Paused after repeated failures")
    DEACTIVATED = "deactivated", _("Paused when its user was deactivated")
    RESTORED = "restored", _("Paused when a backup was restored")


def default_zone() -> str:
    return settings.TIME_ZONE


class Trigger(models.Model):
    """A schedule or a webhook that starts a chat as its user. One without a name is a user's own schedule."""

    name = models.SlugField(_("name"), max_length=60, blank=True, db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="triggers", verbose_name=_("user"))
    agent = models.ForeignKey("agents.Agent", models.PROTECT, related_name="triggers", verbose_name=_("agent"))
    prompt = models.TextField(_("prompt"), blank=True)
    own_prompt = models.TextField(blank=True, editable=False)  # apart, since staff may not read a user's words
    schedule = models.CharField(_("schedule"), max_length=200, blank=True, validators=[cron.validate_expression])
    time_zone = models.CharField(_("time zone"), max_length=64, default=default_zone, validators=[cron.validate_zone])
    secret = EncryptedField(_("secret"), default="", blank=True)
    mail_every_run = models.BooleanField(_("mail the user after every run"), default=False)
    is_active = models.BooleanField(_("active"), default=True)
    pause = models.CharField(_("why it is paused"), max_length=20, choices=Pause, blank=True, editable=False)
    next_at = models.DateTimeField(_("next time"), null=True, editable=False, db_index=True)
    failures = models.PositiveSmallIntegerField(_("failures in a row"), default=0, editable=False)
    failed_at = models.DateTimeField(null=True, editable=False)  # when the last of those was counted

    class Meta:
        verbose_name = _("trigger")
        verbose_name_plural = _("triggers")
        constraints = [
            models.UniqueConstraint(
                fields=["name"],
                condition=~models.Q(name=""),
                name="one_trigger_per_name",
                violation_error_message=_("Another trigger has this name."),
            )
        ]

    def __str__(self) -> str:
        return self.name or gettext("Schedule %(id)s") % {"id": self.pk}

    @transaction.atomic
    def save(self, **options: Any) -> None:
        """The next time moves only if the schedule has changed or is resumed, so a save never repeats or drops one."""
        stored = Trigger.objects.select_for_update(no_key=True).filter(pk=self.pk).first()
        was_active = bool(stored and stored.is_active)
        self.schedule = " ".join(self.schedule.split())
        self.pause = "" if self.is_active else self.pause or Pause.STAFF
        if stored:  # runs keep these up, and may have since this object was read
            self.failures, self.failed_at = stored.failures, stored.failed_at
        if self.is_active and not was_active:
            self.failures = 0
        if stored and was_active and self.is_active and stored.timing == self.timing:
            self.next_at = stored.next_at
        elif self.is_active and self.schedule:
            self.next_at = next(cron.times_after(*self.timing, timezone.now()), None)
        else:
            self.next_at = None
        super().save(**options)

    def clean(self) -> None:
        if len(self.prompt) > MAX_PROMPT_CHARS:
            raise ValidationError({"prompt": gettext("A prompt can have at most %d characters.") % MAX_PROMPT_CHARS})
        if self.secret and len(self.secret) < MIN_SECRET_CHARS:
            cause = gettext("A secret needs at least %d characters. `openssl rand -hex 24` makes a good one.")
            raise ValidationError({"secret": cause % MIN_SECRET_CHARS})
        if self.is_active and self.user_id and not self.user.is_active:
            raise ValidationError({"user": gettext("This user is deactivated, so their triggers cannot be active.")})

    @property
    def timing(self) -> tuple[str, str]:
        return self.schedule, self.time_zone

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)

    @property
    def is_personal(self) -> bool:
        return not self.name

    @property
    def message(self) -> str:
        return self.own_prompt or self.prompt

    @property
    def label(self) -> str:
        """For its user only."""
        if self.name:
            return self.name
        lines = textwrap.wrap(" ".join(self.own_prompt[:500].split()), LABEL_CHARS)
        return f"{lines[0]}…" if len(lines) > 1 else "".join(lines)

    def next_times(self) -> list[datetime]:
        if not self.schedule:
            return []
        return list(islice(cron.times_after(*self.timing, timezone.now()), 3))


def pause_triggers(triggers: models.QuerySet[Trigger], reason: Pause) -> int:
    """Returns how many were active."""
    with transaction.atomic():
        active = list(triggers.filter(is_active=True).select_for_update(of=["self"], no_key=True).order_by("pk"))
        for trigger in active:
            trigger.is_active, trigger.pause = False, reason
            trigger.save()  # one by one, for the audit record
    return len(active)


@receiver(post_save, sender=settings.AUTH_USER_MODEL)
def _stop_with_user(instance: Any, created: bool, **kwargs: Any) -> None:
    if not instance.is_active and not created:
        pause_triggers(instance.triggers.all(), Pause.DEACTIVATED)


class TriggerRun(models.Model):
    """What came of one time or delivery. It holds none of the chat's text."""

    class Cause(models.TextChoices):
        SCHEDULE = "schedule", _("Schedule")
        WEBHOOK = "webhook", _("Webhook")
        BY_HAND = "by_hand", _("Run now")

    class Outcome(models.TextChoices):
        # The first three have the values of a turn's statuses, so that a query can compare them.
        QUEUED = "interrupted", _("Queued")
        RUNNING = "running", _("Running")
        WAITING = "awaiting_approval", _("Awaiting approval")
        COMPLETE = "complete", _("Complete")
        FAILED = "failed", _("Failed")
        STOPPED = "stopped", _("Stopped")
        SKIPPED = "skipped", _("Skipped")

    trigger = models.ForeignKey(Trigger, models.CASCADE, related_name="runs", verbose_name=_("trigger"))
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", verbose_name=_("user"))
    cause = models.CharField(_("started by"), max_length=10, choices=Cause)
    due_at = models.DateTimeField(_("due"), null=True)
    times = models.PositiveIntegerField(default=1)  # skipped times in a row share a record, from `due_at` on
    delivery = models.CharField(max_length=64, null=True)  # noqa: DJ001 - a hash of its id. Nulls never collide
    started_at = models.DateTimeField(_("started"), default=timezone.now)
    ended_at = models.DateTimeField(_("ended"), null=True)
    outcome = models.CharField(_("outcome"), max_length=20, choices=Outcome)
    note = models.TextField(_("note"), blank=True)  # why it failed or was skipped, in its user's language
    turn = models.OneToOneField("Turn", models.SET_NULL, null=True, related_name="+", verbose_name=_("turn"))
    attempt_at = models.DateTimeField(null=True)  # the turn's `started_at` when it was last looked at
    session_id = models.PositiveBigIntegerField(_("session"), null=True)  # a repeat gets it, even once the chat is gone

    class Meta:
        verbose_name = _("trigger run")
        verbose_name_plural = _("trigger runs")
        default_permissions = ()
        ordering = ["-pk"]
        indexes = [
            models.Index(fields=["trigger", "started_at"], name="runs_by_start"),
            models.Index(fields=["trigger"], condition=models.Q(ended_at=None), name="open_runs"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["trigger", "due_at"], name="one_run_per_time"),
            models.UniqueConstraint(fields=["trigger", "delivery"], name="one_run_per_delivery"),
        ]

    def __str__(self) -> str:
        return gettext("Run %(id)s") % {"id": self.pk}

    @property
    def has_chat(self) -> bool:
        return bool(self.turn and self.turn.session_id)

    @property
    def time(self) -> datetime:
        if self.due_at and self.outcome == self.Outcome.SKIPPED:
            return self.due_at
        return self.started_at

    @property
    def outcome_text(self) -> str:
        if self.times > 1:
            return gettext("Skipped %d times from then on") % self.times
        return self.get_outcome_display()
