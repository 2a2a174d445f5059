"""A session's current branch, as the exchanges that a model is sent."""

import json
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from agents.runtime.excerpts import STUB_CHARS
from agents.runtime.model import Exchange, History, Settled, UserMessage, calls_in
from agents.runtime.parts import load_parts
from agents.runtime.reply import Reply
from agents.runtime.snapshots import LLMSnapshot
from agents.runtime.windows import Window, window_for
from chatproject.core import prepared
from chatproject.core.recent import Recent
from conversations.models import Attachment, Message
from conversations.turns.job import Job
from conversations.turns.user_messages import user_message, with_delivery

PAGE = 100
_MOST_CHARS_PER_TOKEN = 7  # so that more is read than fits, and the choice of a cut is left to the adapter
_REFILL_CHARS_PER_TOKEN = 2.5  # so that messages can fill half of the room, should all results be shortened

# Of memory, as measured.
_BYTES_PER_CHAR = 2  # in a text and in its JSON
_MORE_BYTES_PER_WIDE_CHAR = 3  # one emoji makes every character of its text wide
_BYTES_PER_CONTAINER = 150  # a list or an object in a call's arguments
_BYTES_PER_MESSAGE = 4000


@dataclass(frozen=True)
class StoredExchange:
    number: int  # the id of its user's message
    exchange: Exchange
    windows: list[Window]
    is_first: bool
    least_chars: int  # that a model is sent of it
    reply_hash: int  # of the reply's parts as they are stored
    memory_bytes: int  # roughly, once it has been sent


# What each chat's last turn read, with all that has been worked out from it (agents/runtime/memos.py). It cannot be
# stale or another chat's: each turn reads its rows afresh, and takes an exchange from here only if they still match.
_last_read: Recent[list[StoredExchange]] = Recent(48 * 2**20, lambda read: sum(each.memory_bytes for each in read))


def load_history(job: Job) -> History:
    """The exchanges up to the job's own. Reading stops at what the model has room for, however long the chat is."""
    assert job.session_id and job.message_id
    llms = job.agent.llm.with_fallbacks
    waiting = [llm for llm in llms if llm is llms[0] or not _holds_less(llm, llms[0])]
    read: list[StoredExchange] = []
    windows, chars, has_unread = job.reply.windows, 0, False
    for stored in exchanges_newest_first(
        job.session_id, job.message_id, job.agent.llm, _last_read.get(job.session_id) or ()
    ):
        read.append(stored)
        windows += stored.windows
        if len(read) > 1:  # a long new message must not keep the rest from being read
            chars += stored.least_chars
        waiting = [llm for llm in waiting if not _has_enough(llm, windows, stored.number, chars)]
        if not waiting and not stored.is_first:
            has_unread = True
            break
    if len(read) > 1:
        _last_read.keep(job.session_id, read)
    has_copied_files = job.has_files and bool(_a_copied_file.all(job.session_id))
    return History(tuple(each.exchange for each in reversed(read)), tuple(windows), has_unread, has_copied_files)


def exchanges_newest_first(
    session_id: int, before: int, llm: LLMSnapshot, read_earlier: Sequence[StoredExchange] = ()
) -> Iterator[StoredExchange]:
    known = {each.number: each for each in read_earlier}
    reply_json = "[]"
    while page := _page_before.all(session_id, before):
        attached: dict[int, list[Attachment]] = {row[0]: [] for row in page}
        for link in _attachment_links.all(set(attached)):
            attached[link.message_id].append(link.attachment)
        for before, parent_id, role, content, parts_json, delivery, is_copied in page:
            if role == Message.Role.ASSISTANT:
                reply_json = parts_json
                continue
            question = replace(user_message(content, attached[before], llm), id=before, is_copied=bool(is_copied))
            if delivery:
                question = with_delivery(question, delivery)
            earlier = known.get(before)
            if earlier and earlier.exchange[0] == question and earlier.reply_hash == hash(reply_json):
                yield earlier
            else:
                yield _parsed(question, reply_json, is_first=not parent_id)
        if len(page) < PAGE:
            return


def _parsed(question: UserMessage, reply_json: str, is_first: bool) -> StoredExchange:
    reply = Reply(load_parts(json.loads(reply_json)))
    exchange = Settled([question, *reply.as_messages()])
    memory_bytes = _memory_bytes(exchange, reply_json)
    return StoredExchange(
        question.id, exchange, reply.windows, is_first, _least_chars(exchange), hash(reply_json), memory_bytes
    )


def _memory_bytes(exchange: Exchange, reply_json: str) -> int:
    texts = [message.text for message in exchange] + [call.result for call in calls_in(exchange)]
    return (
        (len(exchange[0].text) + len(reply_json)) * _BYTES_PER_CHAR
        + sum(len(text) for text in texts if not text.isascii()) * _MORE_BYTES_PER_WIDE_CHAR
        + (reply_json.count("{") + reply_json.count("[")) * _BYTES_PER_CONTAINER
        + len(exchange) * _BYTES_PER_MESSAGE
    )


def _holds_less(fallback: LLMSnapshot, usual: LLMSnapshot) -> bool:
    """Then what is read for the usual model fills at least half of its room too."""
    return bool(fallback.context_tokens and usual.context_tokens and fallback.context_tokens <= usual.context_tokens)


def _has_enough(llm: LLMSnapshot, windows: list[Window], oldest: int, chars: int) -> bool:
    window = window_for(llm, windows)
    if oldest <= window.cut.start[0]:
        return chars >= (window.budget_tokens or 0) * _REFILL_CHARS_PER_TOKEN
    return llm.context_tokens is not None and chars > llm.context_tokens * _MOST_CHARS_PER_TOKEN


def _least_chars(exchange: Exchange) -> int:
    calls = calls_in(exchange)
    return sum(len(message.text) for message in exchange) + sum(min(call.size, STUB_CHARS) for call in calls)


@prepared.Select
def _page_before(session_id: int, message_id: int) -> QuerySet[Message, tuple[int, int, str, str, str, Any, Any]]:
    branch = Message.objects.filter(session=session_id, pk__lt=message_id).current().reverse()
    branch = branch.annotate(parts_json=Cast("parts", TextField()))
    return branch.values_list("pk", "parent", "role", "content", "parts_json", "delivery", "is_copied")[:PAGE]


@prepared.Select
def _attachment_links(message_ids: set[int]) -> QuerySet[Any]:
    links = Attachment.messages.through.objects.filter(message__in=message_ids)
    return (
        links.select_related("attachment")
        .defer("attachment__text")
        .order_by("attachment__position", "attachment__created_at")
    )


@prepared.Select
def _a_copied_file(session_id: int) -> QuerySet[Attachment, tuple[uuid.UUID]]:
    files = Attachment.objects.filter(session=session_id, messages__is_copied=True, messages__is_current=True)
    return files.order_by().values_list("pk")[:1]
