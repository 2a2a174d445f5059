"""Keeping the requests that approvers see in step with the reply that holds their calls. Lock the turn first."""

from datetime import datetime, timedelta

from django.contrib.auth.models import Group
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from agents.runtime.parts import ApprovalDecided, Approvers
from agents.runtime.reply import Call, Reply
from chatproject.accounts.models import User
from chatproject.core.refusals import TooLarge
from chatproject.core.text import storable
from conversations.models import ApprovalRequest, Message, Turn, signals

MAX_COMMENT_CHARS = 2000
FIRST_PAUSE = timedelta(seconds=5)
State = ApprovalRequest.State
_CLOSED_AS = {"withdrawn": State.WITHDRAWN, "expired": State.EXPIRED}


def open_requests(turn_id: int, reply: Reply) -> None:
    """For a turn that pauses: put each call to the groups that it waits for, unless it has been put to them."""
    if not reply.waiting_calls:
        watch_decisions(turn_id, reply, timezone.now() + _pause_of(reply))
    wanted = [(call, group) for call in reply.waiting_calls for group in call.waits_for]
    if not wanted:
        return
    turn = Turn.objects.select_related("session__agent").get(pk=turn_id)
    known = set(turn.approval_requests.values_list("call_id", "group"))
    opened = [_open(turn, call, group) for call, group in wanted if (call.id, group.group_id) not in known]
    if opened:
        signals.requests_opened.send(ApprovalRequest, requests=opened)


def _pause_of(reply: Reply) -> timedelta:
    """Before a service that is down is tried again. It doubles each time."""
    tries = max((call.postponements for call in reply.postponed_calls), default=0)
    return FIRST_PAUSE * 2 ** (tries - 1) if tries else timedelta(0)


def _open(turn: Turn, call: Call, approvers: Approvers) -> ApprovalRequest:
    assert turn.session and approvers.group_id
    group = Group.objects.filter(pk=approvers.group_id).first()  # it may have been deleted this moment
    return ApprovalRequest.objects.create(
        session=turn.session,
        turn=turn,
        call_id=call.id,
        requester_id=turn.session.user_id,
        group=group,
        group_name=approvers.name,
        agent_name=turn.session.agent.name,
        agent_slug=turn.session.agent.slug,
        service=call.request.service,
        tool=call.request.name,
        arguments=call.request.arguments,
        made_up_addresses=list(call.request.made_up_addresses),
        language=translation.get_language() or "",
        expires_at=approvers.expires_at,
        due_at=approvers.expires_at,
    )


def checked_comment(text: str) -> str:
    """What a person says with a decision, as it is stored."""
    comment = storable(text).strip()
    if len(comment) > MAX_COMMENT_CHARS:
        raise TooLarge(_("A comment can have at most %d characters.") % MAX_COMMENT_CHARS)
    return comment


def record_decision(message: Message, decision: ApprovalDecided, by: User | None = None) -> None:
    """Store a decision on a call that waits. A denial closes the call's requests to all groups."""
    message.reply.add(decision)
    message.store(message.reply.parts)
    if decision.approvers:
        requests = ApprovalRequest.objects.filter(turn=message.turn, call_id=decision.call_id).waiting()
        if decision.approved:
            requests = requests.filter(group__in=[group.group_id for group in decision.approvers])
        requests.update(
            state=State.APPROVED if decision.approved else _CLOSED_AS.get(decision.how, State.DENIED),
            decided_by=by,
            decided_by_name=decision.by,
            decided_at=timezone.now(),
            comment=decision.reason,
            due_at=timezone.now(),
        )
    signals.call_decided.send(Message, message=message, decision=decision)


def watch_decisions(turn_id: int, reply: Reply, due_at: datetime) -> None:
    """Have a sweep come back at that time, to see that the reply's decisions have been acted on."""
    if reply.has_decision_to_act_on:
        ApprovalRequest.objects.filter(turn=turn_id).exclude(state=State.WAITING).update(due_at=due_at)
