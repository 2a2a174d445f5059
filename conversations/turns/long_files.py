"""Attachments that are too long to send. The model gets an outline, and searches or reads the rest."""

import uuid
from collections import defaultdict
from collections.abc import Sequence

from django.db import transaction

from agents.knowledge.index import index_document
from agents.knowledge.outline import outline, start_of
from agents.llm.config import assured_prompt_budget
from agents.models import Document
from agents.runtime.snapshots import LLMSnapshot
from agents.runtime.tokens import estimate_tokens
from chatproject.core.database import DatabaseThreads, query
from conversations.models import Attachment
from conversations.turns.job import Job

MAX_WHOLE_TOKENS = 100_000  # of one message's files, however large the context: every later turn pays for them again
MAX_OUTLINE_TOKENS = 800
NOTE_TOKENS = 60  # what stands for a long file, without its outline

HOW_TO_READ = (
    "[To answer from a file of which only the outline is shown, call search_documents with the words of the question, "
    "or read_document to read it in order.]"
)

# Its own, since a large file takes seconds. Files queue one by one, so a chat with many does not hold up the others.
_worker = DatabaseThreads("long-files", 1)


def room_for_files(llm: LLMSnapshot) -> int:
    """The tokens that one message's files may take. The other half is for the tools, the chat and what follows."""
    return min(assured_prompt_budget(llm) // 2, MAX_WHOLE_TOKENS)


def long_among(attachments: Sequence[Attachment], llm: LLMSnapshot) -> dict[uuid.UUID, int]:
    """Those of one message's files that are not sent whole, each with the tokens that its outline may take.

    The largest go first, until the rest fit. Only stored sizes and the config count, so every turn gets the same.
    """
    sizes = sorted(((each.tokens or 0, each.pk) for each in attachments), reverse=True)
    left = room_for_files(llm) - sum(tokens for tokens, _ in sizes)
    long = []
    for tokens, attachment_id in sizes:
        if left >= 0 or tokens <= NOTE_TOKENS:
            break
        long.append(attachment_id)
        left += tokens - NOTE_TOKENS
    # Half of what is left, since the results of searches need room too.
    return {each: min(max(left, 0) // 2 // len(long), MAX_OUTLINE_TOKENS) for each in long}


def count_as_long(attachments: Sequence[Attachment], llm: LLMSnapshot) -> bool:
    """From now on, since the model refused their message: its context is smaller than we thought. False if none is."""
    long = long_among(attachments, llm)
    whole = [each for each in attachments if each.pk not in long and (each.tokens or 0) > MAX_OUTLINE_TOKENS]
    for attachment in whole:
        attachment.tokens = MAX_WHOLE_TOKENS + 1
    return bool(Attachment.objects.bulk_update(whole, ["tokens"]))


def in_short(attachment: Attachment, outline_tokens: int) -> tuple[str, str]:
    """More attributes for its tag, and what stands for its text. A small model would search for a note in the text."""
    size = f"{attachment.chars:,} characters"
    if attachment.pages:
        size += f", {attachment.pages[-1]['number']:,} {attachment.pages[-1]['kind']}s"
    shown = start_of(attachment.outline, outline_tokens)
    return f' size="{size}" shown="outline only"', f"{shown}…"


async def measure_files(job: Job, messages: list[list[Attachment]]) -> list[Attachment]:
    """Store the size and outline of the branch's files that lack them, and return those that are searched."""
    for attachment in (each for files in messages for each in files if each.tokens is None):
        await _worker.query(_measure, attachment)
    long = {each for files in messages for each in long_among(files, job.agent.llm)}
    # One that was long for an earlier model keeps its document, which replies have cited.
    return [each for files in messages for each in files if each.pk in long or each.document_id]


async def open_documents(attachments: Sequence[Attachment]) -> dict[int, uuid.UUID]:
    """Index those that are not yet. This waits for the first search, so that a reply never waits for it in silence."""
    ids = [attachment.pk for attachment in attachments]
    indexed = Attachment.objects.filter(pk__in=ids, document__index__passage_count__gt=0)
    documents = dict(await query(list, indexed.values_list("document", "pk")))
    for attachment_id in ids:
        if attachment_id not in documents.values():
            documents[await _worker.query(_index, attachment_id)] = attachment_id
    return documents


def files_by_message(job: Job) -> list[list[Attachment]]:
    """Those of the whole branch, oldest first."""
    links = Attachment.messages.through.objects.filter(message__session=job.session_id, message__is_current=True)
    links = links.select_related("attachment").defer("attachment__text", "attachment__outline", "attachment__pages")
    files = defaultdict(list)
    for link in links.order_by("message", "attachment__position"):
        files[link.message_id].append(link.attachment)
    return list(files.values())


def _measure(attachment: Attachment) -> None:
    """Once, so that a later release's estimate changes no chat's past."""
    row = Attachment.objects.filter(pk=attachment.pk, encoding=attachment.encoding)  # or it has been read again
    text, pages = row.values_list("text", "pages").first() or ("", [])
    attachment.tokens = estimate_tokens(text)
    row.update(tokens=attachment.tokens, chars=len(text), outline=outline(text, pages) if text else "")


def _index(attachment_id: uuid.UUID) -> int:
    with transaction.atomic():
        attachment = Attachment.objects.select_for_update().get(pk=attachment_id)
        if not attachment.document:
            attachment.document = Document.objects.create(
                title=attachment.name,
                status=Document.Status.READY,
                media_type=attachment.media_type,
                text=attachment.text,
                pages=attachment.pages,
            )
            attachment.save(update_fields=["document"])
    document = attachment.document
    if not Document.objects.filter(pk=document.pk, index__passage_count__gt=0).exists():
        index_document(document)
    return document.pk
