"""A reply's sources as OpenAI's annotations."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from agents.runtime.sources import LONGEST_MARKER_CHARS, MARKER, Source, numbers_in
from conversations.chats.sources import SourceList, absolute_url
from conversations.markdown.citations import INDEXED, Citable

_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_IN_A_BASE = re.compile(r"/sources/[0-9]+/")


@dataclass(frozen=True)
class Citation:
    start_index: int
    end_index: int
    title: str
    url: str


def citations_in(text: str, sources: SourceList, origin: str, has_marks: bool) -> list[Citation]:
    """One for each number in each mark. A source with no mark in the text has an empty range at its start."""
    cited = sources.cited if has_marks else [*sources.cited, *sources.uncited]
    by_number = {source.number: source for source in cited if has_marks and not source.is_cited}
    ranges = [
        (by_number[number], mark.span())
        for mark in _marks(text, by_number)
        for number in dict.fromkeys(numbers_in(mark))
        if number in by_number
    ]
    marked = {source for source, _span in ranges}
    for source in (each for each in cited if each not in marked):
        start = text.find(source.url)  # a provider's own citation is a link
        ranges.append((source, (start, start + len(source.url)) if start >= 0 else (0, 0)))
    return [Citation(*span, source.label, _url_of(source, origin)) for source, span in ranges]


def listed_for_program(sources: SourceList, origin: str) -> list[dict[str, Any]]:
    listed = zip(sources.as_json(), [*sources.cited, *sources.uncited], strict=True)
    return [fields | {"url": _url_of(source, origin)} for fields, source in listed]


def without_marks(json_text: str, sources: Citable) -> str:
    """Only within its strings, since `[1]` elsewhere is a list. A mark goes if all its numbers are sources."""

    def cleaned(string: re.Match[str]) -> str:
        text, pieces, start = string[0], [], 0
        for mark in _marks(text, sources):
            if all(number in sources for number in numbers_in(mark)):
                pieces.append(text[start : mark.start()].removesuffix(" "))
                start = mark.end()
        without = "".join([*pieces, text[start:]])
        return text if without == '""' else without  # a value that is only a mark was asked for

    return _JSON_STRING.sub(cleaned, json_text) if sources else json_text


def _marks(text: str, sources: Citable) -> Iterator[re.Match[str]]:
    for mark in MARKER.finditer(text) if sources else ():
        is_bare = mark[0].startswith("[") and not mark["word"]
        if not (is_bare and INDEXED.search(text, max(mark.start() - LONGEST_MARKER_CHARS, 0), mark.start())):
            yield mark


def _url_of(source: Source, origin: str) -> str:
    """A file that came with the request is not kept, so there is no page to show its passage."""
    if source.place and not _IN_A_BASE.search(source.url):
        return f"attachment:{quote(source.title)}" + (f"#page={source.page}" if source.page else "")
    return absolute_url(source, origin)
