"""A session's current branch, as the exchanges that a model is sent."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from agents.runtime.model import AssistantMessage, Exchange
from agents.runtime.parts import load_parts
from agents.runtime.reply import Reply
from agents.runtime.snapshots import LLMSnapshot
from agents.runtime.tokens import estimate_exchange_tokens
from chatproject.core import prepared
from conversations.models import Attachment, Message
from conversations.turns.job import Job
from conversations.turns.user_messages import user_message

PAGE = 100


def load_history(job: Job) -> tuple[Exchange, ...]:
    """The exchanges up to the job's own. Reading stops at what the model could hold, however long the chat is."""
    room = _room(job.agent.llm)
    exchanges: list[Exchange] = []
    answer: tuple[AssistantMessage, ...] = ()
    for role, content, parts, attachments in _newest_first(job):
        if role == Message.Role.ASSISTANT:
            answer = Reply(load_parts(parts)).as_messages()
            continue
        exchanges.append((user_message(content, attachments), *answer))
        # The adapter's own measure, or less. So it gets more than fits, trims that, and tells the user.
        room -= estimate_exchange_tokens(exchanges[-1])
        if room < 0 and len(exchanges) > 1:
            break
    return tuple(reversed(exchanges))


def _room(llm: LLMSnapshot) -> float:
    own = llm.context_tokens or float("inf")
    return max(own, _room(llm.fallback)) if llm.fallback else own


def _newest_first(job: Job) -> Iterator[tuple[str, str, list, list[Attachment]]]:
    before = job.message_id
    while page := _page_before.all(job.session_id, before):
        attached: dict[int, list[Attachment]] = {row[0]: [] for row in page}
        for link in _attachment_links.all(set(attached)):
            attached[link.message_id].append(link.attachment)
        for before, role, content, parts in page:
            yield role, content, parts, attached[before]
        if len(page) < PAGE:
            return


@prepared.Select
def _page_before(session_id: int, message_id: int) -> QuerySet[Message, tuple[int, str, str, list]]:
    branch = Message.objects.filter(session=session_id, pk__lt=message_id).current().reverse()
    return branch.values_list("pk", "role", "content", "parts")[:PAGE]


@prepared.Select
def _attachment_links(message_ids: set[int]) -> QuerySet[Any]:
    links = Attachment.messages.through.objects.filter(message__in=message_ids)
    return links.select_related("attachment").order_by("attachment__position", "attachment__created_at")
