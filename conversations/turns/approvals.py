"""The owner's decision on a call that waits. Which calls wait is up to agents/runtime/approvals.py."""

from django.utils import timezone
from django.utils.translation import gettext as _

from agents.runtime.parts import ApprovalDecided
from agents.runtime.reply import Call
from chatproject.accounts.models import User
from chatproject.core.refusals import Conflict, Forbidden, Refusal
from conversations.models import Message, Session, Status
from conversations.turns.job import Job
from conversations.turns.locks import lock_session
from conversations.turns.requests import record_decision, watch_decisions
from conversations.turns.start import RATE_WINDOW, admit, resume


class AlreadyDecided(Conflict):
    def __init__(self, approved: bool) -> None:
        if approved:
            super().__init__(_("That call has been decided already: it was approved."))
        else:
            super().__init__(_("That call has been decided already: it was denied."))
        self.approved = approved


def prepare_decision(user: User, session_id: int, call_id: str, approve: bool) -> Job | Message:
    """Returns the reply instead of a job while other calls of its round still wait."""
    session, latest = lock_session(user, session_id)
    call = latest.reply.calls.get(call_id) if latest else None
    if not (latest and call and latest.status == Status.AWAITING_APPROVAL and call.state == "awaiting_approval"):
        raise _why_undecidable(call or _earlier_call(session, call_id))
    if call.waits_for:
        return _withdraw(user, session, latest, call, approve)
    agent = admit(user, session, latest, latest.turn.source)
    record_decision(latest, ApprovalDecided(call_id, approve, "owner", user.username))
    if not latest.reply.waiting_calls:
        return resume(session, agent, latest)
    return latest


def _withdraw(user: User, session: Session, latest: Message, call: Call, approve: bool) -> Job | Message:
    """No limit keeps a user from taking a request back. If one is in the way, a sweep goes on with the turn."""
    if approve:
        groups = ", ".join(group.name for group in call.waits_for)
        raise Forbidden(_("This call needs the approval of someone else, from: %s.") % groups)
    record_decision(latest, ApprovalDecided(call.id, False, "withdrawn", user.username, approvers=call.waits_for), user)
    if latest.reply.waiting_calls:
        return latest
    try:
        agent = admit(user, session, latest, latest.turn.source)
    except Refusal:
        watch_decisions(latest.turn.pk, latest.reply, timezone.now() + RATE_WINDOW)
        return latest
    return resume(session, agent, latest)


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
