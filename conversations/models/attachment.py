import uuid
from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.core.files.base import ContentFile, File
from django.db import models, transaction
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents.files.encodings import label
from agents.files.omissions import for_user
from agents.files.results import Content, Omission
from agents.models import Document
from chatproject.accounts.models import User
from chatproject.core.refusals import NotFound
from chatproject.core.storage import discard


def _path(attachment: "Attachment", _name: str) -> str:
    # The name that came with the file never reaches the file system.
    return f"{attachment.pk.hex[:2]}/{attachment.pk.hex}"


class AttachmentQuerySet(models.QuerySet["Attachment"]):
    def get_owned(self, user: User, attachment_id: uuid.UUID) -> "Attachment":
        try:
            return self.get(user=user, pk=attachment_id)
        except Attachment.DoesNotExist:
            raise NotFound(_("There is no such file.")) from None

    def create_with_file(self, data: bytes | File, **fields: Any) -> "Attachment":
        """The file is written once its row is committed, so that no failure leaves a file that nothing names.

        So this waits for the storage: never call it through `transact`.
        """
        attachment = Attachment(**fields)
        attachment.file = path = _path(attachment, "")
        attachment.save(force_insert=True)

        def write() -> None:
            try:
                with (ContentFile(data) if isinstance(data, bytes) else data).open() as content:
                    attachment.file.storage.save(path, content)
            except OSError:
                attachment.delete()
                raise
            if not Attachment.objects.filter(pk=attachment.pk).exists():  # its chat was deleted meanwhile
                discard(path)

        transaction.on_commit(write)
        return attachment


class Attachment(models.Model):
    """A file that a user uploaded or a tool returned. Only its owner can fetch it."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="attachments")
    session = models.ForeignKey("Session", models.CASCADE, null=True, related_name="attachments")  # null until sent
    # In place of a session, for a file that came with a request to /v1. It goes when that turn ends.
    turn = models.ForeignKey("Turn", models.CASCADE, null=True, related_name="+")
    messages = models.ManyToManyField("Message", related_name="attachments")  # an edited message keeps its files
    position = models.PositiveSmallIntegerField(default=0, db_default=0)  # among its message's files
    name = models.CharField(max_length=255)
    media_type = models.CharField(max_length=100)
    file = models.FileField(upload_to=_path)
    text = models.TextField(blank=True)  # what the model reads, for a document
    unread_pages = models.TextField(blank=True)  # what 0.1.0 stored in place of omissions, such as "2, 5-7"
    omissions = models.JSONField(default=list, db_default=[])
    encoding = models.CharField(max_length=30, blank=True, db_default="")  # an older one, or the user's choice
    first_line = models.TextField(blank=True, db_default="")  # as it reads in that encoding
    pages = models.JSONField(default=list, db_default=[])  # where each page, slide or sheet starts in the text
    # These stand for the text, so that no turn reads a long one. The first turn that meets the file fills them in.
    tokens = models.PositiveIntegerField(null=True)
    chars = models.PositiveIntegerField(default=0, db_default=0)
    outline = models.TextField(blank=True, db_default="")
    document = models.OneToOneField(Document, models.SET_NULL, null=True)  # what is searched, for a long one
    # What the model is told of its tables, which a turn writes. Null if 0.1.0 stored it and none has looked yet.
    tables_text = models.TextField(blank=True, null=True)  # noqa: DJ001
    created_at = models.DateTimeField(default=timezone.now)

    objects = AttachmentQuerySet.as_manager()

    class Meta:
        verbose_name = gettext_lazy("file")
        verbose_name_plural = gettext_lazy("files")
        default_permissions = ()
        ordering = ["position", "created_at"]

    def __str__(self) -> str:
        return str(self.pk)

    def text_changed(self) -> None:
        """Drop what was made from the earlier text. Call it in the transaction that saves the new one."""
        Document.objects.filter(attachment=self).only("file").delete()
        Attachment.objects.filter(pk=self.pk).update(tokens=None)
        self.tokens = self.document = None

    def keep_tables(self, content: Content) -> None:
        """In place of any that it had. Call it in a transaction."""
        self.tables.all().delete()
        for table, parquet in zip(content.tables, content.parquets, strict=True):
            self.tables.create(description=asdict(table), parquet=parquet)

    @property
    def is_image(self) -> bool:
        return self.media_type in {"image/png", "image/jpeg", "image/gif", "image/webp"}

    @property
    def url(self) -> str:
        return reverse("attachment", args=[self.pk])

    @property
    def not_read(self) -> list[Omission]:
        if self.unread_pages:
            return [Omission("scanned_pages", self.unread_pages)]
        return [Omission(**each) for each in self.omissions]

    @property
    def warning(self) -> str:
        return for_user(self.not_read)

    @property
    def encoding_note(self) -> str:
        return _("Read as %(encoding)s:") % {"encoding": label(self.encoding)} if self.encoding else ""

    @property
    def encoding_url(self) -> str:
        return reverse("attachment_encoding", args=[self.pk])


class AttachedTable(models.Model):
    """A table of a CSV or a workbook, ready for SQL."""

    attachment = models.ForeignKey(Attachment, models.CASCADE, related_name="tables")
    description = models.JSONField()  # a `Table` of agents/files/tables/description.py
    parquet = models.BinaryField()

    class Meta:
        verbose_name = gettext_lazy("table")
        verbose_name_plural = gettext_lazy("tables")
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.pk)


@receiver(post_delete, sender=Attachment)
def _delete_file(instance: Attachment, **_signal: Any) -> None:
    discard(instance.file.name)


@receiver(post_delete, sender=Attachment)
def _delete_document(instance: Attachment, **_signal: Any) -> None:
    if instance.document_id:
        Document.objects.filter(pk=instance.document_id).only("file").delete()
