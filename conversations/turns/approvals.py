"""The owner's decision on a call that waits. Which calls wait is up to agents/runtime/approvals.py."""

from dataclasses import dataclass

from django.utils import timezone
from django.utils.translation import gettext as _

from agents.runtime.parts import ApprovalDecided
from agents.runtime.reply import Call
from chatproject.accounts.models import User
from chatproject.core.refusals import Conflict, Forbidden, Refusal
from conversations.models import Message, Session, Status
from conversations.turns.allowances import allow_tool_of
from conversations.turns.job import Job
from conversations.turns.locks import lock_session
from conversations.turns.requests import checked_comment, record_decision, watch_decisions
from conversations.turns.start import RATE_WINDOW, admit, resume


class AlreadyDecided(Conflict):
    def __init__(self, approved: bool) -> None:
        if approved:
            super().__init__(_("That call has been decided already: it was approved."))
        else:
            super().__init__(_("That call has been decided already: it was denied."))
        self.approved = approved


@dataclass(frozen=True)
class Decision:
    call_ids: tuple[str, ...]  # of one round. It is taken for all of them or for none
    approve: bool
    reason: str = ""  # for a denial. The model is told it
    remember: bool = False  # for an approval: allow the calls' tools for the whole chat


def prepare_decision(user: User, session_id: int, decision: Decision) -> Job | Message:
    """Returns the reply instead of a job while other calls of its round still wait."""
    if decision.remember and not decision.approve:
        raise Refusal(_("Only an approval can be remembered."))
    if decision.reason and decision.approve:
        raise Refusal(_("Only a denial takes a reason."))
    reason = checked_comment(decision.reason)
    session, latest = lock_session(user, session_id)
    calls = undecided_calls(session, latest, decision)
    assert latest
    for call in calls:
        record_decision(latest, _as_part(user, call, decision.approve, reason), user)
    if decision.remember:
        for call in calls:
            allow_tool_of(call, session)
            _approve_alike(user, latest, call)
    try:
        agent = admit(user, session, latest, latest.turn.source)
    except Refusal:
        if any(call.decisions[-1].how != "withdrawn" for call in calls):
            raise
        # No limit keeps a user from taking a request back. A sweep goes on with the turn.
        if not latest.reply.waiting_calls:
            watch_decisions(latest.turn.pk, latest.reply, timezone.now() + RATE_WINDOW)
        return latest
    return latest if latest.reply.waiting_calls else resume(session, agent, latest)


def undecided_calls(session: Session, latest: Message | None, decision: Decision) -> list[Call]:
    """Of several calls, some may have been decided the same way in another tab. Any other change is refused."""
    is_waiting = latest and latest.status == Status.AWAITING_APPROVAL
    known = latest.reply.calls if latest else {}
    calls = []
    for call_id in dict.fromkeys(decision.call_ids):
        call = known.get(call_id)
        if is_waiting and call and call.state == "awaiting_approval":
            calls.append(call)
            continue
        refusal = _why_undecidable(call or _earlier_call(session, call_id))
        if not (call and isinstance(refusal, AlreadyDecided) and refusal.approved == decision.approve):
            raise refusal
    if not calls:
        raise AlreadyDecided(decision.approve)
    return calls


def _as_part(user: User, call: Call, approve: bool, reason: str) -> ApprovalDecided:
    if not call.waits_for:
        return ApprovalDecided(call.id, approve, "owner", user.username, reason)
    if approve:
        groups = ", ".join(group.name for group in call.waits_for)
        raise Forbidden(_("This call needs the approval of someone else, from: %s.") % groups)
    return ApprovalDecided(call.id, False, "withdrawn", user.username, reason, call.waits_for)


def _approve_alike(user: User, latest: Message, allowed: Call) -> None:
    """The round's other calls of a tool that has just been allowed would not have asked a moment later."""
    tool = allowed.request.service_id, allowed.request.name
    for call in latest.reply.waiting_calls:
        is_covered = call.can_be_allowed and not call.request.made_up_addresses
        if is_covered and (call.request.service_id, call.request.name) == tool:
            record_decision(latest, ApprovalDecided(call.id, True, "allowance", user.username))


def _earlier_call(session: Session, call_id: str) -> Call | None:
    if not call_id.isalnum():
        return None
    message = session.messages.filter(parts__icontains=f'"call_id": "{call_id}"').select_related("turn").first()
    return message.reply.calls.get(call_id) if message else None


def _why_undecidable(call: Call | None) -> Refusal:
    if not call:
        return Refusal(_("This chat has no tool call with that id."))
    if call.approved is None and call.state != "denied":
        return Conflict(_("That call does not wait for a decision."))
    return AlreadyDecided(approved=bool(call.approved))
