"""The tables of a turn's branch: their names, what the model is told of them, and their rows."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from django.core.files.base import ContentFile

from agents.files.isolation import read_isolated
from agents.files.results import Content, Unreadable
from agents.files.tables.description import Table, load_table
from agents.tables.catalog import NamedTable, description, named_tables
from chatproject.core.database import query, transact
from conversations.models import AttachedTable, Attachment
from conversations.turns.job import Job
from conversations.turns.long_files import room_for_files

MAX_DESCRIPTION_CHARS = 12_000  # of one file. Every later request carries it


async def open_tables(job: Job, messages: list[list[Attachment]]) -> list[NamedTable]:
    """`messages` has the files of each message of the branch. This brings their `tables_text` up to date."""
    if all(each.is_image for files in messages for each in files):
        return []
    for attachment in (each for files in messages for each in files):
        if attachment.tables_text is None and PurePosixPath(attachment.name).suffix.lower() in {".csv", ".tsv"}:
            await _find_tables(attachment)
    return await query(_describe, job, messages)


async def load_rows(tables: Sequence[NamedTable]) -> list[bytes]:
    stored = AttachedTable.objects.filter(pk__in=[each.key for each in tables]).values_list("pk", "parquet")
    parquets = dict(await query(list, stored))
    if len(parquets) < len(tables):
        return []
    return [bytes(parquets[each.key]) for each in tables]


def _describe(job: Job, messages: list[list[Attachment]]) -> list[NamedTable]:
    stored: dict[object, dict[int, Table]] = defaultdict(dict)
    rows = AttachedTable.objects.filter(attachment__in=[each.pk for files in messages for each in files])
    for attachment_id, key, fields in rows.order_by("pk").values_list("attachment", "pk", "description"):
        stored[attachment_id][key] = load_table(fields)
    tables: list[NamedTable] = []
    taken: set[str] = set()
    for files in messages:
        with_tables = [each for each in files if each.pk in stored]
        for attachment in with_tables:
            named = named_tables(str(attachment.pk), attachment.name, stored[attachment.pk], taken)
            tables += named
            # At a character for each token, they take under half of the room that the message's files have.
            room = min(room_for_files(job.agent.llm) // len(with_tables), MAX_DESCRIPTION_CHARS)
            text = description(named, room, can_query=bool(job.agent.max_rounds))
            if text != attachment.tables_text:
                Attachment.objects.filter(pk=attachment.pk).update(tables_text=text)
    return tables


async def _find_tables(attachment: Attachment) -> None:
    """In a file that 0.1.0 stored as text only."""
    text = await query(Attachment.objects.values_list("text", flat=True).get, pk=attachment.pk)
    file = ContentFile(text.encode("utf-8-sig"), attachment.name)
    try:
        content = await asyncio.to_thread(read_isolated, attachment.user_id, file, for_chat=True)
    except Unreadable as problem:
        if problem.cause == "busy":  # this turn has the text, and the next tries again
            return
        content = Content(attachment.media_type)
    await transact(_keep, attachment, content)


def _keep(attachment: Attachment, content: Content) -> None:
    if Attachment.objects.filter(pk=attachment.pk, tables_text=None).update(tables_text=""):
        attachment.keep_tables(content)
