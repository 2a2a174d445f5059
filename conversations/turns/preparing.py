"""The transactions that start, resume or stop a turn. Every refusal happens here, before a byte is streamed."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.db import connection
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from agents.llm.types import Exchange, UserMessage
from agents.models import Agent, AgentVersion
from agents.parts import ApprovalDecided, Continued
from agents.reply import Reply
from agents.snapshots import AgentSnapshot
from chatproject.accounts.models import User
from conversations.models import Attachment, Message, Session, Source, Status, Turn
from conversations.refusals import Conflict, NotFound, Refusal
from conversations.turns.choosing import snapshot_for
from conversations.turns.job import Job
from conversations.turns.limits import RATE_WINDOW, check_turn_limits, checked_text
from conversations.turns.recovery import latest_reply
from conversations.usage.budgets import budgets_covering, check_budgets, within_budgets

TITLE_CHARS = 60


@dataclass(frozen=True, kw_only=True)
class Question:
    """A message that a user sends."""

    content: str
    attachment_ids: Sequence[uuid.UUID] = ()
    replaces: int | None = None  # an earlier message of theirs, which this one edits


def prepare_message(
    user: User, session_id: int, question: Question, source: str, version: AgentVersion | None = None
) -> Job:
    content = checked_text(question.content)
    session, latest = lock_session(user, session_id)
    agent = _admit(user, session, latest, source, version)
    edited = _on_branch(session, question.replaces, Message.Role.USER) if question.replaces else None
    attachments = _attachments(user, question, edited)
    if not content and not attachments:
        raise Refusal(_("The message is empty."))
    abandon(latest)
    parent_id = _branch_off(edited) if edited else latest.pk if latest else None
    message = Message.objects.create(session=session, parent_id=parent_id, role=Message.Role.USER, content=content)
    if attachments:
        message.attachments.set(attachments)
        message.attachments.update(session=session)
    if not session.title:
        session.title = Truncator(" ".join((content[:1000] or attachments[0].name).split())).chars(TITLE_CHARS)
    job = _new_reply(session, agent, message.pk, source)
    # A chat's opening message is its whole history.
    return job if parent_id or attachments else replace(job, history=((UserMessage(content),),))


def prepare_regeneration(user: User, session_id: int, message_id: int, source: str) -> Job:
    session, latest = lock_session(user, session_id)
    agent = _admit(user, session, latest, source)
    replaced = _on_branch(session, message_id, Message.Role.ASSISTANT)
    abandon(latest)
    return _new_reply(session, agent, _branch_off(replaced), source)


def prepare_continuation(user: User, session_id: int) -> Job:
    session, latest = lock_session(user, session_id)
    if not latest or latest.status not in Status.continuable():
        refuse_if_running(latest)
        raise Conflict(_("There is no unfinished reply to continue."))
    agent = _admit(user, session, latest, latest.turn.source)
    latest = _disowned(latest)
    latest.reply.add(Continued())
    return _resume(session, agent, latest)


def prepare_decision(user: User, session_id: int, call_id: str, approve: bool) -> Job | Message:
    """Returns the reply instead of a job while other calls of its round still wait."""
    session, latest = lock_session(user, session_id)
    call = latest.reply.calls.get(call_id) if latest else None
    if not call and not _has_earlier_call(session, call_id):
        raise Refusal(_("This chat has no tool call with that id."))
    if not (latest and call and latest.status == Status.AWAITING_APPROVAL and call.state == "awaiting_approval"):
        raise Conflict(_("That call has been decided already."))
    agent = _admit(user, session, latest, latest.turn.source)
    latest.reply.add(ApprovalDecided(call_id, approve))
    if not latest.reply.waiting_calls:
        return _resume(session, agent, latest)
    latest.store(latest.reply.parts)
    return latest


def prepare_stateless(
    user: User, agent: AgentSnapshot, history: tuple[Exchange, ...], source: str, agent_id: int | None = None
) -> Job:
    """A turn that stores no conversation. Limits and usage still apply, and nobody is there to approve a call."""
    _lock_user(user)
    check_turn_limits(user, source)
    turn = _new_turn(agent, user=user, agent_id=agent_id, source=source)
    return _job(turn, agent, history=history, approve=frozenset())


def prepare_stop(user: User, session_id: int) -> uuid.UUID | None:
    """Returns the owner of the attempt that now has to stop, if one is running."""
    session, latest = lock_session(user, session_id)
    if latest and latest.turn.owner:
        if Turn.objects.filter(message=latest, owner=latest.turn.owner).update(stop_requested=True):
            return latest.turn.owner if latest.status == Status.RUNNING else None
        latest = latest_reply(session)  # it has just ended, perhaps to wait for an approval
    abandon(latest)
    return None


def lock_session(user: User, session_id: int) -> tuple[Session, Message | None]:
    """The session and its latest reply, which no other request changes until this transaction ends."""
    _lock_user(user)
    session = Session.objects.get_owned(user, session_id)
    return session, latest_reply(session)


def refuse_if_running(latest: Message | None) -> None:
    if latest and latest.status == Status.RUNNING:
        raise Conflict(_("A reply is still running in this chat. Wait for it, or stop it."))


def abandon(latest: Message | None) -> None:
    """Close the reply that the user moves on from: deny its waiting calls, and shut a stalled owner out."""
    if latest and latest.status == Status.AWAITING_APPROVAL:
        latest.reply.close_calls()
        latest.store(latest.reply.parts)
        Turn.objects.filter(message=latest).update(status=Status.STOPPED)
    elif latest:
        _disowned(latest)


def _disowned(latest: Message) -> Message:
    """Take an interrupted reply from its owner for good, and return it as that owner left it."""
    if not latest.turn.owner:
        return latest
    if not Turn.objects.filter(message=latest, status=Status.INTERRUPTED).update(owner=None):
        raise Conflict(_("That reply has just picked up again."))
    return Message.objects.select_related("turn").get(pk=latest.pk)


def _lock_user(user: User) -> None:
    if connection.features.has_select_for_update:  # SQLite's transactions already run one at a time
        User.objects.select_for_update(no_key=True).filter(pk=user.pk).exists()


def _admit(
    user: User, session: Session, latest: Message | None, source: str, version: AgentVersion | None = None
) -> AgentSnapshot:
    agent = Agent.objects.usable_by(user).select_related("llm").filter(pk=session.agent_id).first()
    if not agent:
        raise NotFound(_("This chat's agent is no longer open to you. You can still read the chat."))
    refuse_if_running(latest)
    check_turn_limits(user, source)
    return snapshot_for(user, session, agent, version)


def _on_branch(session: Session, message_id: int, role: str) -> Message:
    if not (message := session.messages.current().filter(pk=message_id, role=role).first()):
        raise NotFound(_("That message is not in this chat's current branch."))
    return message


def _has_earlier_call(session: Session, call_id: str) -> bool:
    return call_id.isalnum() and session.messages.filter(parts__icontains=f'"call_id": "{call_id}"').exists()


def _branch_off(replaced: Message) -> int | None:
    """Take a message and all after it off the current branch, and return the parent for its replacement."""
    Message.objects.filter(session=replaced.session_id, is_current=True, pk__gte=replaced.pk).update(is_current=False)
    return replaced.parent_id


def _attachments(user: User, question: Question, edited: Message | None) -> list[Attachment]:
    ids = set(question.attachment_ids)
    unsent = list(Attachment.objects.filter(user=user, session=None, pk__in=ids)) if ids else []
    if len(unsent) < len(ids):
        raise Refusal(_("An attachment is no longer there. Attach it again."))
    return [*(edited.attachments.all() if edited else ()), *unsent]


def _new_reply(session: Session, agent: AgentSnapshot, parent_id: int | None, source: str) -> Job:
    versions = [agent.version] if agent.version else []
    message = session.messages.create(parent_id=parent_id, role=Message.Role.ASSISTANT, agent_versions=versions)
    turn = _new_turn(
        agent, user_id=session.user_id, agent_id=session.agent_id, session=session, message=message, source=source
    )
    _touch(session)
    return _job(turn, agent)


def _new_turn(agent: AgentSnapshot, /, **fields: Any) -> Turn:
    return Turn.objects.create(llm=agent.llm.name, agent_version=agent.version or "", owner=uuid.uuid4(), **fields)


def _resume(session: Session, agent: AgentSnapshot, message: Message) -> Job:
    turn, now = message.turn, timezone.now()
    if turn.source == Source.SCRIPT:  # its recordings are gone, so it would go on with real tools
        raise Conflict(_("A scripted chat cannot be continued."))
    if agent.version and [agent.version] != message.agent_versions[-1:]:
        message.agent_versions.append(agent.version)
        message.save(update_fields=["agent_versions"])
    turn.recent_starts = turn.recent_starts + 1 if turn.started_at > now - RATE_WINDOW else 1
    turn.status, turn.error, turn.error_detail, turn.stop_requested = Status.RUNNING, "", "", False
    turn.owner, turn.started_at, turn.heartbeat_at = uuid.uuid4(), now, Now()
    turn.save()
    message.store(message.reply.parts)
    _touch(session)
    return _job(turn, agent, reply=Reply(message.reply.parts))


def _touch(session: Session) -> None:
    session.updated_at = timezone.now()
    session.save(update_fields=["title", "updated_at"])


def _job(turn: Turn, agent: AgentSnapshot, **details: Any) -> Job:
    """A budget that is used up refuses here, which undoes the whole transaction."""
    assert turn.owner and turn.user_id
    budgets = budgets_covering(turn.user_id, turn.agent_id)
    job = Job(
        turn_id=turn.pk,
        owner=turn.owner,
        user_id=turn.user_id,
        agent=replace(agent, llm=within_budgets(budgets, agent.llm)),
        budgets=budgets,
        source=turn.source,
        session_id=turn.session_id,
        message_id=turn.message_id,
        **details,
    )
    if not job.reply.open_calls:  # deciding a call costs nothing, and the round after it is checked
        check_budgets(budgets, job.user_id, agent.llm)
    return job
