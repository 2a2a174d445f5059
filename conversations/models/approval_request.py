from datetime import datetime
from typing import Any

from django.conf import settings
from django.contrib.auth.models import Group
from django.db import models
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatproject.accounts.models import User
from conversations.models import signals


class ApprovalRequestQuerySet(models.QuerySet["ApprovalRequest"]):
    def waiting(self) -> "ApprovalRequestQuerySet":
        return self.filter(state=ApprovalRequest.State.WAITING)

    def due(self, now: datetime) -> "ApprovalRequestQuerySet":
        """Also those whose group has been deleted, which nobody can decide."""
        return self.filter(Q(due_at__lte=now) | Q(group=None, state=ApprovalRequest.State.WAITING))

    def addressed_to(self, user: User) -> "ApprovalRequestQuerySet":
        """Other people's requests to this user's groups, in any state. Being a superuser counts for nothing."""
        groups = User.groups.through.objects.filter(user=user.pk, user__is_active=True).values("group")
        return self.filter(group__in=groups, session__is_deleted=False).exclude(requester=user.pk)

    def decidable_by(self, user: User) -> "ApprovalRequestQuerySet":
        """One for each call, oldest first. The user's decision counts for all of their groups that it waits for."""
        theirs = ApprovalRequest.objects.addressed_to(user).waiting()
        earlier = theirs.filter(turn=OuterRef("turn"), call_id=OuterRef("call_id"), pk__lt=OuterRef("pk"))
        live = self.addressed_to(user).waiting().filter(expires_at__gt=timezone.now())
        return live.exclude(Exists(earlier)).order_by("pk")


class ApprovalRequest(models.Model):
    """A call that a rule has put to one group. It holds all that an approver sees, and goes with its chat."""

    class State(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        APPROVED = "approved", _("Approved")
        DENIED = "denied", _("Denied")
        WITHDRAWN = "withdrawn", _("Withdrawn")
        EXPIRED = "expired", _("Expired")

    session = models.ForeignKey("Session", models.CASCADE, related_name="approval_requests")
    turn = models.ForeignKey("Turn", models.CASCADE, related_name="approval_requests")
    call_id = models.CharField(max_length=20)
    requester = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="approval_requests")
    group = models.ForeignKey(Group, models.SET_NULL, null=True, related_name="approval_requests")
    group_name = models.CharField(max_length=150)

    agent_name = models.TextField()
    agent_slug = models.TextField()
    service = models.CharField(max_length=100)
    tool = models.CharField(max_length=255)
    arguments = models.JSONField()  # as they are in the reply, from which they run
    made_up_addresses = models.JSONField(default=list)
    language = models.CharField(max_length=20, blank=True)  # that the turn ran in
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()

    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    decided_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    decided_by_name = models.CharField(max_length=150, blank=True)
    decided_at = models.DateTimeField(null=True)
    comment = models.TextField(blank=True)

    # When a sweep next has to look at its turn: to expire it, or to see that its decision is acted on.
    due_at = models.DateTimeField(null=True)

    objects = ApprovalRequestQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="requests_due"),
            models.Index(fields=["group", "state"], name="requests_by_group"),
        ]
        constraints = [models.UniqueConstraint(fields=["turn", "call_id", "group"], name="one_request_per_group")]

    def __str__(self) -> str:
        return f"{self.service}: {self.tool}"

    @property
    def lapses_at(self) -> datetime:
        """An approval is good for as long as there was to decide."""
        assert self.decided_at
        return self.decided_at + (self.expires_at - self.created_at)

    def deciders(self) -> QuerySet[User]:
        return User.objects.people().filter(groups__in=[self.group_id], is_active=True).exclude(pk=self.requester_id)


@receiver(signals.turn_abandoned)
def _withdraw_with_turn(turn_id: int, **kwargs: Any) -> None:
    waiting = ApprovalRequest.objects.filter(turn=turn_id).waiting()
    waiting.update(state=ApprovalRequest.State.WITHDRAWN, decided_at=timezone.now(), due_at=None)
