from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import models, transaction
from django.db.models.functions import Now
from django.db.models.signals import post_save, pre_delete
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from conversations.models import signals

# Long enough for a busy process to miss a dozen heartbeats, short enough for a person to wait out.
HEARTBEAT_TIMEOUT = timedelta(seconds=10)


class Status(models.TextChoices):
    RUNNING = "running", _("Running")
    AWAITING_APPROVAL = "awaiting_approval", _("Awaiting approval")
    COMPLETE = "complete", _("Complete")
    TRUNCATED = "truncated", _("Cut short")
    STOPPED = "stopped", _("Stopped")
    FAILED = "failed", _("Failed")
    INTERRUPTED = "interrupted", _("Interrupted")

    @classmethod
    def active(cls) -> tuple["Status", ...]:
        return cls.RUNNING, cls.AWAITING_APPROVAL

    @classmethod
    def continuable(cls) -> tuple["Status", ...]:
        return cls.TRUNCATED, cls.STOPPED, cls.FAILED, cls.INTERRUPTED


class Source(models.TextChoices):
    PAGE = "page", _("Chat page")
    API = "api", _("Session API")
    CHAT_API = "chat_api", _("Stateless chat API")
    OPENAI = "openai", _("OpenAI-compatible API")
    MCP = "mcp", _("MCP server")
    COMMAND = "command", _("Command line")
    SCRIPT = "script", _("Scripted chat")
    TRIGGER = "trigger", _("Trigger")
    COPY = "copy", _("Copy of a shared chat")  # such a turn never ran. It only gives its reply a status


class TurnQuerySet(models.QuerySet["Turn"]):
    # Both go by the database's clock, which all processes share.
    def alive(self) -> "TurnQuerySet":
        return self.filter(status=Status.RUNNING, heartbeat_at__gte=Now() - HEARTBEAT_TIMEOUT)

    def abandoned(self) -> "TurnQuerySet":
        return self.filter(status=Status.RUNNING, heartbeat_at__lt=Now() - HEARTBEAT_TIMEOUT)

    def stop_waiting(self) -> None:
        """End those that await approval. In a reply that has ended, a call that waited reads as denied."""
        with transaction.atomic():
            waiting = self.filter(status=Status.AWAITING_APPROVAL).order_by("pk")
            for turn_id in waiting.select_for_update(of=["self"], no_key=True).values_list("pk", flat=True):
                Turn.objects.filter(pk=turn_id).update(status=Status.STOPPED)
                signals.turn_abandoned.send(Turn, turn_id=turn_id)


class Turn(models.Model):
    """One run of the loop, by any way in. It holds none of the conversation's text, so it outlives a deleted chat."""

    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="turns", verbose_name=_("user")
    )
    agent = models.ForeignKey("agents.Agent", models.SET_NULL, null=True, related_name="turns", verbose_name=_("agent"))
    session = models.ForeignKey("Session", models.SET_NULL, null=True, related_name="turns", editable=False)
    message = models.OneToOneField("Message", models.SET_NULL, null=True, related_name="turn", editable=False)
    agent_version = models.CharField(_("version"), max_length=20, blank=True)  # the one that began it
    source = models.CharField(_("source"), max_length=20, choices=Source)
    llm = models.CharField(_("LLM config"), max_length=100)
    status = models.CharField(_("status"), max_length=20, choices=Status, default=Status.RUNNING)
    error = models.TextField(_("error"), blank=True)
    error_detail = models.TextField(_("what went wrong"), blank=True)  # for staff
    prompt_tokens = models.PositiveBigIntegerField(_("prompt tokens"), default=0)
    completion_tokens = models.PositiveBigIntegerField(_("completion tokens"), default=0)

    # A new token for each attempt. Only the task that holds it may write; null means that none may.
    owner = models.UUIDField(null=True, editable=False)
    heartbeat_at = models.DateTimeField(db_default=Now(), editable=False)
    stop_requested = models.BooleanField(default=False, editable=False)
    # For a turn without a chat, the name by which its caller can stop it.
    request_key = models.CharField(max_length=64, db_default="", default="", editable=False)

    created_at = models.DateTimeField(_("created"), default=timezone.now, editable=False)
    # For the rate limit: when it last started, and how often with less than a minute in between.
    started_at = models.DateTimeField(default=timezone.now, editable=False)
    recent_starts = models.PositiveIntegerField(default=1, editable=False)

    objects = TurnQuerySet.as_manager()

    class Meta:
        verbose_name = _("turn")
        verbose_name_plural = _("turns")
        default_permissions = ("view",)
        indexes = [
            models.Index(fields=["user", "started_at"], name="turns_by_start"),
            models.Index(fields=["status", "user"], name="turns_by_status"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["session"],
                condition=models.Q(status__in=["running", "awaiting_approval"]),
                name="one_active_turn_per_session",
            )
        ]

    def __str__(self) -> str:
        return f"#{self.pk}"

    @property
    def is_queued(self) -> bool:
        """A webhook's delivery that has never started is stored as interrupted: see triggers/backlog.py."""
        return self.status == Status.INTERRUPTED and not self.recent_starts


@receiver(pre_delete, sender="conversations.Session")
def _end_with_chat(instance: Any, **kwargs: Any) -> None:
    """For a plain `delete()`, as in a shell. Usage stays, but not a provider's error, which can quote the chat."""
    if instance.is_deleted:  # conversations/chats/deletion.py has seen to its turns
        return
    instance.turns.update(stop_requested=True, error_detail="")  # this locks them, so no checkpoint slips in
    instance.turns.stop_waiting()


@receiver(pre_delete, sender=settings.AUTH_USER_MODEL)
def _forget_errors_of_user(instance: Any, **kwargs: Any) -> None:
    instance.turns.update(error_detail="")


@receiver(post_save, sender=settings.AUTH_USER_MODEL)
def _end_with_user(instance: Any, created: bool, **kwargs: Any) -> None:
    """A running turn finds out at its next write. One that waits makes none."""
    if not instance.is_active and not created:
        instance.turns.stop_waiting()


class ToolRun(models.Model):
    """The record that a tool was called, committed before the call. Arguments and results are in the reply."""

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="tool_runs")
    call_id = models.CharField(max_length=20)
    service = models.CharField(_("MCP service"), max_length=100)
    name = models.CharField(_("tool"), max_length=255)
    outcome = models.CharField(_("outcome"), max_length=10, default="unknown")
    duration_ms = models.PositiveIntegerField(_("duration (ms)"), null=True)
    started_at = models.DateTimeField(_("started"), default=timezone.now)

    class Meta:
        verbose_name = _("tool run")
        verbose_name_plural = _("tool runs")
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["turn", "call_id"], name="one_run_per_call")]

    def __str__(self) -> str:
        return f"{self.service}: {self.name}"
