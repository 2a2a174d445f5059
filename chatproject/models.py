from django.db import models


class FirstRun(models.Model):
    """One row once `start` has set this database up, so that what staff delete or rename stays that way."""

    finished_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return "first run"
