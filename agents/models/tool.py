from django.db import models
from django.utils.translation import gettext_lazy as _


class Tool(models.Model):
    """A tool of a service, as staff accepted it. Rows stay when a server drops a tool, so its policy does too."""

    class Policy(models.TextChoices):
        ASK = "ask", _("Ask")
        ALLOW = "allow", _("Allow")
        OFF = "off", _("Off")

    service = models.ForeignKey("MCPService", models.CASCADE, related_name="tools", verbose_name=_("MCP service"))
    name = models.CharField(_("name"), max_length=255)
    # Both are {description, input_schema, read_only}. A tool with a pending definition is withheld.
    definition = models.JSONField(_("accepted definition"), null=True, editable=False)
    pending_definition = models.JSONField(_("changed definition"), null=True, editable=False)
    policy = models.CharField(_("policy"), max_length=10, choices=Policy, blank=True)
    is_listed = models.BooleanField(_("listed by the server"), default=True, editable=False)

    class Meta:
        verbose_name = _("tool")
        verbose_name_plural = _("tools")
        ordering = ["service", "name"]
        constraints = [models.UniqueConstraint(fields=["service", "name"], name="one_tool_per_name")]

    def __str__(self) -> str:
        return f"{self.service}: {self.name}"
