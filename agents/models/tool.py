from django.db import models, transaction
from django.utils.translation import gettext_lazy as _

# The rows for a server's instructions and for its prompts, which staff accept and switch off as they do a tool.
INSTRUCTIONS, PROMPTS = "(instructions)", "(prompts)"
NOT_CALLABLE = frozenset({INSTRUCTIONS, PROMPTS})
# Our tools for its resources, named like the protocol's methods. Servers have tools of their own called list_resources.
LIST_RESOURCES, READ_RESOURCE = "resources/list", "resources/read"
FEATURES = NOT_CALLABLE | {LIST_RESOURCES, READ_RESOURCE}  # the rows that are not a server's own tools


class ToolQuerySet(models.QuerySet["Tool"]):
    def withheld(self) -> "ToolQuerySet":
        """Tools that their server offers in a form that staff have yet to accept."""
        return self.filter(pending_definition__isnull=False, is_listed=True)


class Tool(models.Model):
    """A tool of a service, as staff accepted it. Rows stay when a server drops a tool, so its policy does too."""

    class Policy(models.TextChoices):
        ASK = "ask", _("Ask")
        ALLOW = "allow", _("Allow")
        OFF = "off", _("Off")

    class Obstacle(models.TextChoices):
        NO_TASKS = "no_tasks", _("it requires a task, but its server does not declare that it runs tasks")

    service = models.ForeignKey("MCPService", models.CASCADE, related_name="tools", verbose_name=_("MCP service"))
    name = models.CharField(_("name"), max_length=255)
    # Both are {description, input_schema, read_only, closed_world}. A tool with a pending definition is withheld.
    definition = models.JSONField(_("accepted definition"), null=True, editable=False)
    pending_definition = models.JSONField(_("changed definition"), null=True, editable=False)
    # Digests do the comparing, because PostgreSQL rewrites the numbers in JSON.
    accepted_digests = models.JSONField(default=list, editable=False)
    pending_digest = models.CharField(max_length=64, blank=True, editable=False)
    policy = models.CharField(_("policy"), max_length=10, choices=Policy, blank=True)
    in_view = models.BooleanField(_("always in view"), default=False, db_default=False)  # where others are hidden
    # Nobody can allow it for a whole chat. It changes nothing for a tool that does not ask.
    ask_each_time = models.BooleanField(_("ask each time"), default=False, db_default=False)
    is_listed = models.BooleanField(_("listed by the server"), default=True, editable=False)
    # Why it cannot be called in the form that the server lists. Such a tool does not count as listed.
    obstacle = models.CharField(max_length=20, choices=Obstacle, blank=True, db_default="", default="", editable=False)

    objects = ToolQuerySet.as_manager()

    class Meta:
        verbose_name = _("tool")
        verbose_name_plural = _("tools")
        ordering = ["service", "name"]
        constraints = [models.UniqueConstraint(fields=["service", "name"], name="one_tool_per_name")]

    def __str__(self) -> str:
        return f"{self.service}: {self.name}"

    @property
    def is_withheld(self) -> bool:
        return self.pending_definition is not None

    @property
    def effective_policy(self) -> "Tool.Policy":
        return self.policy_under(self.service.approval, read_only=(self.definition or {}).get("read_only", False))

    def policy_under(self, approval: str, *, read_only: bool) -> "Tool.Policy":
        """The tool's own policy, or else what its service's `approval` means for it."""
        if self.policy:
            return self.Policy(self.policy)
        if approval == "off" and self.name != INSTRUCTIONS:  # which go with any tool that has a policy of its own
            return self.Policy.OFF
        if self.name in NOT_CALLABLE:
            return self.Policy.ALLOW
        return self.Policy.ALLOW if approval == "never" or (approval == "writes" and read_only) else self.Policy.ASK

    def accept(self, seen_digest: str | None = None) -> bool:
        """Accept the pending definition. False if there is none, or the server has changed it again.

        A page passes the `pending_digest` that it showed, so that nobody accepts what they have not seen.
        """
        seen = self.pending_digest if seen_digest is None else seen_digest
        with transaction.atomic():
            self.refresh_from_db(from_queryset=Tool.objects.select_for_update().order_by())
            if not self.is_withheld or self.pending_digest != seen:
                return False
            # With OAuth, a server may describe one tool differently to each user.
            self.accepted_digests = [*(self.accepted_digests if self.service.is_personal else []), seen]
            self.definition, self.pending_definition, self.pending_digest = self.pending_definition, None, ""
            self.save()
        return True
