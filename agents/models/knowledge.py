"""Knowledge bases, and the documents that agents search."""

import uuid
from pathlib import PurePosixPath
from typing import Any

from django.db import models
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.files import omissions
from agents.files.results import Omission
from chatproject.core.storage import discard

MAX_TITLE_CHARS = 500
MANUAL = "agentchat:docs"  # in place of a folder: our own manual, wherever it is installed
MANUAL_BASE = "agent-chat-manual"  # the name of the base that holds it


class KnowledgeBase(models.Model):
    """A set of files that the agents which have it can search."""

    name = models.SlugField(
        _("name"), max_length=60, unique=True, help_text=_("Its name in the API, in commands and in config files.")
    )
    description = models.CharField(
        _("description"),
        max_length=300,
        blank=True,
        help_text=_("What it holds, such as “HR and IT policies”. The model reads this to decide when to search."),
    )
    embedder = models.ForeignKey(
        "agents.Embedder",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="bases",
        verbose_name=_("embedder"),
        help_text=_("Adds search by meaning to search by keywords. It is sent every passage, and every query."),
    )
    folder = models.TextField(blank=True, editable=False)  # the one that it was last made to match

    class Meta:
        verbose_name = _("knowledge base")
        verbose_name_plural = _("knowledge bases")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def is_manual(self) -> bool:
        return self.folder == MANUAL


def _path(_document: "Document", _name: str) -> str:
    # The name that came with the file never reaches the file system.
    key = uuid.uuid4().hex
    return f"knowledge/{key[:2]}/{key}"


class DocumentQuerySet(models.QuerySet["Document"]):
    def ready(self) -> "DocumentQuerySet":
        """Those that a search may find and a source may open."""
        return self.filter(status=Document.Status.READY)

    def pending(self) -> "DocumentQuerySet":
        """The files of knowledge bases that are yet to be read."""
        return self.filter(status__in=[Document.Status.WAITING, Document.Status.READING], base__isnull=False)

    def claimable(self) -> "DocumentQuerySet":
        now = timezone.now()
        return self.pending().filter(models.Q(status=Document.Status.WAITING) | models.Q(leased_until__lt=now))

    def removed(self) -> "DocumentQuerySet":
        return self.filter(status=Document.Status.REMOVED, base__isnull=False)

    def present(self) -> "DocumentQuerySet":
        """What staff see, without the columns that can be large."""
        return self.exclude(status=Document.Status.REMOVED).defer("text", "pages")


class Document(models.Model):
    """A file of a knowledge base, or a long attachment, which has no base.

    The text of a ready document never changes. A file that is replaced or read again gets a new row, so a position
    in a text stays true for as long as its row is ready. So a title can have two rows: the ready one, and a newer one.
    """

    class Status(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        READING = "reading", _("Being read")
        READY = "ready", _("Ready")
        FAILED = "failed", _("Failed")
        REMOVED = "removed", _("Removed")  # out of use, until its rows and its file have been deleted

    # Given an index of its own, SQLite would use that one to look for a title.
    base = models.ForeignKey(KnowledgeBase, models.CASCADE, null=True, related_name="documents", db_index=False)
    title = models.CharField(_("file"), max_length=MAX_TITLE_CHARS)  # its path in the base, such as "hr/leave.docx"
    status = models.CharField(_("status"), max_length=10, choices=Status, default=Status.WAITING)
    file = models.FileField(upload_to=_path, blank=True)  # the original. An attachment keeps its own
    size_bytes = models.PositiveBigIntegerField(default=0)
    digest = models.CharField(max_length=64, blank=True)  # of the file's bytes
    language = models.CharField(max_length=35, blank=True)  # of whoever added it: it tells which encoding to expect
    chosen_encoding = models.CharField(max_length=30, blank=True)
    created_at = models.DateTimeField(_("added"), default=timezone.now)

    # While it is being read. Once the lease has run out, any process may take it over.
    owner = models.UUIDField(null=True)
    leased_until = models.DateTimeField(null=True)
    attempts = models.PositiveSmallIntegerField(default=0)

    # What came of reading it.
    cause = models.CharField(max_length=30, blank=True)  # of its failure, which is worded in each viewer's language
    limit = models.CharField(max_length=100, blank=True)  # that it is past
    media_type = models.CharField(max_length=100, blank=True)
    encoding = models.CharField(max_length=30, blank=True)  # an older one, and empty for Unicode
    omissions = models.JSONField(default=list)
    char_count = models.PositiveIntegerField(default=0)
    # These two are the table's last columns, since SQLite reads through a long value to reach those after it.
    pages = models.JSONField(default=list)  # where each page, slide or sheet starts in the text
    text = models.TextField(blank=True)

    objects = DocumentQuerySet.as_manager()

    class Meta:
        verbose_name = _("document")
        verbose_name_plural = _("documents")
        default_permissions = ()
        indexes = [
            models.Index(fields=["status", "size_bytes"], name="documents_to_read"),
            models.Index(fields=["base", "title", "status"], name="documents_by_title"),
        ]

    def __str__(self) -> str:
        return self.title

    @property
    def unread(self) -> str:
        """What its text does not stand for, in the user's language."""
        return omissions.for_user(Omission(**each) for each in self.omissions)

    @property
    def file_name(self) -> str:
        return PurePosixPath(self.title).name


@receiver(post_delete, sender=Document)
def _delete_file(instance: Document, **_signal: Any) -> None:
    discard(instance.file.name)
