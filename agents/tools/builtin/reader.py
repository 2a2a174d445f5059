"""read_result: searching and paging through a result that the model sees a part of, or through earlier messages."""

import asyncio
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from pydantic import BaseModel, Field

from agents.runtime.builtins import BuiltinTool
from agents.runtime.excerpts import head_of, id_in
from agents.runtime.tokens import estimate_tokens
from agents.runtime.tools import ToolResult
from agents.tools.builtin.text_search import Span, exact_matches, similar_places, surroundings

PAGE_CHARS = 20_000
MATCHES_CHARS = 6000
MAX_QUERY_CHARS = 500
_ENOUGH_PLACES = 4  # with fewer exact matches, places with similar words fill up

DESCRIPTION = (
    "Read a tool result, or earlier messages, that you were shown only in part. "
    "Give a query to search it, or an offset to read on from there."
)
UNKNOWN = "There is no result with that id in this chat. Use the id from the note on a shortened result."
# Alone, since a small model that searched for no reason would take any other words for the answer.
NEVER_SAID = "[These words were not used earlier in the chat. Answer from your own knowledge, if you can.]"


class Arguments(BaseModel):
    id: str
    query: str = Field("", description="Exact text, or a few words")
    offset: int = Field(0, ge=0, description="In characters")


@dataclass(frozen=True)
class Readable:
    text: str
    headings: tuple[tuple[int, str], ...] = ()  # where each message or result in it starts, and what that is
    is_chat: bool = False
    unsearched: tuple[str, ...] = ()  # the ids of results of which it holds only the start and the end

    def heading_at(self, offset: int) -> tuple[int, str]:
        passed = bisect_right(self.headings, offset, key=lambda heading: heading[0])
        return self.headings[passed - 1] if passed else (0, "")

    def around(self, match: Span) -> Span:
        """Nothing of the message before, or the place would go under that one's heading."""
        place, (start, _heading) = surroundings(self.text, match), self.heading_at(match.start)
        return Span(max(place.start, start), place.end)


def reader_tool(
    find: Callable[[str], Awaitable[Readable | None]], context_tokens: Callable[[], int | None]
) -> BuiltinTool[Arguments]:
    """`find` gives the text behind an id, and decides what is in reach."""

    async def run(arguments: Arguments) -> ToolResult:
        readable = await find(id_in(arguments.id))
        if readable is None:
            return ToolResult(UNKNOWN, "error")
        return await asyncio.to_thread(read, readable, arguments.query, arguments.offset, context_tokens())

    return BuiltinTool("read_result", DESCRIPTION, Arguments, run)


def read(readable: Readable, query: str, offset: int, context_tokens: int | None = None) -> ToolResult:
    text, query = readable.text, query.strip()
    if offset and offset >= len(text):
        return ToolResult(f"The offset is past the end: there are {len(text)} characters.", "error")
    if len(query) > MAX_QUERY_CHARS:
        return ToolResult(f"The query is too long. Give at most {MAX_QUERY_CHARS} characters.", "error")
    chars = _page_chars(text[offset : offset + PAGE_CHARS], context_tokens)
    if query:
        return ToolResult(_search(readable, query, offset, min(chars, MATCHES_CHARS)), "ok")
    page = head_of(text[offset : offset + chars + 1], chars)
    end = offset + len(page)
    after = f"[There is more. Read on with offset {end}.]" if end < len(text) else "[This is the end.]"
    start, heading = readable.heading_at(offset)
    source = f", beginning in {heading}" if heading and start < offset else ""
    return ToolResult(f"[Characters {offset} to {end} of {len(text)}{source}]\n{page}\n{after}", "ok")


def _page_chars(sample: str, context_tokens: int | None) -> int:
    """A page takes at most a quarter of the context."""
    if not context_tokens or not sample:
        return PAGE_CHARS
    return max(min(len(sample) * context_tokens // 4 // estimate_tokens(sample), PAGE_CHARS), 1000)


def _search(readable: Readable, query: str, offset: int, chars: int) -> str:
    text = readable.text
    phrase = query[1:-1] if len(query) > 2 and query[0] == query[-1] == '"' and query not in text else query
    places, total, next_offset = _exact_places(readable, exact_matches(text, phrase, offset), chars)
    scope = f"from offset {offset} on" if offset else f"in all {len(text)} characters"
    lines = [f"[Matches of this exact text, in any case, {scope}: {total}]"]
    lines += [_quoted(readable, place) for place in places]
    if next_offset:
        lines.append(f"[More matches follow. For those, repeat the query with offset {next_offset}.]")
    elif len(places) < _ENOUGH_PLACES:
        chars -= sum(place.end - place.start for place in places)
        similar: list[Span] = []
        for place in similar_places(text, query, offset, 3 * _ENOUGH_PLACES):
            is_wanted = len(places) + len(similar) < _ENOUGH_PLACES and place.end - place.start <= chars
            if is_wanted and not any(map(place.overlaps, places + similar)):
                similar.append(place)
                chars -= place.end - place.start
        if similar:
            lines += ["[The best places with similar words:]", *(_quoted(readable, place) for place in similar)]
        elif not places and readable.is_chat and not (offset or readable.unsearched):
            return NEVER_SAID
        elif not places:
            lines.append("[Nor are there similar words. Try others, or leave the query out to read it in order.]")
    if readable.unsearched:
        lines.append(f"[These results were too long to search as well. Try each id: {', '.join(readable.unsearched)}]")
    return "\n".join(lines)


def _exact_places(readable: Readable, matches: Iterable[Span], chars: int) -> tuple[list[Span], int, int]:
    """The places that fit, the number of all matches, and where the first that is not shown starts, or 0."""
    places: list[Span] = []
    total = next_offset = 0
    for match in matches:
        total += 1
        if next_offset or (places and match.end <= places[-1].end):
            continue
        place = readable.around(match)
        joins = bool(places) and place.start <= places[-1].end
        chars -= place.end - (places[-1].end if joins else place.start)
        if chars < 0 and places:
            next_offset = match.start
        elif joins:
            places[-1] = Span(places[-1].start, place.end)
        else:
            places.append(place)
    return places, total, next_offset


def _quoted(readable: Readable, place: Span) -> str:
    _start, heading = readable.heading_at(place.start)
    source = f", in {heading}" if heading else ""
    return f"[At offset {place.start}{source}]\n{readable.text[place.start : place.end].strip()}"
