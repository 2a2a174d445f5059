"""What a reply can cite, and the numbers by which it does. See docs/sources.md."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from django.utils.translation import gettext as _
from pydantic import TypeAdapter

_NUMBER = "[1-9][0-9]{0,4}"
# [1], [1, 2], [1-3], 【1】, [Source 1], [1, p. 4], and the 【1†L3-L5】 of OpenAI's open models.
MARKER = re.compile(
    rf"[\[【［](?P<word>(?:[Ss]ources?|[Pp]assages?):? ?)?(?P<numbers>{_NUMBER}(?: ?[,;，、–-] ?{_NUMBER}){{0,19}})"
    r"(?P<page>, (?:p\.|page) ?[0-9]{1,5})?(?:†[^\]】\n]{0,40})?[\]】］]"
)
LONGEST_MARKER_CHARS = 250
_NUMBER_OR_RANGE = re.compile("([0-9]+)(?: ?[–-] ?([0-9]+))?")
_WIDEST_RANGE = 20


def numbers_in(marker: re.Match[str]) -> list[int]:
    numbers: list[int] = []
    for first, last in _NUMBER_OR_RANGE.findall(marker["numbers"]):
        start, end = int(first), int(last or first)
        if 0 <= end - start <= _WIDEST_RANGE:
            numbers += range(start, end + 1)
    return numbers


@dataclass(frozen=True, slots=True)
class Place:
    """Where a passage is in a document's text."""

    document_id: int
    start: int
    end: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    """A passage, or a web page that a provider names. Parts hold these, so they are a stored format."""

    number: int = 0  # 0 until it has one
    title: str
    url: str  # a passage's is a path on this server
    place: Place | None = None
    page: int | None = None
    page_kind: str = "page"  # or slide, or sheet
    section: str = ""  # a passage's heading, or a web page's host
    is_cited: bool = False  # on its provider's word. The text has a link to such a source, and not its number

    @property
    def detail(self) -> str:
        """What tells it from another source of the same title."""
        pages = {"page": _("page %s"), "slide": _("slide %s"), "sheet": _("sheet %s")}
        page = pages[self.page_kind] % self.page if self.page else ""
        return " · ".join(filter(None, [page, self.section]))

    @property
    def label(self) -> str:
        return f"{self.title} ({self.detail})" if self.detail else self.title

    def as_json(self) -> dict[str, Any]:
        fields = {"number": self.number, "title": self.title, "url": self.url}
        return fields | ({"page": self.page} if self.page else {})


_stored: TypeAdapter[list[Source]] = TypeAdapter(list[Source])


def dump_sources(sources: list[Source]) -> list[dict[str, Any]]:
    return _stored.dump_python(sources, mode="json")


def load_sources(stored: list[dict[str, Any]]) -> list[Source]:
    return _stored.validate_python(stored)


class Sources:
    """Those of one reply. A passage keeps its number throughout a chat's branch, and no other passage gets it."""

    def __init__(self) -> None:
        self.by_number: dict[int, Source] = {}  # what a number in the text stands for, where that is certain
        self._own: dict[tuple[int, str], Source] = {}
        self._passages: dict[int, Source] = {}  # of the whole branch, and those whose call has not ended yet
        self._numbers: dict[str, int] = {}  # by url
        self._claimed: dict[int, str] = {}
        self._highest = 0
        self._has_earlier = False
        self._last_text = ""

    @property
    def all(self) -> list[Source]:
        return sorted(self._own.values(), key=lambda source: source.number)

    def add(self, sources: Iterable[Source]) -> None:
        """Take those of one of the reply's parts."""
        for source in sources:
            self._own[source.number, source.url] = source
            self._note(source)
            if source.is_cited:
                continue
            # A provider counts from 1 in each request, so a continued reply can have two meanings for a number.
            if self._claimed.setdefault(source.number, source.url) == source.url:
                self.by_number[source.number] = source
            else:
                self._claimed[source.number] = ""
                self.by_number.pop(source.number, None)

    def follow(self, earlier: Iterable[Source], text_so_far: str) -> None:
        """Go on from the passages of the replies before this one."""
        for source in earlier:
            self._note(source)
            self._has_earlier = True
        self._last_text = text_so_far[-LONGEST_MARKER_CHARS:]

    def avoid_numbers_in(self, text: str) -> None:
        """For an earlier reply of which only the text is known."""
        for marker in MARKER.finditer(text):
            self._highest = max([self._highest, *numbers_in(marker)])

    def numbered(self, source: Source) -> Source:
        if not source.number:
            source = replace(source, number=self._numbers.get(source.url) or self._highest + 1)
        self._note(source)
        return source

    def passage(self, number: int) -> Source | None:
        return self._passages.get(number)

    def recalled_by(self, text: str) -> tuple[Source, ...]:
        """The passages of earlier replies that the next piece of this one's text is the first to name."""
        if not self._has_earlier:
            return ()
        text = self._last_text + text
        self._last_text = text[-LONGEST_MARKER_CHARS:]
        named = {number for marker in MARKER.finditer(text) for number in numbers_in(marker)}
        return tuple(self._passages[number] for number in sorted(named - self._claimed.keys()) if self.passage(number))

    def _note(self, source: Source) -> None:
        self._highest = max(self._highest, source.number)
        self._numbers[source.url] = source.number
        if source.place:
            self._passages[source.number] = source
