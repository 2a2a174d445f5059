"""What becomes of a person's turns and usage when their two accounts are joined."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import F
from django.dispatch import receiver
from django.utils.translation import gettext as _

from chatproject.accounts.joining import joining
from chatproject.accounts.models import User
from conversations.models import ApprovalRequest, DailyUsage, Round, Turn


@receiver(joining)
def _wait_for_running_turns(other: User, **kwargs: Any) -> None:
    """A running turn holds its user's id, and would store files and usage under one that is gone."""
    if Turn.objects.alive().filter(user=other).exists():
        raise ValidationError(_("A reply is being written for “%s”. Try again when it has ended.") % other)


@receiver(joining)
def _move_usage(kept: User, other: User, **kwargs: Any) -> None:
    """Usage holds plain ids. Left behind, it would be missing from the person's budgets."""
    Round.objects.filter(turn__user=other).update(user_id=kept.pk)
    for sums in DailyUsage.objects.filter(user_id=other.pk):
        key = {name: getattr(sums, name) for name in DailyUsage.KEY} | {"user_id": kept.pk}
        added = {name: F(name) + getattr(sums, name) for name in DailyUsage.COUNTS}
        DailyUsage.objects.get_or_create(**key, defaults=dict.fromkeys(DailyUsage.COUNTS, 0))
        DailyUsage.objects.filter(**key).update(**added)
        sums.delete()


@receiver(joining)
def _stop_self_approved_calls(kept: User, other: User, **kwargs: Any) -> None:
    """An approval that one account gave the other was nobody's second opinion. Its call may still be waiting to run."""
    both = [kept, other]
    approved = ApprovalRequest.objects.filter(requester__in=both, decided_by__in=both, state="approved")
    Turn.objects.filter(pk__in=approved.values("turn")).stop_waiting()
