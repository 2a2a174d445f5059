"""A turn for a program that sends the whole conversation, with its files and the results of its own tools."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from agents.files.results import Content
from agents.runtime.model import Exchange, History, UserMessage
from agents.runtime.snapshots import AgentSnapshot
from chatproject.accounts.models import User
from chatproject.core.database import query
from chatproject.core.deletion import erase
from chatproject.core.refusals import Conflict
from conversations.models import Attachment, Source, Turn
from conversations.turns import handovers
from conversations.turns.client_history import ClientHistory
from conversations.turns.handovers import Handovers
from conversations.turns.job import Job
from conversations.turns.start import prepare_stateless
from conversations.turns.user_messages import user_message

SWEEP_SECONDS = 600
_STALLED_AFTER = timedelta(minutes=10)  # a turn that only lost its database for a while still needs its files


@dataclass(frozen=True)
class ReadFile:
    fields: dict[str, Any]  # of its Attachment
    content: Content


@dataclass(frozen=True, kw_only=True)
class ClientRequest:
    user: User
    agent_id: int
    agent: AgentSnapshot
    history: ClientHistory
    files: Mapping[int, Sequence[ReadFile]]  # by the position of their exchange


def prepare_client_turn(request: ClientRequest) -> Job:
    user, history = request.user, request.history
    turn_key = history.carrier.turn_key if history.carrier.brings_results else ""
    job = prepare_stateless(user, request.agent, (), Source.OPENAI, request.agent_id, turn_key)
    rows = Handovers(user.pk, request.agent_id)
    if turn_key:
        # The user's row is locked now. It was not while the history was read, so another request may have added to it.
        others = Turn.objects.alive().filter(user=user, request_key=turn_key).exclude(pk=job.turn_id)
        if others.exists() or rows.chars([turn_key]) != history.stored_chars.get(turn_key, 0):
            raise Conflict("The agent is still working on this turn, for an earlier request. Try again.")
    if history.stored_chars:
        rows.note_used(list(history.stored_chars))
    return replace(
        job,
        history=tuple(history.exchanges),
        client_history=history,
        sent_files={at: [_store(file, job) for file in files] for at, files in request.files.items()},
        long_results=history.long_results,
        images=history.images,
    )


def _store(file: ReadFile, job: Job) -> Attachment:
    """Searching and SQL work on rows, so the text is stored while the turn runs. The file itself never is."""
    attachment = Attachment.objects.create(user_id=job.user_id, turn_id=job.turn_id, **file.fields)
    attachment.keep_tables(file.content)
    return attachment


def with_sent_files(job: Job) -> History:
    assert job.history
    exchanges: list[Exchange] = list(job.history)
    stored = _files_of(job).defer("text").in_bulk()  # the turn has measured and described them since
    for at, files in job.sent_files.items():
        question, *rest = exchanges[at]
        assert isinstance(question, UserMessage)
        with_files = user_message(question.text, [stored[each.pk] for each in files], job.agent.llm)
        exchanges[at] = (replace(question, text=with_files.text), *rest)
    return History(tuple(exchanges))


async def forget_sent_files(job: Job) -> None:
    await erase(_files_of(job))


async def sweep_client_turns() -> None:
    """Delete expired handovers, and the files of turns whose process died."""
    left = Attachment.objects.filter(turn__isnull=False, turn__heartbeat_at__lt=timezone.now() - _STALLED_AFTER)
    for rows in (handovers.expired(), left):
        if await query(rows.exists):
            await erase(rows)


def _files_of(job: Job) -> QuerySet[Attachment]:
    return Attachment.objects.filter(turn=job.turn_id)
