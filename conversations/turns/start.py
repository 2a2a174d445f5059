"""The transactions that start or resume a turn. Every refusal happens here, before a byte is streamed."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Count, QuerySet, Sum
from django.db.models.functions import Coalesce, Now
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.files.causes import refusal
from agents.files.names import unlike
from agents.files.results import Unreadable
from agents.models import Agent, AgentVersion
from agents.runtime.approvals import ASK_OWNER, ApprovalPolicy
from agents.runtime.builtins import StandIn
from agents.runtime.model import Exchange, UserMessage
from agents.runtime.parts import Continued
from agents.runtime.reply import Reply
from agents.runtime.snapshots import AgentSnapshot, LLMSnapshot
from agents.tools.caller import Caller
from agents.tools.filling import fill_prompt
from agents.tools.toolbox import open_toolbox
from chatproject.accounts.models import User
from chatproject.core import prepared
from chatproject.core.inserts import Insert
from chatproject.core.refusals import Conflict, NotFound, OverLimit, Refusal, TooLarge
from chatproject.core.text import shortened, storable
from conversations.access import agent_of, snapshot_for
from conversations.models import Attachment, Delivery, Message, Session, Source, Status, Turn
from conversations.models.turn import HEARTBEAT_TIMEOUT
from conversations.turns.branches import current_message, require_confirmation
from conversations.turns.job import Job, ToolOpener
from conversations.turns.locks import abandon, disowned, lock_session, lock_user, refuse_if_running
from conversations.turns.requests import watch_decisions
from conversations.usage.budgets import budgets_covering, check_budgets, within_budgets

TITLE_CHARS = 60
RATE_WINDOW = timedelta(minutes=1)

_insert_message = Insert(Message)
_insert_turn = Insert(Turn)


@dataclass(frozen=True, kw_only=True)
class TurnRequest:
    """A user's message, and how it is to be answered."""

    user: User
    chat: int | Agent  # a chat's id, or the agent of a new chat, which a refusal does not leave behind
    source: str
    content: str
    attachment_ids: Sequence[uuid.UUID] = ()
    delivery: Delivery | None = None
    starts_now: bool = True  # otherwise it is only stored, and the limits on turns are checked when it starts
    replaces: int | None = None  # an earlier message of theirs, which this one edits
    seen: str = ""  # for an edit, the fingerprint of the changes that they were warned of
    version: AgentVersion | None = None  # answers in place of the one that the chat would use
    llm: LLMSnapshot | None = None  # answers in place of that version's
    policy: ApprovalPolicy = ASK_OWNER
    can_ask: bool = True  # whether anybody is there to approve a call or answer a tool
    open_tools: ToolOpener = open_toolbox
    stand_in: StandIn | None = None


def prepare_message(request: TurnRequest) -> Job:
    user, chat, content = request.user, request.chat, checked_text(request.content)
    session_id = Session.objects.create(user=user, agent=chat).pk if isinstance(chat, Agent) else chat
    session, latest = lock_session(user, session_id)
    agent = admit(user, session, latest, request.source, request.version, request.starts_now)
    if request.llm:
        agent = replace(agent, llm=request.llm)
    edited = current_message(session, request.replaces, Message.Role.USER) if request.replaces else None
    if edited:
        require_confirmation(session, edited.pk, request.seen)
    attachments = _attachments(request, edited, agent)
    if not content and not attachments:
        raise Refusal(_("The message is empty."))
    abandon(latest)
    parent_id = _branch_off(edited) if edited else latest.pk if latest else None
    is_copied = edited.is_copied if edited else None  # an edit keeps most of the other person's words, and their files
    delivery = edited.delivery if edited else request.delivery
    message = Message(
        session=session,
        parent_id=parent_id,
        role=Message.Role.USER,
        content=content,
        delivery=delivery,
        is_copied=is_copied,
    )
    _insert_message.one(message)
    if attachments:
        _attach(message, attachments)
        session.has_files = True
    if not latest and session.title in ("", _("New chat")):  # a client can send back the title that it was shown
        session.title = title_from(content or attachments[0].name)
    job = _new_reply(session, agent, message.pk, request.source)
    job = replace(
        job, policy=request.policy, can_ask=request.can_ask, open_tools=request.open_tools, stand_in=request.stand_in
    )
    # A chat's opening message is its whole history.
    return (
        job
        if parent_id or attachments or delivery or is_copied
        else replace(job, history=((UserMessage(content, id=message.pk),),))
    )


