"""A document's passages and terms, ready to be stored.

A child process may do that work, so this imports nothing of Django.
"""

import struct
import zlib
from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from agents.knowledge.passages import Span, split
from agents.knowledge.terms import terms

HEADING_REPEATS = 3  # so that the section about a thing is a candidate, among all that mention it
_SIZES = struct.Struct("<II")


@dataclass(frozen=True)
class Unpacked:
    """A posting says how often one passage holds one term. They are in the order of their passages."""

    terms: list[str]
    postings_in_passage: Sequence[int]
    term_numbers: Sequence[int]
    counts: Sequence[int]


def context(title: str, headings: Sequence[str]) -> str:
    """What a passage is about, though its own words may not say so."""
    name = title.removesuffix(PurePosixPath(title).suffix)
    return " > ".join([name, *headings])


def prepare(text: str, title: str, page_starts: Sequence[int]) -> tuple[list[Span], bytes]:
    spans = split(text, page_starts)
    numbers: dict[str, int] = {}
    postings_in_passage, term_numbers, counts = array("I"), array("I"), bytearray()
    for span in spans:
        found = Counter(terms(f"{context(title, span.headings)}\n{span.table_header}\n{text[span.start : span.end]}"))
        found.update(terms("".join(span.headings[-1:])) * HEADING_REPEATS)
        postings_in_passage.append(len(found))
        term_numbers.extend([numbers.setdefault(term, len(numbers)) for term in found])
        counts.extend([min(count, 255) for count in found.values()])
    words = "\n".join(numbers).encode()
    sizes = _SIZES.pack(len(spans), len(counts))
    return spans, zlib.compress(sizes + postings_in_passage.tobytes() + term_numbers.tobytes() + counts + words, 1)


def unpack(stored: bytes) -> Unpacked:
    data = memoryview(zlib.decompress(stored))
    passages, postings = _SIZES.unpack_from(data)
    numbers_at = _SIZES.size + 4 * passages
    counts_at = numbers_at + 4 * postings
    return Unpacked(
        terms=str(data[counts_at + postings :], "utf-8").split(),
        postings_in_passage=data[_SIZES.size : numbers_at].cast("I"),
        term_numbers=data[numbers_at:counts_at].cast("I"),
        counts=data[counts_at : counts_at + postings],
    )
