import secrets
from typing import Any

from django.conf import settings
from django.db import models
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _


def new_key() -> str:
    return secrets.token_urlsafe(24)


class ShareQuerySet(models.QuerySet["Share"]):
    def standing(self) -> "ShareQuerySet":
        """A chat or a user is put out of use well before its rows go, and its shares end then."""
        return self.filter(session__is_deleted=False, session__user__is_active=True)


class Share(models.Model):
    """A snapshot of a chat's branch, which anybody who is logged in and has its key may read."""

    session = models.ForeignKey("Session", models.CASCADE, related_name="shares", verbose_name=_("session"))
    key = models.CharField(max_length=32, unique=True, default=new_key, editable=False)
    title = models.CharField(_("title"), max_length=200)
    agent_name = models.CharField(_("agent"), max_length=100)
    with_tools = models.BooleanField(_("with tools' arguments and results"))
    with_files = models.BooleanField(_("with files"))
    # The chat's own attachments, whose bytes never change and which go only with the chat.
    file_ids = models.JSONField(default=list, editable=False)
    digest = models.CharField(max_length=64, editable=False)  # of all that it shows
    created_at = models.DateTimeField(_("created"), default=timezone.now, editable=False)

    objects = ShareQuerySet.as_manager()

    class Meta:
        verbose_name = _("share")
        verbose_name_plural = _("shares")
        default_permissions = ()
        ordering = ["-pk"]

    def __str__(self) -> str:
        return gettext("Share of session %(id)s") % {"id": self.session_id}

    @property
    def path(self) -> str:
        return reverse("shared", args=[self.key])


class SharedExchange(models.Model):
    """A message and its reply. What the share leaves out is not stored here, so no page or copy can show it."""

    share = models.ForeignKey(Share, models.CASCADE, related_name="exchanges")
    question = models.TextField()
    files = models.JSONField()  # the question's, each a FileRef
    parts = models.JSONField()
    llm = models.CharField(max_length=100)  # so that feedback in a copy counts for the model that wrote the reply

    class Meta:
        verbose_name = _("shared exchange")
        verbose_name_plural = _("shared exchanges")
        default_permissions = ()
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"#{self.pk}"


@receiver(post_save, sender=settings.AUTH_USER_MODEL)
def _end_with_user(instance: Any, created: bool, **kwargs: Any) -> None:
    """As with tokens, reactivating an account revives none."""
    if not instance.is_active and not created:
        Share.objects.filter(session__user=instance).delete()
