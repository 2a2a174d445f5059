from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from chatproject.accounts.models import User
from conversations.models.audit import AuditRecord


class SessionManager(models.Manager["Session"]):
    def get_queryset(self) -> models.QuerySet["Session"]:
        return super().get_queryset().filter(is_deleted=False)

    def listed_for(self, user: User) -> models.QuerySet["Session"]:
        return self.filter(user=user, is_listed=True).order_by("-updated_at", "-pk")


class Session(models.Model):
    """One user's conversation with one agent."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="chats", verbose_name=_("user"))
    agent = models.ForeignKey("agents.Agent", models.PROTECT, related_name="sessions", verbose_name=_("agent"))
    title = models.CharField(_("title"), max_length=200, blank=True)  # blank until named, or until the first message
    is_pinned = models.BooleanField(_("pinned"), default=False)
    is_listed = models.BooleanField(default=True, editable=False)  # scripted chats and unfinished copies are not
    is_unread = models.BooleanField(default=False, db_default=False, editable=False)  # a trigger's run has news
    uses_draft = models.BooleanField(default=False, editable=False)  # whenever the agent has one
    # Out of sight, while its rows go in batches.
    is_deleted = models.BooleanField(default=False, db_default=False, editable=False)
    created_at = models.DateTimeField(_("created"), default=timezone.now, editable=False)
    updated_at = models.DateTimeField(_("last used"), default=timezone.now, editable=False)

    has_files: bool  # `own_chat` tells, so that a turn without any makes no query for them
    has_budget: bool  # likewise for a page, if it asks

    objects = SessionManager()

    class Meta:
        verbose_name = _("session")
        verbose_name_plural = _("sessions")
        indexes = [
            models.Index(fields=["user", "-updated_at", "-id"], name="sessions_by_last_use"),
            models.Index(
                fields=["user", "-updated_at", "-id"], condition=models.Q(is_pinned=True), name="pinned_sessions"
            ),
            models.Index(fields=["id"], condition=models.Q(is_deleted=True), name="deleted_sessions"),
        ]
        default_permissions = ("view", "delete")
        permissions = [("read_conversations", _("Can read other people's conversations"))]

    def __str__(self) -> str:
        # Not the title: the admin shows this to staff who may not read conversations.
        return gettext("Session %(id)s") % {"id": self.pk}

    @property
    def has_audited_calls(self) -> bool:
        # Not by their kind, whose index SQLite might choose.
        return AuditRecord.objects.filter(session_id=self.pk).exclude(outcome="").exists()

    @property
    def display_title(self) -> str:
        return self.title or gettext("New chat")
