"""A second person's decision on a call, and going on with its turn while the owner is away.

A decision is committed on its own, and leaves its request due. Whichever process then takes the turn up first resumes
it. The request stays due until the call has started or ended, so no crash in between can lose the decision.
"""

import asyncio
import logging
from datetime import datetime

from django.utils import timezone
from django.utils.translation import gettext as _

from agents.runtime.parts import ApprovalDecided, DecidedHow
from chatproject.accounts.languages import in_language_of
from chatproject.accounts.models import User
from chatproject.core.background import spawn_in_language
from chatproject.core.database import OUTAGES, query, transact
from chatproject.core.refusals import Conflict, NotFound, Refusal
from chatproject.core.repeats import NO_KEY, RepeatKey
from conversations.access import own_chat, snapshot_for
from conversations.bus import announce_session
from conversations.models import ApprovalRequest, Message, Status, Turn, signals
from conversations.models.turn import HEARTBEAT_TIMEOUT
from conversations.turns.job import Ending, Job
from conversations.turns.locks import lock_user
from conversations.turns.process import this_process
from conversations.turns.recovery import interrupt_abandoned
from conversations.turns.requests import checked_comment, record_decision, watch_decisions
from conversations.turns.start import RATE_WINDOW, open_agent, resume

logger = logging.getLogger(__name__)

State = ApprovalRequest.State
SWEEP_SECONDS = 3
REQUESTS_PER_SWEEP = 20  # after a long downtime, the turns do not all start at once


class AlreadyClosed(Conflict):
    def __init__(self, request: ApprovalRequest) -> None:
        texts = {
            State.APPROVED: _("That call has been decided already: it was approved."),
            State.DENIED: _("That call has been decided already: it was denied."),
            State.WITHDRAWN: _("That request has been withdrawn."),
        }
        super().__init__(texts.get(State(request.state), _("That request has expired.")))


async def decide_request(
    user: User, request_id: int, approve: bool, comment: str = "", key: RepeatKey = NO_KEY
) -> None:
    """Raises NotFound for a request that is not this user's to decide, and AlreadyClosed for one that is over."""
    comment = checked_comment(comment)

    async def decide_and_go_on() -> None:
        turn_id = await transact(key.once, user, lambda: _decide(user, request_id, approve, comment))
        await _take_up(turn_id, timezone.now())

    await asyncio.shield(spawn_in_language(decide_and_go_on()))


def _decide(user: User, request_id: int, approve: bool, comment: str) -> int:
    theirs = ApprovalRequest.objects.addressed_to(user)
    request = theirs.select_related("requester").filter(pk=request_id).first()
    if request:
        _lock_turn_of(request)
        request = theirs.filter(pk=request_id).first()  # as whoever held the lock has left it
    if not request:
        raise NotFound(_("There is no such request for you to decide."))
    if request.state != State.WAITING or request.expires_at <= timezone.now():
        raise AlreadyClosed(request)
    message = Message.objects.select_related("turn").get(turn=request.turn_id)
    groups = set(user.groups.values_list("pk", flat=True))
    spoken_for = tuple(each for each in message.reply.calls[request.call_id].waits_for if each.group_id in groups)
    decision = ApprovalDecided(request.call_id, approve, "approver", user.username, comment, spoken_for)
    record_decision(message, decision, user)
    return request.turn_id


def _lock_turn_of(request: ApprovalRequest) -> None:
    """Its user first, as by everything that the owner does in the chat."""
    lock_user(request.requester)
    list(Turn.objects.filter(pk=request.turn_id).select_for_update(no_key=True).values_list("pk"))


async def sweep_requests(now: datetime | None = None) -> None:
    """Expire the requests that nobody decided, and resume the turns whose decisions nobody has acted on."""
    now = now or timezone.now()
    due = ApprovalRequest.objects.due(now).order_by("due_at").values_list("turn", flat=True)
    for turn_id in dict.fromkeys(await query(lambda: list(due[:REQUESTS_PER_SWEEP]))):
        await _take_up(turn_id, now)


