from django.db import models
from django.utils import timezone
from django.utils.functional import cached_property
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from pydantic import TypeAdapter

from agents.models.behaviour import Access, Behaviour

_behaviour, _access = TypeAdapter(Behaviour), TypeAdapter(Access)


class AgentVersion(models.Model):
    """An agent as it once was published, or a draft of it. The content of a row never changes."""

    class Origin(models.TextChoices):
        ADMIN = "admin", _("the admin")
        CONFIG = "config", _("a config file")
        FIRST_RUN = "first_run", _("the first run")
        ROLLBACK = "rollback", _("a rollback")
        ELSEWHERE = "elsewhere", _("a change made elsewhere")  # as in a shell

    class Closure(models.TextChoices):
        DISCARDED = "discarded"
        REPLACED = "replaced"
        PUBLISHED = "published"

    agent = models.ForeignKey("Agent", models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField(null=True)  # null for a draft
    is_open_draft = models.BooleanField(default=False)
    stored_behaviour = models.JSONField()
    stored_access = models.JSONField()
    # The version that a draft began from, the draft that was published, or the version that was rolled back to.
    source = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    origin = models.CharField(max_length=10, choices=Origin)
    author = models.CharField(max_length=150, blank=True)  # a name, so that it outlives the account
    overridden = models.JSONField(default=list)  # what stood in the way of publishing
    override_reason = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    # Of a draft that is no longer open. Only a config file closes one without a name.
    closure = models.CharField(max_length=10, choices=Closure, blank=True)
    closed_by = models.CharField(max_length=150, blank=True)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name = _("version")
        verbose_name_plural = _("versions")
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["agent", "number"], name="one_version_per_number"),
            models.UniqueConstraint(fields=["agent"], condition=models.Q(is_open_draft=True), name="one_open_draft"),
        ]

    def __str__(self) -> str:
        return gettext("Draft") if self.is_draft else gettext("Version %(number)s") % {"number": self.number}

    @property
    def is_draft(self) -> bool:
        return self.number is None

    @property
    def who(self) -> str:
        return self.author or str(self.get_origin_display())

    @property
    def who_closed(self) -> str:
        return self.closed_by or str(self.Origin.CONFIG.label)

    @cached_property
    def behaviour(self) -> Behaviour:
        return _behaviour.validate_python(self.stored_behaviour)

    @cached_property
    def access(self) -> Access:
        return _access.validate_python(self.stored_access)

    def hold(self, behaviour: Behaviour, access: Access) -> None:
        self.stored_behaviour = _behaviour.dump_python(behaviour, mode="json", exclude_defaults=True)
        self.stored_access = _access.dump_python(access, mode="json")
