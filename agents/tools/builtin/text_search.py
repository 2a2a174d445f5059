"""Finding places in a long text of any shape: lines of a log, prose, or JSON on one line."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import nlargest

from agents.knowledge.terms import WEAK, query_terms, rank
from agents.runtime.excerpts import head_of, tail_of

_AROUND_CHARS = 250  # on each side of an exact match
_PIECE_CHARS, _OVERLAP_CHARS = 700, 100
_MOST_RANKED = 1000  # pieces. Ranking takes about a second a megabyte
_STEM_CHARS = 5
_ESCAPE = re.compile(r"\\(?:u(?![dD][89a-fA-F])([0-9a-fA-F]{4})|[nrt])")  # but not half of an emoji


@dataclass(frozen=True)
class Span:
    start: int
    end: int

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end


def exact_matches(text: str, query: str, offset: int) -> Iterator[Span]:
    """In any case, and also as JSON writes it, which may be with escapes for all that is not ASCII."""
    spellings = dict.fromkeys([query, json.dumps(query)[1:-1], json.dumps(query, ensure_ascii=False)[1:-1]])
    pattern = re.compile("|".join(map(re.escape, spellings)), re.IGNORECASE)
    return (Span(*match.span()) for match in pattern.finditer(text, offset))


def surroundings(text: str, match: Span) -> Span:
    before = tail_of(text[max(match.start - 2 * _AROUND_CHARS, 0) : match.start], _AROUND_CHARS)
    after = head_of(text[match.end : match.end + 2 * _AROUND_CHARS], _AROUND_CHARS)
    return Span(match.start - len(before), match.end + len(after))


def similar_places(text: str, query: str, offset: int, limit: int) -> list[Span]:
    """The pieces that share most with the query's words, best first."""
    pieces = list(_pieces(text, offset))
    if len(pieces) > _MOST_RANKED:
        pieces = _promising(text, query, pieces)
    return [pieces[index] for index in rank(query, [_words_at(text, each) for each in pieces], limit)]


def _words_at(text: str, place: Span) -> str:
    """JSON may write each letter that is not ASCII as an escape, and its line breaks would join the next word."""
    piece = text[place.start : place.end]
    plain = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else " ", piece)
    return piece if plain == piece else f"{plain} {piece}"  # it may not be JSON, but a path of Windows


def _pieces(text: str, start: int) -> Iterator[Span]:
    while start < len(text):
        piece = head_of(text[start : start + _PIECE_CHARS + 1], _PIECE_CHARS)
        end = start + len(piece)
        yield Span(start, end)
        start = end if end == len(text) else end - len(tail_of(piece, _OVERLAP_CHARS))


def _promising(text: str, query: str, pieces: list[Span]) -> list[Span]:
    """Those with the rarest of the query's words, by a plain search for how each begins."""
    stems = {term[:_STEM_CHARS] for term, weight in query_terms(query).items() if weight > WEAK}
    stems |= {word[:_STEM_CHARS] for word in query.casefold().split()[:20]}  # terms have lost their accents
    texts = [_words_at(text, each).casefold() for each in pieces]
    scores = [0.0] * len(pieces)
    for stem in sorted(stems):
        holders = [index for index, each in enumerate(texts) if stem in each]
        for index in holders:
            scores[index] += 1 / len(holders)
    best = nlargest(_MOST_RANKED, range(len(pieces)), key=scores.__getitem__)
    return [pieces[index] for index in sorted(best)]