async def _take_up(turn_id: int, now: datetime) -> None:
    """If this fails, the turn's requests are still due."""
    process = this_process()
    if not process.is_accepting:
        return
    try:
        await process.start(lambda: _advance_and_run(turn_id, now), may_refuse=False)
    except OUTAGES:
        pass
    except Exception:
        logger.exception("Turn %s could not be resumed", turn_id)
        # Later, so that it does not keep its place in every sweep.
        await transact(ApprovalRequest.objects.filter(turn=turn_id, due_at__lte=now).update, due_at=now + RATE_WINDOW)


async def _advance_and_run(turn_id: int, now: datetime) -> None:
    requests = ApprovalRequest.objects.filter(turn=turn_id).select_related("requester")
    request = await query(requests.last)
    if not request:  # its chat has gone
        return
    with in_language_of(request.requester, request.language):
        if job := await transact(_advance, request, now):
            this_process().run(job)
        else:
            announce_session(request.requester_id, request.session_id)


def _advance(request: ApprovalRequest, now: datetime) -> Job | None:
    """Do what is due in a request's turn. Returns a job if the turn goes on."""
    _lock_turn_of(request)
    interrupt_abandoned(Turn.objects.filter(pk=request.turn_id))
    turn = Turn.objects.get(pk=request.turn_id)
    turn.approval_requests.exclude(state=State.WAITING).update(due_at=None)
    message = Message.objects.select_related("turn").filter(turn=turn).first()
    if message and turn.status == Status.RUNNING:
        watch_decisions(turn.pk, message.reply, now + HEARTBEAT_TIMEOUT)
    if not message or turn.status != Status.AWAITING_APPROVAL:
        return None
    _close_undecidable(message, now)
    if waiting := message.reply.waiting_calls:
        if not any(call.waits_for for call in waiting):
            _limit_approvals(message, now)
        return None
    return _resume(request.session_id, message)


def _close_undecidable(message: Message, now: datetime) -> None:
    for request in message.turn.approval_requests.waiting().due(now):
        call = message.reply.calls[request.call_id]
        if not call.waits_for:  # its request to another group has just closed it
            continue
        approvers = tuple(each for each in call.waits_for if each.name == request.group_name)
        how: DecidedHow = "expired" if request.group_id else "no_approvers"
        record_decision(message, ApprovalDecided(call.id, False, how, approvers=approvers))


def _limit_approvals(message: Message, now: datetime) -> None:
    """For a round that waits only for its owner, who could otherwise keep an approved call for any later day."""
    for call in message.reply.open_calls:
        requests = message.turn.approval_requests.filter(call_id=call.id, state=State.APPROVED)
        if not (call.approved and requests):
            continue
        lapses_at = max(request.lapses_at for request in requests)
        if now < lapses_at:
            requests.update(due_at=lapses_at)
        else:
            approvers = tuple(group for decision in call.decisions for group in decision.approvers)
            record_decision(message, ApprovalDecided(call.id, False, "lapsed", approvers=approvers))


def _resume(session_id: int, message: Message) -> Job | None:
    """The owner's limits on turns do not count, since the owner is not the one who asks. Their access does."""
    owner = User.objects.get(chats=session_id)
    session = own_chat(owner, session_id)
    try:
        if not owner.is_active:
            raise Refusal(_("The account is no longer active."))
        agent = snapshot_for(owner, session, open_agent(owner, session), None)
    except Refusal as refusal:
        _fail(message, str(refusal))
        return None
    return resume(session, agent, message)


def _fail(message: Message, error: str) -> None:
    message.reply.close_calls()
    message.store(message.reply.parts)
    Turn.objects.filter(message=message).update(status=Status.FAILED, error=error)
    signals.turn_ended.send(Turn, turn_id=message.turn.pk, ending=Ending(Status.FAILED, error), reply=message.reply)
