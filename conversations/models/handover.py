from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatproject.core.encryption import EncryptedField


class Handover(models.Model):
    """What an agent did in one request to /v1, for a turn that its caller's tools spread over several."""

    key = models.CharField(max_length=20, primary_key=True)
    turn_key = models.CharField(max_length=20, db_index=True)  # part of the id of each call that was handed back
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    agent = models.ForeignKey("agents.Agent", models.CASCADE, related_name="+")
    fingerprint = models.CharField(max_length=64, db_index=True)  # of the first such call, until it comes back
    state = EncryptedField()
    chars = models.PositiveIntegerField()  # of the state, as JSON
    created_at = models.DateTimeField(default=timezone.now)
    used_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        verbose_name = _("open turn of a program")
        verbose_name_plural = _("open turns of programs")
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.created_at)
