"""Telling approvers what waits for them: the sidebar's count, their open tabs, and mail."""

from collections import defaultdict
from functools import partial
from typing import Any

from asgiref.sync import async_to_sync
from django.db import transaction
from django.db.models import Exists, OuterRef
from django.dispatch import receiver
from django.urls import reverse
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from agents.models import Rule
from agents.runtime.parts import ApprovalDecided
from chatproject.accounts.models import User
from chatproject.accounts.outbox import queue_mail
from conversations.bus import NEWS_WAIT_SECONDS, bus, user_topic
from conversations.models import ApprovalRequest, Message, signals


def inbox_count(user: User) -> int | None:
    """None for a user who is nobody's approver, and so has no use for an inbox."""
    has_rules = Exists(Rule.objects.filter(approvers=OuterRef("pk")))
    has_requests = Exists(ApprovalRequest.objects.waiting().filter(group=OuterRef("pk")))  # they outlast their rule
    if not user.groups.filter(has_rules | has_requests).exists():
        return None
    return ApprovalRequest.objects.decidable_by(user).count()


@receiver(signals.requests_opened)
def _mail_approvers(requests: list[ApprovalRequest], **kwargs: Any) -> None:
    """One mail a person, however many calls the round has. It holds nothing that the model wrote."""
    calls_of: dict[User, dict[str, ApprovalRequest]] = defaultdict(dict)
    for request in requests:
        for user in request.deciders():
            calls_of[user].setdefault(request.call_id, request)
    for user, calls in calls_of.items():
        first, *others = calls.values()
        subject = format_lazy(_("{name} asks for your approval: {tool}"), name=first.requester, tool=first.tool)
        path = reverse("approvals") if others else reverse("approval", args=[first.pk])
        queue_mail([user], subject, "approvals/mail.txt", {"first": first, "requests": calls.values()}, path)
    _tell_tabs(requests[0].turn_id)


@receiver(signals.call_decided)
def _note_decision(message: Message, decision: ApprovalDecided, **kwargs: Any) -> None:
    if decision.approvers:
        _tell_tabs(message.turn.pk)


@receiver(signals.turn_abandoned)
def _tell_tabs(turn_id: int, **kwargs: Any) -> None:
    approvers = User.objects.filter(groups__approval_requests__turn=turn_id).values_list("pk", flat=True)
    if user_ids := set(approvers):
        transaction.on_commit(partial(async_to_sync(_announce), user_ids))


async def _announce(user_ids: set[int]) -> None:
    for user_id in user_ids:
        bus().publish(user_topic(user_id), {"type": "approvals_changed"}, wait_seconds=NEWS_WAIT_SECONDS)