def prepare_regeneration(user: User, session_id: int, message_id: int, source: str, seen: str) -> Job:
    session, latest = lock_session(user, session_id)
    agent = admit(user, session, latest, source)
    replaced = current_message(session, message_id, Message.Role.ASSISTANT)
    require_confirmation(session, message_id, seen)
    abandon(latest)
    return _new_reply(session, agent, _branch_off(replaced), source)


def prepare_continuation(user: User, session_id: int) -> Job:
    session, latest = lock_session(user, session_id)
    if not latest or latest.status not in Status.continuable():
        refuse_if_running(latest)
        raise Conflict(_("There is no unfinished reply to continue."))
    agent = admit(user, session, latest, latest.turn.source)
    latest = disowned(latest)
    if latest.status == Status.INTERRUPTED and any(call.approved for call in latest.reply.unrun_calls):
        latest.reply.requeue_unrun_calls()  # a crash does not cost the user an approval. Their own Stop does
    latest.reply.add(Continued())
    return resume(session, agent, latest)


def prepare_stateless(
    user: User,
    agent: AgentSnapshot,
    history: tuple[Exchange, ...],
    source: str,
    agent_id: int | None = None,
    request_key: str = "",
) -> Job:
    """A turn that stores no conversation. Limits and usage still apply, and nobody is there to approve a call."""
    lock_user(user)
    _check_turn_limits(user, source)
    turn = _new_turn(agent, user=user, agent_id=agent_id, source=source, request_key=request_key)
    return _job(turn, user, agent, history=history, can_ask=False)


def admit(
    user: User,
    session: Session,
    latest: Message | None,
    source: str,
    version: AgentVersion | None = None,
    starts_now: bool = True,
) -> AgentSnapshot:
    agent = open_agent(user, session, version)
    refuse_if_running(latest)
    if starts_now:
        _check_turn_limits(user, source)
    return snapshot_for(user, session, agent, version)


def open_agent(user: User, session: Session, version: AgentVersion | None = None) -> Agent:
    agent = agent_of(user, session, version)
    if not agent:
        raise NotFound(_("This chat's agent is no longer open to you. You can still read the chat."))
    return agent


def checked_text(text: str) -> str:
    """A user's text as it is stored and sent."""
    if 0 < settings.MAX_MESSAGE_CHARS < len(text):
        raise TooLarge(
            _("The message has %(length)s characters, and the limit is %(limit)s.")
            % {"length": f"{len(text):,}", "limit": f"{settings.MAX_MESSAGE_CHARS:,}"}
        )
    return storable(text).strip()


def _check_turn_limits(user: User, source: str) -> None:
    """Call it with the user's row locked, so that simultaneous requests are counted one after another."""
    if source == Source.SCRIPT or not (settings.MAX_RUNNING_TURNS_PER_USER or settings.MAX_TURNS_PER_MINUTE):
        return
    running, starts = _load_of(user)
    check_running_limit(running)
    if (limit := settings.MAX_TURNS_PER_MINUTE) and starts >= limit:
        raise OverLimit(_("You have reached the limit of %(limit)s messages a minute.") % {"limit": limit})


def check_running_limit(running: int) -> None:
    if (limit := settings.MAX_RUNNING_TURNS_PER_USER) and running >= limit:
        raise OverLimit(
            _("You have %(limit)s replies running, which is the limit. Wait for one, or stop one.") % {"limit": limit}
        )


def has_room_to_spare(user: User) -> bool:
    """Whether they use less than half of each limit on turns. Work that can wait leaves them the other half."""
    limits = settings.MAX_RUNNING_TURNS_PER_USER, settings.MAX_TURNS_PER_MINUTE
    return all(used < limit / 2 for used, limit in zip(_load_of(user), limits, strict=True) if limit)


def _load_of(user: User) -> tuple[int, int]:
    return _counts.one(user.pk, timezone.now() - RATE_WINDOW) or (0, 0)


@prepared.Select
def _counts(user_id: int, since: datetime) -> QuerySet[User, tuple[int, int]]:
    """The user's running turns, and how often they have started one."""
    turns = Turn.objects.filter(user=user_id).exclude(source=Source.SCRIPT)
    running = turns.alive().values("user").annotate(total=Count("pk")).values("total")
    starts = turns.filter(started_at__gt=since).values("user").annotate(total=Sum("recent_starts")).values("total")
    return User.objects.filter(pk=user_id).values_list(Coalesce(running, 0), Coalesce(starts, 0))


