"""Text in any language as search terms, and a ranker for a list of texts in memory.

No language is named or guessed: a word is treated by its script. Stored indexes hold these terms, so a release
that changes them must have every document indexed again.
"""

import math
import unicodedata
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from typing import Any

import regex
import Stemmer

from agents.knowledge.common_words import COMMON_CHARACTERS, COMMON_WORDS

MAX_TERM_CHARS = 40  # longer ones are hashes or encoded data, whose start tells them apart
MAX_QUERY_TERMS = 64
MAX_RELATIVES = 40
_LEAST_HEAD, _LEAST_TAIL = 3, 5  # letters of a compound's two parts
WEAK = 0.2  # the weight of "the", or of one Chinese character, beside a word's
RELATIVE = 0.4  # what another form of a word, or a compound with it, counts for

_SYLLABIC = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ー"
_UNSPACED = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_SYLLABIC}{_UNSPACED}]]"
_JOINER = r"(?:[-_.'’‐]|(?<=\d),(?=\d))"
_TOKEN = regex.compile(rf"(?V1){_LETTER}+(?:{_JOINER}{_LETTER}+)*|[{_SYLLABIC}]+|[{_UNSPACED}]+")
_IS_SYLLABIC = regex.compile(rf"[{_SYLLABIC}]").match
_IS_UNSPACED = regex.compile(rf"[{_UNSPACED}]").match
_PART = regex.compile(r"\p{Lu}?[\p{Ll}\p{M}]+|\p{Lu}[\p{Lu}\p{M}]*(?:s\b|(?!\p{Ll}))|[\p{L}\p{M}]+|\p{N}+")
_NUMBER = regex.compile(r"\d+(?:[.,]\d+)+")
_THOUSANDS = regex.compile(r"[.,](?=\d{3}\b)")
_CLUSTER = regex.compile(r"\X")
# Accents, Hebrew and Arabic vowel signs, and what only guides the layout. Other scripts' marks are letters.
_OPTIONAL_MARKS = regex.compile(r"[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0640]")
_INVISIBLE = regex.compile("[\u00ad\u200c\u200d\u2060\ufeff]")
_OTHER_DIGIT = regex.compile(r"(?V1)[\d--0-9]")
_SPELLED_UMLAUT = regex.compile("(?<=[aou])e")
_HEBREW_PREFIXES = "בהוכלמש"  # in, the, and, as, to, from, that: each is written as a part of the next word
_PLAIN_LETTERS = str.maketrans({"ı": "i", "ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe"})
_STEMMERS = {
    "LATIN": "english",
    "CYRILLIC": "russian",
    "GREEK": "greek",
    "ARABIC": "arabic",
    "DEVANAGARI": "hindi",
    "TAMIL": "tamil",
    "ARMENIAN": "armenian",
}


def terms(text: str) -> list[str]:
    """The search terms of a text, in order and with repeats."""
    found: list[str] = []
    for chunk in text.split():
        found += _remembered_terms(chunk) if len(chunk) <= MAX_TERM_CHARS else _chunk_terms(chunk)
    return found


def _chunk_terms(chunk: str) -> tuple[str, ...]:
    chunk = unicodedata.normalize("NFKC", _INVISIBLE.sub("", chunk))
    chunk = _OTHER_DIGIT.sub(lambda digit: str(unicodedata.digit(digit[0], 0)), chunk)
    found: list[str] = []
    for token in _TOKEN.findall(chunk):
        if _IS_SYLLABIC(token):
            found += token
            found += map("".join, pairwise(token))
        elif _IS_UNSPACED(token):
            found += map("".join, pairwise(_CLUSTER.findall(token)))
        else:
            found += _word_terms(token)
    return tuple(found)


_remembered_terms = lru_cache(maxsize=50_000)(_chunk_terms)  # words come again and again


def _word_terms(token: str) -> tuple[str, ...]:
    """A code such as HR-104 or getUser is found whole, however it is joined, and by its parts."""
    if _NUMBER.fullmatch(token):
        # 4,471 is 4471, and 3,5 is 3.5. In a line of a CSV file, either is two numbers.
        whole = _THOUSANDS.sub("", token).replace(",", ".")
        cells = token.split(",") if "," in token else []
        return tuple(number[:MAX_TERM_CHARS] for number in (whole, *cells))
    parts = _PART.findall(token.removesuffix("'s").removesuffix("’s"))
    if len(parts) > 1:
        parts.append("".join(parts))
    return tuple(filter(None, map(_stem, parts)))


def _stem(word: str) -> str:
    word = word[:MAX_TERM_CHARS].casefold()
    script = unicodedata.name(word[0], "").partition(" ")[0]
    if script == "LATIN":
        word = _unaccented(word)
    if script in _STEMMERS:
        word = Stemmer.Stemmer(_STEMMERS[script], 0).stemWord(word)  # one each time, as threads cannot share it
    return _unaccented(word)


def _unaccented(word: str) -> str:
    if word.isascii():
        return word
    return _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFD", word)).translate(_PLAIN_LETTERS)


@cache
def _common_terms() -> frozenset[str]:
    return frozenset(terms(COMMON_WORDS))


def query_terms(query: str) -> dict[str, float]:
    """A query's terms and their weights. Those of weight WEAK help to rank, but find nothing by themselves."""
    weights = {term: WEAK if _is_weak(term) else 1.0 for term in terms(query)}
    if 1.0 not in weights.values():
        weights = dict.fromkeys(weights, 1.0)
    return dict(sorted(weights.items(), key=lambda item: -item[1])[:MAX_QUERY_TERMS])


