import uuid
from typing import Any

from django.conf import settings
from django.db import models, transaction
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.utils import timezone


def _path(attachment: "Attachment", _name: str) -> str:
    # The name that came with the file never reaches the file system.
    return f"{attachment.pk.hex[:2]}/{attachment.pk.hex}"


class Attachment(models.Model):
    """A file that a user uploaded or a tool returned. Only its owner can fetch it."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="attachments")
    session = models.ForeignKey("Session", models.CASCADE, null=True, related_name="attachments")  # null until sent
    messages = models.ManyToManyField("Message", related_name="attachments")  # an edited message keeps its files
    name = models.CharField(max_length=255)
    media_type = models.CharField(max_length=100)
    file = models.FileField(upload_to=_path)
    text = models.TextField(blank=True)  # what the model reads, for a document
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()
        ordering = ["created_at"]

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def is_image(self) -> bool:
        return self.media_type in {"image/png", "image/jpeg", "image/gif", "image/webp"}


@receiver(post_delete, sender=Attachment)
def _delete_file(instance: Attachment, **_: Any) -> None:
    transaction.on_commit(lambda: instance.file.delete(save=False))
