import hashlib
from collections.abc import Collection
from functools import partial
from pathlib import PureWindowsPath

from django.conf import settings
from django.core.files.base import ContentFile
from django.db import models
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.functional import cached_property
from django.utils.translation import gettext_lazy as _

from agents.files.names import safe_name
from agents.models.behaviour import digest
from chatproject.accounts.models import User
from chatproject.core.refusals import Conflict, NotFound
from chatproject.core.yaml_files.reading import Document
from conversations.evals.scripts.format import Script
from conversations.evals.scripts.loader import checked_script
from conversations.evals.scripts.needs import Needs, ReadFile, needs_of
from conversations.evals.scripts.results import Attempt
from conversations.models import READ_CONVERSATIONS
from conversations.models.turn import HEARTBEAT_TIMEOUT

MAX_FILES = 40  # of one script; they are kept in the database


class ScriptQuerySet(models.QuerySet["StoredScript"]):
    def open_to(self, user: User) -> "ScriptQuerySet":
        """To read, change or run. A run would show its messages."""
        return self if user.has_perm(READ_CONVERSATIONS) else self.filter(is_private=False)


class StoredScript(models.Model):
    """A script that is kept with its agent. While an agent has any, its changes wait as a draft."""

    agent = models.ForeignKey("agents.Agent", models.CASCADE, related_name="scripts", verbose_name=_("agent"))
    name = models.CharField(_("name"), max_length=100)
    text = models.TextField(_("script"))
    is_private = models.BooleanField(
        _("private"),
        default=False,
        help_text=_("Only staff who may read other people's conversations can open or run it. All staff see its name."),
    )
    # Whose words it holds, if it was made from a chat. A private script is deleted with that person.
    quoted_user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, editable=False, related_name="+"
    )
    quoted_session = models.ForeignKey(
        "conversations.Session", models.SET_NULL, null=True, editable=False, related_name="scripts"
    )
    updated_at = models.DateTimeField(_("last changed"), auto_now=True)

    objects = ScriptQuerySet.as_manager()

    class Meta:
        verbose_name = _("script")
        verbose_name_plural = _("scripts")
        ordering = ["name", "pk"]
        default_permissions = ()  # scripts are a part of their agent

    def __str__(self) -> str:
        return self.name

    @cached_property
    def _document(self) -> Document:
        return Document(self.text, self.name)

    @cached_property
    def script(self) -> Script:
        """Raises DocumentError."""
        return checked_script(self._document, Script)

    def needs(self) -> Needs:
        """Raises DocumentError."""
        return needs_of(self._document, self.script, StoredFiles(self.pk, self.file_names()).find)

    def file_names(self) -> set[str]:
        return set(self.attachments.values_list("name", flat=True)) if self.pk else set()

    def add_file(self, name: str, data: bytes) -> None:
        self.attachments.create(name=name, data=data, digest=hashlib.sha256(data).hexdigest())

    @property
    def text_digest(self) -> str:
        return digest(self.text)


class ScriptAttachment(models.Model):
    """A file that a stored script can attach. It can attach no other."""

    script = models.ForeignKey(StoredScript, models.CASCADE, related_name="attachments")
    name = models.CharField(_("name"), max_length=255)
    data = models.BinaryField()
    digest = models.CharField(max_length=64)

    class Meta:
        verbose_name = _("file of a script")
        verbose_name_plural = _("files of scripts")
        ordering = ["name"]
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["script", "name"], name="one_script_file_per_name")]

    def __str__(self) -> str:
        return f"#{self.pk}"  # a private script's file names are private too


def attached_name(name: str) -> str:
    """Without its folders, so that a script that ran from a file can be pasted as it is."""
    return safe_name(PureWindowsPath(name).name)


class StoredFiles:
    """Finds what one stored script attaches. It never looks at the disk."""

    def __init__(self, script_id: int, names: Collection[str]) -> None:
        self._script_id, self._names = script_id, names
        self._written_as: dict[str, str] = {}

    def find(self, written: str) -> ReadFile:
        name = attached_name(written)
        if name not in self._names:
            raise NotFound(_("This script has no file “%s”. Add it on the script's page.") % name)
        if self._written_as.setdefault(name, written) != written:
            raise Conflict(_("Two files are named “%s”, and a stored script has no folders. Rename one.") % name)
        return partial(self._read, name)

    def _read(self, name: str) -> ContentFile:
        if not (file := ScriptAttachment.objects.filter(script=self._script_id, name=name).first()):
            raise NotFound(_("There is no such file."))
        return ContentFile(bytes(file.data), name)


class ScriptChange(models.Model):
    """For the agent's history, since changing or deleting a script can let a draft through. It holds no text."""

    class Kind(models.TextChoices):
        ADDED = "added"
        CHANGED = "changed"
        DELETED = "deleted"

    agent = models.ForeignKey("agents.Agent", models.CASCADE, related_name="script_changes")
    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=10, choices=Kind)
    author = models.CharField(max_length=150)  # a name, so that it outlives the account
    objection = models.TextField(blank=True)  # what the script had against the open draft
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name


class RunQuerySet(models.QuerySet["Run"]):
    def alive(self) -> "RunQuerySet":
        """A run whose process has died drops out of these by itself."""
        return self.filter(has_ended=False, heartbeat_at__gte=Now() - HEARTBEAT_TIMEOUT)


class Run(models.Model):
    """One press of the button, or one command: some of an agent's scripts, on one or two of its versions."""

    agent = models.ForeignKey("agents.Agent", models.CASCADE, related_name="script_runs")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    repeat = models.PositiveIntegerField(default=1)
    has_ended = models.BooleanField(default=False)
    heartbeat_at = models.DateTimeField(db_default=Now())
    started_at = models.DateTimeField(default=timezone.now)

    objects = RunQuerySet.as_manager()

    class Meta:
        verbose_name = _("script run")
        verbose_name_plural = _("script runs")
        default_permissions = ()

    def __str__(self) -> str:
        return f"#{self.pk}"


class Outcome(models.Model):
    """How one script did on one version. It counts only while both, and the settings, are exactly what was run."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="outcomes")
    script = models.ForeignKey(StoredScript, models.CASCADE, related_name="outcomes")
    script_digest = models.CharField(max_length=64)
    behaviour_digest = models.CharField(max_length=64)
    other_llm = models.ForeignKey("agents.LLMConfig", models.CASCADE, null=True, related_name="+")  # for comparison
    settings = models.JSONField(default=dict)  # hashes, from validity.py
    attempt_count = models.PositiveIntegerField(default=0)
    pass_count = models.PositiveIntegerField(default=0)
    stored_attempts = models.JSONField(default=list)
    # As private as a chat: the script was, or real tools answered, perhaps from the runner's own accounts.
    is_private = models.BooleanField(default=False)

    class Meta:
        verbose_name = _("script result")
        verbose_name_plural = _("script results")
        default_permissions = ()

    def __str__(self) -> str:
        return f"#{self.pk}"

    @property
    def is_complete(self) -> bool:
        return self.attempt_count == self.run.repeat

    @property
    def has_failed(self) -> bool:
        return self.pass_count < self.attempt_count

    @cached_property
    def attempts(self) -> list[Attempt]:
        return [Attempt.model_validate(each) for each in self.stored_attempts]
