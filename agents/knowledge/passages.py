"""Cuts a text in light Markdown into passages, at the ends of its sentences and never across a heading or a page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import regex

PASSAGE_SIZE = 1000
MAX_SENTENCE_CHARS = 400
MAX_HEADING_CHARS = 200
MAX_TABLE_HEADER_CHARS = 1000

_SENTENCE_END = regex.compile(
    r"""
      ^\|.*\n+                                       # a row, whatever it holds
    | (?<!\b\p{L}|^[\d.]{1,9})[.!?…।؟]["'”’)\]]*\s+   # not an initial, "e.g." or a clause's number
    | [。！？；][”’」』）]*\s*
    | \n\s*\n
    | \n(?=[ \t]*(?:[-*+|>\#]|\d+[.)]))               # a list item, a row or a heading. Other lines may be wrapped
    """,
    regex.VERBOSE | regex.MULTILINE,
)
_HEADING_OR_FENCE = regex.compile(r"^(?:(?P<marks>#{1,6})[ \t]+(?P<words>\S.*)|[ ]{0,3}(?P<fence>```|~~~))", regex.M)
# The line with which a reader starts each page.
_LABEL = regex.compile(r"\[(?P<kind>Page|Slide|Sheet) \d+(?:: (?P<name>.+)|,.+)?\]\n+")
_TABLE_RULE = regex.compile(r"\|[-:| ]*-[-:| ]*")
_DENSE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]+")


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    headings: tuple[str, ...] = ()  # the outermost first
    table_header: str = ""  # if it starts among a table's rows
    continues: bool = False  # whether the span before it is under the same heading, on the same page


def split(text: str, page_starts: Sequence[int] = ()) -> list[Span]:
    """The passages of a text, in order. Together they hold all of it that is not blank."""
    sections = dict(_sections(text))
    for start in page_starts:
        if not (label := _LABEL.match(text, start)):
            continue
        if label.end() in sections:  # the label alone would be a passage, under the last page's heading
            sections[start] = sections.pop(label.end())
        elif label["kind"] != "Page":  # no section goes on from one slide or sheet to the next
            sections[start] = (label["name"],) if label["name"] else ()
    spans: list[Span] = []
    headings: tuple[str, ...] = ()
    for start, end in pairwise(sorted({0, *sections, *page_starts, len(text)})):
        headings = sections.get(start, headings)
        section, header = text[start:end], ""
        if section.isspace():
            continue
        for first, last in pairwise(_cuts(section)):
            spans.append(Span(start + first, start + last, headings, header, continues=first > 0))
            header = table_header(section[first : last + 1], last - first, header)
    return spans


def size(text: str) -> int:
    """A text's length, with a Chinese, Japanese or Korean character as two, since it says more."""
    if text.isascii():
        return len(text)
    return len(text) + sum(map(len, _DENSE.findall(text)))


def sentences(text: str) -> Iterator[tuple[int, int]]:
    """Where each sentence, list item or row starts and ends, with the space after it. Long ones come in parts."""
    start = 0
    for end in _sentence_ends(text):
        while end - start > MAX_SENTENCE_CHARS:
            cut = _break_between(text, start + MAX_SENTENCE_CHARS // 4, start + MAX_SENTENCE_CHARS * 3 // 4)
            yield start, cut
            start = cut
        if end > start:
            yield start, end
            start = end


def table_header(text: str, at: int, inherited: str) -> str:
    """The header of the table among whose rows `at` is. `inherited` is that of the text's own start."""
    lines = text[: at + 1].split("\n")
    for number in reversed(range(len(lines))):
        if number == 0 and inherited:
            return inherited
        if not lines[number].startswith("|"):
            break
        if 0 < number < len(lines) - 1 and _TABLE_RULE.fullmatch(lines[number].strip()):
            return f"{lines[number - 1]}\n{lines[number]}"[:MAX_TABLE_HEADER_CHARS]
    return ""


def _sentence_ends(text: str) -> Iterator[int]:
    for match in _SENTENCE_END.finditer(text):
        yield match.end()
    yield len(text)


def _break_between(text: str, first: int, last: int) -> int:
    for mark in ("\n", "; ", ", ", "，", "、", " "):
        at = text.rfind(mark, first, last)
        if at >= 0:
            return at + len(mark)
    return last


def _sections(text: str) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Where each section starts, and its headings. A heading with no text joins a deeper one that follows it."""
    path: dict[int, str] = {}
    start, last_end, fence = 0, 0, ""
    for match in _HEADING_OR_FENCE.finditer(text):
        if match["fence"] and fence in ("", match["fence"]):
            fence = "" if fence else match["fence"]
        if fence or not match["marks"]:
            continue
        level = len(match["marks"])
        if not path or level <= max(path) or text[last_end : match.start()].strip():
            start = match.start()
        path = {outer: words for outer, words in path.items() if outer < level}
        path[level] = match["words"].strip()[:MAX_HEADING_CHARS]
        last_end = match.end()
        yield start, tuple(path.values())


def _cuts(section: str) -> list[int]:
    """Divides a section evenly, so that no scrap is left at its end."""
    total = size(section)
    wanted = total / max(round(total / PASSAGE_SIZE), 1)
    cuts, passed = [0], 0
    for start, end in sentences(section):
        length = size(section[start:end])
        if passed + length / 2 > wanted * len(cuts) and start and not _is_table_top(section, start, end):
            cuts.append(start)
        passed += length
    return [*cuts, len(section)]


def _is_table_top(section: str, start: int, end: int) -> bool:
    """Whether a cut here would part a table's header from its rule."""
    return _TABLE_RULE.fullmatch(section[start:end].strip()) is not None