def title_from(text: str) -> str:
    return shortened(" ".join(text[:1000].split()), TITLE_CHARS)


def _branch_off(replaced: Message) -> int | None:
    """Take a message and all after it off the current branch, and return the parent for its replacement."""
    Message.objects.filter(session=replaced.session_id, pk__gte=replaced.pk).hide()
    return replaced.parent_id


def _attachments(request: TurnRequest, edited: Message | None, agent: AgentSnapshot) -> list[Attachment]:
    """The files of the edited message, then the new ones in the order given."""
    attachments = list(edited.attachments.defer("text")) if edited else []
    ids = list(dict.fromkeys(request.attachment_ids))
    unsent = Attachment.objects.filter(user=request.user, session=None).defer("text").in_bulk(ids) if ids else {}
    for attachment_id in ids:
        attachment = unsent.get(attachment_id)
        if not attachment:
            raise Refusal(_("An attachment is no longer there. Attach it again."))
        if attachment.is_image and not agent.llm.vision:  # it was uploaded for another agent
            raise refusal(attachment.name, Unreadable("needs_vision"))
        attachments.append(attachment)
    return attachments


def _attach(message: Message, attachments: list[Attachment]) -> None:
    for position, attachment in enumerate(attachments):
        attachment.name = unlike(attachment.name, {each.name for each in attachments[:position]})
        attachment.session_id, attachment.position = message.session_id, position
    Attachment.objects.bulk_update(attachments, ["session", "position", "name"])
    message.attachments.add(*attachments)


def _new_reply(session: Session, agent: AgentSnapshot, parent_id: int | None, source: str) -> Job:
    versions = [agent.version] if agent.version else []
    message = Message(session=session, parent_id=parent_id, role=Message.Role.ASSISTANT, agent_versions=versions)
    _insert_message.one(message)
    turn = _new_turn(
        agent, user_id=session.user_id, agent_id=session.agent_id, session=session, message=message, source=source
    )
    _touch(session)
    return _job(turn, session.user, agent, has_files=session.has_files)


def _new_turn(agent: AgentSnapshot, /, **fields: Any) -> Turn:
    return _insert_turn.one(Turn(llm=agent.llm.name, agent_version=agent.version or "", owner=uuid.uuid4(), **fields))


def resume(session: Session, agent: AgentSnapshot, message: Message) -> Job:
    """Store a reply's turn as running again, under a fresh owner token."""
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
    watch_decisions(turn.pk, message.reply, now + HEARTBEAT_TIMEOUT)
    _touch(session)
    return _job(turn, session.user, agent, reply=Reply(message.reply.parts), has_files=session.has_files)


def _touch(session: Session) -> None:
    _update_session(session.pk, session.title, timezone.now())


@prepared.Update
def _update_session(session_id: int, title: str, now: datetime) -> tuple[QuerySet[Session], dict[str, Any]]:
    return Session.objects.filter(pk=session_id), {"title": title, "updated_at": now}


def _job(turn: Turn, user: User, agent: AgentSnapshot, **details: Any) -> Job:
    """A budget that is used up refuses here, which undoes the whole transaction."""
    assert turn.owner
    budgets = budgets_covering(user.payer_id, turn.agent_id)
    prompt = "\n\n".join(filter(None, [fill_prompt(agent.system_prompt, user), agent.client_prompt]))
    agent = replace(agent, user_instructions=_instructions_for(turn, user, agent))
    job = Job(
        turn_id=turn.pk,
        owner=turn.owner,
        started_at=turn.started_at,
        caller=Caller(user),
        agent=replace(agent, llm=within_budgets(budgets, agent.llm), system_prompt=prompt, client_prompt=""),
        budgets=budgets,
        source=turn.source,
        session_id=turn.session_id,
        message_id=turn.message_id,
        **details,
    )
    if not job.reply.open_calls:  # deciding a call costs nothing, and the round after it is checked
        check_budgets(budgets, user.payer_id, agent.llm)
    return job


def _instructions_for(turn: Turn, user: User, agent: AgentSnapshot) -> str:
    """Only in chats. A script's result must not depend on who ran it, and a program sends instructions of its own."""
    is_chat = turn.session_id and turn.source != Source.SCRIPT
    return user.instructions if is_chat and agent.standing_instructions else ""
