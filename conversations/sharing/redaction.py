"""What a share keeps of a reply. Parts are built anew from chosen fields, so a field that is added later stays out."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from django.urls import reverse
from django.utils.translation import gettext as _

from agents.runtime.builtins import BUILT_IN
from agents.runtime.parts import (
    FileRef,
    ImageDrawn,
    Notice,
    Part,
    RoundEnded,
    SourcesAdded,
    Text,
    ToolEnded,
    ToolRequested,
    ToolStarted,
)
from agents.runtime.reply import NOT_RUN, OUTCOME_UNKNOWN, Call, Reply, merged, not_run
from agents.runtime.sources import Place, Source
from conversations.chats.sources import SourceList

# These stand for a result, so a copy's model reads them.
LEFT_OUT = "[This call comes from a shared chat, which left out its details.]"
_WITHOUT_RESULT = {
    "denied": "This call was not approved, so it was not run.",
    "skipped": NOT_RUN,
    "unknown": OUTCOME_UNKNOWN,
}


@dataclass(frozen=True)
class Choices:
    with_tools: bool = False  # their arguments and results
    with_files: bool = False

    @property
    def with_files_of_tools(self) -> bool:
        """Such a file is a result too."""
        return self.with_tools and self.with_files


def redacted(reply: Reply, choices: Choices) -> list[Part]:
    """Reasoning is never kept, since it quotes the system prompt and results. Every call that is kept has ended."""
    parts: list[Part] = []
    for part in reply.parts:
        match part:
            case Text():
                parts.append(Text(part.text))
            case RoundEnded(outcome="complete" | "cut"):
                parts.append(RoundEnded())  # it only marks where a message to the model ends
            case ToolRequested():
                parts += _call(reply.calls[part.call_id], choices)
            case ImageDrawn():
                parts.append(ImageDrawn(part.file, part.copy) if choices.with_files else Notice("image_left_out"))
            case Notice(code="image_left_out" | "unfinished"):  # in a copy that is shared in its turn
                parts.append(Notice(part.code))
            case SourcesAdded():
                parts.append(SourcesAdded(part.sources))
    return merged(parts)


def _call(call: Call, choices: Choices) -> Iterator[Part]:
    request, end = call.request, call.ending()
    is_built_in = request.service_id == BUILT_IN
    if request.is_withheld:
        choices = Choices()
    if not is_built_in:
        shows_result = choices.with_tools
    else:  # the others return passages or parts of the chat, which a reader may not be allowed to see
        shows_result = request.name == "query_tables" and choices.with_files_of_tools
    shows_arguments = shows_result or (choices.with_tools and is_built_in and request.name == "search_documents")
    yield ToolRequested(
        call_id=call.id,
        offered_name=request.offered_name,
        name=request.name,
        service=request.service,
        service_id=request.service_id,
        arguments=request.arguments if shows_arguments else {},
        read_only=request.read_only,
        is_withheld=not shows_arguments,
    )
    if call.started:
        yield ToolStarted(call.id)
    if call.state in ("awaiting_approval", "queued") and call.approved is not False:
        yield not_run(call)
    elif end.outcome in _WITHOUT_RESULT:  # its own text can hold an approver's comment
        yield ToolEnded(call.id, _WITHOUT_RESULT[end.outcome], end.outcome)
    elif shows_result:
        yield _result(end, choices)
    else:
        passages = tuple(source for source in end.sources if source.place)
        yield ToolEnded(call.id, LEFT_OUT, end.outcome, sources=passages)


def _result(end: ToolEnded, choices: Choices) -> ToolEnded:
    kept = ToolEnded(end.call_id, end.result, end.outcome, whole_chars=end.whole_chars, sources=end.sources)
    if choices.with_files_of_tools:
        return replace(kept, files=end.files, images=end.images, whole_file=end.whole_file, table=end.table)
    result = end.result
    for file in end.files:  # the server has put notes in brackets where each was
        result = re.sub(rf"\[[^\[\]\n]{{0,80}}{re.escape(file.name)}[^\[\]\n]*\]", "[A file was not shared.]", result)
    return replace(kept, result=result)


def files_in(parts: list[Part]) -> list[FileRef]:
    found: list[FileRef] = []
    for part in parts:
        if isinstance(part, ToolEnded):
            found += [*part.files, *part.images]
        elif isinstance(part, ImageDrawn):
            found += filter(None, [part.file, part.copy])
    return found


def with_file_ids(parts: list[Part], new_ids: dict[str, str]) -> list[Part]:
    """The same parts, naming copies of their files."""

    def moved(file: FileRef) -> FileRef:
        return replace(file, id=new_ids[file.id])

    def rewritten(part: Part) -> Part:
        if isinstance(part, ImageDrawn):
            return ImageDrawn(moved(part.file), moved(part.copy) if part.copy else None)
        if isinstance(part, ToolEnded):
            files, images = tuple(map(moved, part.files)), tuple(map(moved, part.images))
            return replace(part, files=files, images=images, whole_file=new_ids.get(part.whole_file, ""))
        return part

    return list(map(rewritten, parts))


def with_passages(parts: list[Part], address_of: Callable[[Source], str | None]) -> list[Part]:
    """Each passage gets the address at which it opens. Of one that has none, only its number stays, if it is cited."""
    reply = Reply(parts)
    addresses = {source: address_of(source) for source in reply.sources.all if source.place}
    cited = [] if all(addresses.values()) else SourceList.of(reply).cited

    def shown(sources: tuple[Source, ...]) -> Iterator[Source]:
        for source in sources:
            if not source.place:
                yield source
            elif address := address_of(source):
                yield replace(source, url=address)
            elif any(each.number == source.number for each in cited):
                yield _withheld(source.number)

    return [
        replace(part, sources=tuple(shown(part.sources))) if isinstance(part, ToolEnded | SourcesAdded) else part
        for part in parts
    ]


def _withheld(number: int) -> Source:
    """It holds the number, so that no later passage of a copy gets it and seems to be what the text cites."""
    url = reverse("source_withheld", args=[number])
    return Source(number=number, title=_("A source that is not open to you"), url=url, place=Place(0, 0, 0))
