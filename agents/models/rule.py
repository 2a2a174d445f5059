from typing import Any

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agents.models.api_hosts import APIHosts
from agents.models.service import MCPService, host_of
from agents.models.tool import NOT_CALLABLE

MAX_CONDITION_CHARS = 1000
DEFAULT_EXPIRY_DAYS = 7


class Rule(models.Model):
    """Calls of a tool that meet a condition need the approval of someone in a group.

    A rule outlives its service and its group, and remembers both, so that deleting either opens nothing.
    """

    service = models.ForeignKey(
        MCPService, models.SET_NULL, null=True, related_name="rules", verbose_name=_("MCP service")
    )
    tool = models.CharField(_("tool"), max_length=255)
    when = models.CharField(
        _("condition"),
        max_length=MAX_CONDITION_CHARS,
        blank=True,
        help_text=_("On the call's arguments, such as amount > 500. Leave it empty for every call."),
    )
    approvers = models.ForeignKey(
        Group,
        models.SET_NULL,
        null=True,
        related_name="rules",
        verbose_name=_("approvers"),
        help_text=_("One member of this group must approve, and never the person who asked."),
    )
    expiry_days = models.FloatField(
        _("days to decide"),
        default=DEFAULT_EXPIRY_DAYS,
        validators=[MinValueValidator(0.001), MaxValueValidator(365)],
        help_text=_("After this long, a request that nobody has decided is denied."),
    )

    service_name = models.CharField(max_length=100, editable=False)
    approvers_name = models.CharField(max_length=150, editable=False)
    connections = models.JSONField(default=list, editable=False)  # each place that its service has led to
    servers = models.JSONField(default=list, editable=False)  # and the servers of those places

    class Meta:
        verbose_name = _("approval rule")
        verbose_name_plural = _("approval rules")
        ordering = ["service_name", "tool", "pk"]

    def __str__(self) -> str:
        return gettext("Rule for %(tool)s of %(service)s") % {"tool": self.tool, "service": self.service_name}

    def save(self, *args: Any, **kwargs: Any) -> None:
        if self.service:
            self._remember(self.service)
        if self.approvers:
            self.approvers_name = self.approvers.name
        super().save(*args, **kwargs)

    def clean(self) -> None:
        if self.tool in NOT_CALLABLE:
            raise ValidationError({"tool": _("“%s” is never called, so nobody can approve it.") % self.tool})

    def follow(self, service: MCPService) -> None:
        """Stay with a service that was edited, or go to one that takes the place of its own."""
        self._remember(service)
        super().save(update_fields=["service", "service_name", "connections", "servers"])

    def _remember(self, service: MCPService) -> None:
        self.service, self.service_name = service, service.name
        self.connections = sorted({*self.connections, service.connection})
        self.servers = sorted({*self.servers, service.server, *api_hosts_of(service.pk)})


def api_hosts_of(service_id: int) -> set[str]:
    """An OpenAPI document can send calls to other hosts than its own."""
    origins = APIHosts.objects.filter(service=service_id).values_list("origins", flat=True).first()
    return set(map(host_of, origins or []))


@receiver(post_save, sender=MCPService)
def _follow_service(instance: MCPService, **kwargs: Any) -> None:
    for rule in Rule.objects.filter(models.Q(service=instance) | models.Q(service=None)):
        is_same_place = instance.connection in rule.connections and instance.server in rule.servers
        if rule.service_id or instance.name == rule.service_name or is_same_place:
            rule.follow(instance)


@receiver(post_save, sender=APIHosts)
def _follow_hosts(instance: APIHosts, **kwargs: Any) -> None:
    for rule in Rule.objects.filter(service=instance.pk):
        rule.follow(instance.service)


@receiver(post_save, sender=Group)
def _follow_group(instance: Group, **kwargs: Any) -> None:
    instance.rules.update(approvers_name=instance.name)
