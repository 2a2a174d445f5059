"""What a turn needs to search documents: the chat's long files, and the numbers that passages have had so far."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from agents.models.agent import may_change_agents
from agents.runtime.builtins import BuiltinTool
from agents.runtime.model import AssistantMessage, Exchange
from agents.runtime.sources import Source, load_sources
from agents.tools.builtin.documents import DocumentTools
from chatproject.core.database import query
from conversations.access import readable_bases
from conversations.models import Attachment, Message
from conversations.turns.job import Job
from conversations.turns.long_files import open_documents


async def document_tools(
    job: Job, history: tuple[Exchange, ...], long_files: Sequence[Attachment]
) -> list[BuiltinTool[Any]]:
    if not job.agent.knowledge and not long_files:
        return []
    sources = job.reply.sources
    if job.session_id:
        sources.follow(await query(_earlier_passages, job), job.reply.text)
    else:
        if job.client_history and job.client_history.passages:
            sources.follow(job.client_history.passages, "")
        for message in (each for exchange in history for each in exchange if isinstance(each, AssistantMessage)):
            sources.avoid_numbers_in(message.text)
    open_attachments = partial(open_documents, long_files) if long_files else None
    return DocumentTools(job.agent, sources, partial(query, _still_readable, job), open_attachments).offered()


def _still_readable(job: Job) -> list[int]:
    base_ids = [base.id for base in job.agent.knowledge]
    if may_change_agents(job.caller.user):  # they may run an old version, whose base no agent has any more
        return base_ids
    return list(readable_bases(job.caller.user).filter(pk__in=base_ids).values_list("pk", flat=True))


def _earlier_passages(job: Job) -> list[Source]:
    """Of the whole branch, also of what has left the context: the text that is still in it may name them."""
    replies = Message.objects.filter(session=job.session_id, pk__lt=job.message_id).current()
    stored = replies.exclude(passages=[]).values_list("passages", flat=True)
    return [source for passages in stored if passages for source in load_sources(passages)]
