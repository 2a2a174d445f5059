"""The files that a program sends with its messages. They are stored only while the turn runs."""

from dataclasses import dataclass, replace
from typing import Any

from django.db.models import QuerySet

from agents.files.results import Content
from agents.runtime.model import Exchange, History, UserMessage
from chatproject.core.deletion import erase
from conversations.models import Attachment
from conversations.turns.job import Job
from conversations.turns.user_messages import user_message


@dataclass(frozen=True)
class ReadFile:
    fields: dict[str, Any]  # of its Attachment
    content: Content


def store_sent_file(file: ReadFile, job: Job) -> Attachment:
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


def _files_of(job: Job) -> QuerySet[Attachment]:
    return Attachment.objects.filter(turn=job.turn_id)
