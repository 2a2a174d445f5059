from typing import Any

from django.db import models
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.models import MCPService, Tool
from agents.runtime.tools import tool_identity


class Allowance(models.Model):
    """A user's "Allow for this chat": that tool, as it was then, runs in that chat without asking them."""

    session = models.ForeignKey("Session", models.CASCADE, related_name="allowances")
    tool = models.ForeignKey(Tool, models.CASCADE, related_name="allowances")
    tool_identity = models.CharField(max_length=64)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        verbose_name = _("tool allowed for a chat")
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["session", "tool"], name="one_allowance_per_tool")]

    def __str__(self) -> str:
        return str(self.tool)

    @property
    def holds(self) -> bool:
        """Whether staff permit it, and the tool is still the one that was allowed."""
        tool, service = self.tool, self.tool.service
        has_changed = tool.pending_digest and not service.is_personal
        identities = {tool_identity(digest, service.connection) for digest in tool.accepted_digests}
        return self.tool_identity in identities and not has_changed and not tool.ask_each_time


@receiver(post_save, sender=Tool)
@receiver(post_save, sender=MCPService)
def _end_outdated(instance: Tool | MCPService, created: bool, **kwargs: Any) -> None:
    """For good, so that one which its user has seen end does not come back when the change is undone."""
    if created:
        return
    touched = models.Q(tool=instance) if isinstance(instance, Tool) else models.Q(tool__service=instance)
    for allowance in Allowance.objects.filter(touched).prefetch_related("tool__service"):
        if not allowance.holds:
            allowance.delete()