def _is_weak(term: str) -> bool:
    if _IS_SYLLABIC(term) and (len(term) == 1 or all(character in COMMON_CHARACTERS for character in term)):
        return True
    return term in _common_terms()


def _spellings(term: str) -> set[str]:
    """The term itself, Munchen for Muenchen, and a Hebrew word with other prefixes."""
    if not "א" <= term[0] <= "ת":
        return {term, _SPELLED_UMLAUT.sub("", term)}
    bare = {term[at:] for at in range(3) if not term[:at].strip(_HEBREW_PREFIXES) and len(term) - at >= 3}
    return bare | {prefix + word for prefix in _HEBREW_PREFIXES for word in bare}


class Vocabulary(Sequence[str]):
    """Sorted terms, kept in one string, which takes a tenth of a list's memory and is quick to search."""

    def __init__(self, sorted_terms: Sequence[str]) -> None:
        self._text = "\n".join(["", *sorted_terms, ""])
        self._starts = array("I", accumulate((len(term) + 1 for term in sorted_terms), initial=1))
        # Where the later part of a compound can be. Each word of a query is looked for in all of this.
        tails = [f"{term[_LEAST_HEAD:]}\n" if len(term) >= _LEAST_HEAD + _LEAST_TAIL else "" for term in sorted_terms]
        self._tails, self._tail_ends = "".join(tails), array("I", accumulate(map(len, tails)))

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, number: int) -> str:  # type: ignore[override]
        return self._text[self._starts[number] : self._starts[number + 1] - 1]

    def matches(self, term: str, weight: float) -> dict[int, float]:
        """The numbers of the terms that stand for this term of a query, and how much each counts."""
        found: dict[int, float] = {}
        if weight > WEAK and len(term) >= 4 and term.isalpha() and not _IS_UNSPACED(term):
            relatives = {*self._compounds_with(term)}
            for spelling in _spellings(term):
                relatives.update(self._other_endings(spelling), self._parts_of(spelling))
            closest = sorted(relatives, key=lambda number: (abs(len(self[number]) - len(term)), number))
            found = dict.fromkeys(closest[:MAX_RELATIVES], RELATIVE)
        return found | dict.fromkeys(self._exactly([term]), 1.0)

    def _exactly(self, wanted: Iterable[str]) -> Iterator[int]:
        for term in wanted:
            number = bisect_left(self, term)
            if number < len(self) and self[number] == term:
                yield number

    def _other_endings(self, term: str) -> Iterator[int]:
        """Inflections that the stemmer does not know, and compounds that start with the term."""
        root = term[: max(len(term) - 2, 5)]
        first = bisect_left(self, root)
        for number in range(first, min(bisect_left(self, root + "\U0010ffff"), first + 500)):
            other = self[number]
            if len(other) <= len(term) + 2 or (other.startswith(term) and len(term) >= 5):
                yield number

    def _compounds_with(self, term: str) -> Iterator[int]:
        """Urlaubsantrag for Antrag."""
        if len(term) < _LEAST_TAIL:
            return
        at = -1
        for _ in range(500):
            at = self._tails.find(term, at + 1)
            if at < 0:
                return
            yield bisect_right(self._tail_ends, at)

    def _parts_of(self, term: str) -> Iterator[int]:
        """Urlaub and Antrag for Urlaubsantrag, and Kind for Kindern."""
        starts = [term[:size] for size in range(4, len(term)) if size >= 5 or len(term) <= 7]
        ends = [term[at:] for at in range(4, len(term) - 4)]
        return self._exactly(starts + ends)


def rarity(holders: float, total: int) -> float:
    """BM25's weight for a term that so many of the texts hold."""
    return math.log(1 + (total - holders + 0.5) / (holders + 0.5))


def bm25(frequency: Any, relative_length: Any) -> Any:
    """How much of a term's weight a text earns, from 0 to 1. It takes numbers or arrays."""
    return frequency / (frequency + 1.2 * (0.25 + 0.75 * relative_length))


@dataclass(frozen=True)
class Ranked:
    index: int
    score: float


class Ranker:
    """BM25 over texts in memory. Keep one to search the same texts again."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._lengths: list[int] = []
        self._postings: dict[str, dict[int, int]] = {}
        for index, text in enumerate(texts):
            found = terms(text)
            self._lengths.append(len(found))
            for term, count in Counter(found).items():
                self._postings.setdefault(term, {})[index] = count
        self._vocabulary = Vocabulary(sorted(self._postings))

    def rank(self, query: str, limit: int | None = None) -> list[Ranked]:
        """The texts that match, best first, and in their own order where they are equal."""
        scores: dict[int, float] = {}
        found: set[int] = set()
        average = sum(self._lengths) / max(len(self._lengths), 1)
        for term, weight in query_terms(query).items():
            counts: dict[int, float] = {}
            for number, share in self._vocabulary.matches(term, weight).items():
                for index, count in self._postings[self._vocabulary[number]].items():
                    counts[index] = counts.get(index, 0) + share * count
            worth = weight * rarity(sum(min(count, 1) for count in counts.values()), len(self._lengths))
            for index, frequency in counts.items():
                scores[index] = scores.get(index, 0) + worth * bm25(frequency, self._lengths[index] / average)
            if weight > WEAK:
                found.update(counts)
        best = sorted(found, key=lambda index: (-scores[index], index))
        return [Ranked(index, scores[index]) for index in best[:limit]]


def rank(query: str, texts: Iterable[str], limit: int | None = None) -> list[int]:
    """The indexes of the texts that match, best first. It takes about a second for each megabyte."""
    return [ranked.index for ranked in Ranker(texts).rank(query, limit)]
