"""The Markdown export. A reply is Markdown already; everything else is kept from being read as such."""

import json
import re
from collections.abc import Iterable, Iterator

from django.utils import timezone
from django.utils.encoding import iri_to_uri
from django.utils.translation import gettext as _
from markdown_it import MarkdownIt

from agents.runtime.parts import ImageDrawn, Notice
from agents.runtime.reply import Call
from agents.runtime.result_tables import ResultTable
from agents.runtime.sources import Source
from agents.tables.limits import SHOWN_ROWS
from conversations.chats.layout import Layout, Writing
from conversations.chats.notices import notice_text
from conversations.chats.sources import SourceList, absolute_url
from conversations.markdown import with_standard_fences
from conversations.models import Message, Session, Status
from conversations.pages.result_tables import cautions_of, extent_of

_MARKUP = re.compile(r"[\\`*_\[\]<>&#~$|]")
_blocks = MarkdownIt().disable("inline")


def heading(session: Session) -> str:
    started = timezone.localtime(session.created_at).strftime("%Y-%m-%d %H:%M %Z")
    return f"# {_plain(session.display_title)}\n\n{_plain(session.agent.name)}, {started}\n"


def message(session: Session, origin: str, message: Message) -> str:
    speaker = session.agent.name if message.is_reply else _("You")
    blocks = _reply(message, origin) if message.is_reply else _user_message(message)
    return "".join(f"\n{block}\n" for block in (f"## {_plain(speaker)}", *blocks) if block)


def _user_message(message: Message) -> Iterator[str]:
    if message.has_files:
        yield _files(message.attachments.values_list("name", flat=True))
    if message.delivery:
        yield "**{}**".format(_("Data from a webhook"))
        yield _fenced(message.delivery["body"], "text")
    yield _closed(message.content)


def _reply(message: Message, origin: str) -> Iterator[str]:
    for block in Layout(message.reply.parts).blocks:
        match block:
            case Writing(kind="text"):
                yield _closed(with_standard_fences(block.text))
            case Notice():
                yield f"> {_plain(notice_text(block))}"
            case ImageDrawn():
                yield _files([block.file.name])
            case Call():
                yield from _call(block)
    yield from _sources(SourceList.of(message.reply), origin)
    if message.status != Status.COMPLETE:
        yield f"> **{Status(message.status).label}** {_plain(message.turn.error)}".rstrip()


def _sources(listed: SourceList, origin: str) -> Iterator[str]:
    heading, sources = listed.in_short()
    if sources:
        yield f"**{heading}**"
        yield "\n".join(_source(source, origin) for source in sources)


def _source(source: Source, origin: str) -> str:
    return f"- \\[{source.number}\\] [{_plain(source.label)}](<{iri_to_uri(absolute_url(source, origin))}>)"


def _call(call: Call) -> Iterator[str]:
    yield "**{}** {}".format(_("Tool call:"), _plain(call.request.name))
    yield _fenced(json.dumps(call.request.arguments, ensure_ascii=False, indent=2), "json")
    if not call.end:
        return
    yield _outcome(call)
    if call.state != "denied":
        if call.end.table:
            yield from _table(call.end.table)
        else:
            yield _fenced(call.end.result, "text")
        yield _files(file.name for file in call.end.files)


def _table(table: ResultTable) -> Iterator[str]:
    rule = ["--:" if kind == "number" else "---" for kind in table.kinds]
    rows = ([_plain(value or "") for value in row] for row in table.rows[:SHOWN_ROWS])
    yield "\n".join(f"| {' | '.join(cells)} |" for cells in (map(_plain, table.columns), rule, *rows))
    yield from (f"> {_plain(text)}" for text in (extent_of(table), *cautions_of(table)) if text)


def _outcome(call: Call) -> str:
    match call.state:
        case "ok":
            return _("Result:")
        case "error":
            return _("Error:")
        case "skipped":
            return _("Not run:")
        case "denied":
            return _("Denied, so it was not run.")
    return _("Outcome unknown:")


def _files(names: Iterable[str]) -> str:
    return "\n".join("- {} {}".format(_("File:"), _plain(name)) for name in names)


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _fenced(text: str, language: str) -> str:
    fence = "`" * (max(map(len, re.findall("`{3,}", text)), default=2) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def _closed(text: str) -> str:
    """Text that ends inside a code block, as a stopped reply may, would swallow the rest of the chat."""
    text = text.strip("\n")
    if ("```" in text or "~~~" in text) and (last := _blocks.parse(f"{text}\n\nafter")[-1]).type == "fence":
        return f"{text}\n{last.markup}"
    return text
