from functools import cache
from typing import Any

from django.apps import apps
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

READ_CONVERSATIONS = "conversations.read_conversations"
NAME_SEPARATOR = ", "  # no username holds it


class Kind(models.TextChoices):
    CALL = "call", _("Tool call")
    CONFIGURATION = "configuration", _("Configuration")
    GRANT = "grant", _("Account or grant")
    TOKEN = "token", _("Token")
    PUBLICATION = "publication", _("Publication")
    READING = "reading", _("Reading")


class Action(models.TextChoices):
    ADDED = "added", _("Added")
    CHANGED = "changed", _("Changed")
    DELETED = "deleted", _("Deleted")
    JOINED = "joined", _("Joined two accounts")
    STARTED = "started", _("Started")


class Reading(models.TextChoices):
    """The actions of the kind "reading": the ways in which staff are shown another person's words."""

    CONVERSATION = "conversation", _("Read the conversation")
    REQUEST = "request", _("Read what a model was sent")
    ERROR = "error", _("Read a provider's error")
    FEEDBACK = "feedback", _("Read a rated reply")
    COPY = "copy", _("Made a script of it")
    SCRIPT = "script", _("Opened a private script")
    RUN = "run", _("Ran a private script")
    RESULT = "result", _("Read a private result of a script")
    SCHEDULE = "schedule", _("Read a user's own schedule")


class Outcome(models.TextChoices):
    WAITING = "waiting", _("Waiting")
    OK = "ok", _("Ran")
    ERROR = "error", _("Failed")
    UNKNOWN = "unknown", _("Unknown")
    DENIED = "denied", _("Denied")
    WITHDRAWN = "withdrawn", _("Withdrawn")
    EXPIRED = "expired", _("Expired")
    ABANDONED = "abandoned", _("Abandoned")
    SKIPPED = "skipped", _("Not run")


class Decider(models.TextChoices):
    OWNER = "owner", _("The person who asked")
    APPROVER = "approver", _("An approver")
    ALLOWANCE = "allowance", _("An allowance for the chat")
    LIST = "list", _("A script's list")
    NOBODY = "nobody", _("Nobody could be asked")


@cache
def _type_names() -> dict[str, Any]:
    """Models without a page in the admin have no name that staff would know."""
    return {model._meta.label_lower: model._meta.verbose_name for model in apps.get_models()} | {
        "accounts.outsideid": _("single sign-on name of the group"),
        "accounts.passwordlink": _("password link for"),
        "agents.apihosts": _("API hosts of"),
        "agents.oauthrecord": _("OAuth connection to"),
        "agents.personalkey": _("personal key for"),
        "socialaccount.socialaccount": _("single sign-on of"),
    }


class AuditRecord(models.Model):
    """A call, a change or a reading. It has names and plain ids in place of foreign keys, so it outlives them all."""

    # For a call, when the last thing happened to it. So an export of what is new has its outcome, however late.
    at = models.DateTimeField(_("when"), default=timezone.now)
    kind = models.CharField(_("kind"), max_length=20, choices=Kind)
    action = models.CharField(_("what"), max_length=20, choices=Action.choices + Reading.choices, blank=True)
    user_id = models.PositiveBigIntegerField(_("person's id"), null=True)
    user = models.CharField(_("person"), max_length=150, blank=True)
    via = models.CharField(_("way in"), max_length=50, blank=True)

    # What was changed, or whose words were read.
    subject_type = models.CharField(_("type"), max_length=100, blank=True)  # a model's label
    subject_id = models.CharField(_("its id"), max_length=64, blank=True)
    subject = models.CharField(_("subject"), max_length=255, blank=True)
    # The other person whom it concerns: the author of what was read, the holder of a token, or the account changed.
    affected_user = models.CharField(_("concerns"), max_length=150, blank=True)
    changes = models.JSONField(_("changes"), null=True)  # by field: {"from": …, "to": …}
    details = models.JSONField(_("details"), null=True)

    agent = models.CharField(_("agent"), max_length=100, blank=True)
    agent_version = models.CharField(_("version"), max_length=20, blank=True)
    service = models.CharField(_("service"), max_length=100, blank=True)
    tool = models.CharField(_("tool"), max_length=255, blank=True)
    arguments = models.JSONField(_("arguments"), null=True)
    requested_at = models.DateTimeField(_("requested"), null=True)
    decided_by = models.CharField(_("decided by"), max_length=500, blank=True)  # usernames
    decided_as = models.CharField(_("decided as"), max_length=20, choices=Decider, blank=True)
    decided_at = models.DateTimeField(_("decided"), null=True)
    outcome = models.CharField(_("outcome"), max_length=20, choices=Outcome, blank=True)

    session_id = models.PositiveBigIntegerField(_("session"), null=True)
    turn_id = models.PositiveBigIntegerField(_("turn"), null=True)
    call_id = models.CharField(_("call"), max_length=20, null=True)  # noqa: DJ001 - nulls never collide

    class Meta:
        verbose_name = _("audit record")
        verbose_name_plural = _("audit records")
        default_permissions = ("view",)
        ordering = ["-at", "-pk"]
        indexes = [
            models.Index(fields=["at"], name="audit_by_time"),
            *(
                models.Index(fields=[name, "at"], name=f"audit_by_{name}")
                for name in ("kind", "user", "affected_user", "decided_as", "agent", "service", "tool", "outcome")
            ),
            models.Index(fields=["session_id", "at"], name="audit_by_session"),
        ]
        constraints = [models.UniqueConstraint(fields=["turn_id", "call_id"], name="one_audit_record_per_call")]

    def __str__(self) -> str:
        return gettext("Audit record %(id)s") % {"id": self.pk}

    @property
    def what(self) -> str:
        """Its subject in words, such as "group “Sales”"."""
        kind = _type_names().get(self.subject_type, self.subject_type)
        return f"{kind} “{self.subject}”" if self.subject else str(kind)
