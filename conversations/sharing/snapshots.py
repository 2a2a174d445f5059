"""From a chat's branch to what a share holds. The preview and the share are both made here, so they are the same."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from django.db.models import Prefetch
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from agents.knowledge.links import holder_in
from agents.runtime.parts import FileRef, Notice, dump_parts
from agents.runtime.sources import Source
from chatproject.core.refusals import Conflict, NotFound, TooLarge
from conversations.models import Attachment, Message, Session, SharedExchange, Status
from conversations.sharing.redaction import Choices, files_in, redacted, with_passages
from conversations.turns.recovery import latest_reply
from conversations.turns.start import title_from

# A share is written in one transaction. These keep that to a fraction of a second.
MAX_MESSAGES = 4000
MAX_CHARS = 20_000_000
_MESSAGES_PER_QUERY = 100


@dataclass(frozen=True)
class Snapshot:
    choices: Choices
    title: str
    agent_name: str
    exchanges: list[SharedExchange]  # not saved
    file_ids: list[str]
    digest: str  # of all but the title, which the owner can type
    last_id: int  # of the last reply in it
    omits_running_reply: bool


def take_snapshot(session: Session, choices: Choices, last_id: int = 0) -> Snapshot:
    """Of the branch that ends with the reply `last_id`, whether or not that is in view, or else of the current one."""
    latest = latest_reply(session)
    exchanges, file_ids = [], set[str]()
    digest, chars = hashlib.sha256(json.dumps([asdict(choices), session.agent.name]).encode()), 0
    omits_running_reply, title = False, ""
    for question, reply in _exchanges(session, last_id or (latest.pk if latest else 0)):
        if reply.status == Status.RUNNING:
            omits_running_reply = True
            break
        exchange = _shared(question, reply, choices, file_ids)
        written = json.dumps([exchange.question, exchange.files, exchange.parts], ensure_ascii=False, sort_keys=True)
        chars += len(written)
        if chars > MAX_CHARS:
            cause = _("This chat is too long to share. The limit is %(limit)s characters, with tools' results.")
            raise TooLarge(cause % {"limit": f"{MAX_CHARS:,}"})
        digest.update(written.encode())
        exchanges.append(exchange)
        last_id, title = reply.pk, title or _title(session, question)
    if not exchanges:
        raise Conflict(_("This chat has no finished reply to share yet."))
    return Snapshot(
        choices,
        title,
        session.agent.name,
        exchanges,
        sorted(file_ids),
        digest.hexdigest(),
        last_id,
        omits_running_reply,
    )


def _exchanges(session: Session, last_id: int) -> Iterator[tuple[Message, Message]]:
    parents = dict(session.messages.values_list("pk", "parent"))
    if last_id and last_id not in parents:
        raise NotFound(_("There is no such message in this chat."))
    branch: list[int] = []
    message_id: int | None = last_id
    while message_id:
        branch.append(message_id)
        message_id = parents[message_id]
    if len(branch) > MAX_MESSAGES:
        cause = _("This chat is too long to share. The limit is %(limit)s messages.")
        raise TooLarge(cause % {"limit": f"{MAX_MESSAGES:,}"})
    branch.reverse()
    files = Prefetch("attachments", Attachment.objects.only("name", "media_type"))
    messages = session.messages.select_related("turn").prefetch_related(files).order_by("pk")
    for start in range(0, len(branch), _MESSAGES_PER_QUERY):
        page = list(messages.filter(pk__in=branch[start : start + _MESSAGES_PER_QUERY]))
        yield from zip(page[::2], page[1::2], strict=False)


def _shared(question: Message, reply: Message, choices: Choices, file_ids: set[str]) -> SharedExchange:
    """Adds the exchange's files to `file_ids`."""
    text = question.content
    files = [FileRef(str(each.pk), each.name, each.media_type) for each in question.attachments.all()]
    if files and not choices.with_files:
        note = ngettext("[%d file was not shared.]", "[%d files were not shared.]", len(files)) % len(files)
        text, files = f"{text}\n\n{note}".lstrip(), []
    if question.delivery:
        text += "\n\n" + _("[The webhook's body was not shared.]")
    parts = redacted(reply.reply, choices)
    if reply.status != Status.COMPLETE:
        parts.append(Notice("unfinished"))
    file_ids.update(file.id for file in [*files, *files_in(parts)])

    def address_of(passage: Source) -> str | None:
        holder = holder_in(passage.url)
        return passage.url if holder.isdecimal() or holder in file_ids else None

    stored_parts = dump_parts(with_passages(parts, address_of))
    return SharedExchange(question=text, files=list(map(asdict, files)), parts=stored_parts, llm=reply.turn.llm)


def _title(session: Session, first: Message) -> str:
    """A title that nobody typed can be a file's name, or the words of a message that has been edited since."""
    opening = session.messages.order_by("pk").first()
    assert opening
    if session.title and session.title != title_from(opening.content or _first_file_name(opening)):
        return session.title
    return title_from(first.content) or _("Shared chat")


def _first_file_name(message: Message) -> str:
    return message.attachments.values_list("name", flat=True).first() or ""
