"""The second step of a search: read the candidates, and cut out the sentences around the best places.

A passage's borders are arbitrary. A sentence is scored by the query's words in it and near it, so an excerpt centres on
where they come together, and may reach into the next passage.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import takewhile
from operator import or_
from typing import Any, cast

import numpy as np
from django.db.models import Q

from agents.knowledge.candidates import Candidate, Candidates, Key
from agents.knowledge.hits import Hit, hit_in
from agents.knowledge.passages import sentences, size
from agents.knowledge.postings import context
from agents.knowledge.terms import terms
from agents.models import Document, DocumentIndex, Passage

EXCERPT_SIZE = 600
# A word counts for less with distance: by two thirds at this many characters. Each reach has its weight.
REACHES = ((150, 1.0), (1500, 0.5))
SATURATION = 0.6
PASSAGE_WEIGHT = 0.3
CONTEXT_SHARE = 0.3  # what a word in a title, heading or table header counts for in each sentence under it
HEADING_WEIGHT = 0.75  # added for a word in the nearest heading, which says what a section is for
MIN_SHARE_OF_BEST = 0.25

_NO_CANDIDATE = Candidate(0, 0)
_FIELDS = ("index_id", "number", "start", "page", "continues", "headings", "table_header", "text")


@dataclass(frozen=True)
class Read:
    """A passage, with what a hit says of its document."""

    document_id: int
    base_id: int | None
    title: str
    index_id: int
    number: int
    start: int
    page: int | None
    continues: bool
    headings: list[str]
    table_header: str
    text: str


@dataclass
class Sentence:
    passage: Read
    start: int  # in its passage
    text: str
    size: int
    score: float = 0
    has_word: bool = False
    can_lead: bool = False
    is_taken: bool = False


def cut(candidates: Candidates, limit: int) -> list[Hit]:
    """The best excerpts first. No two overlap."""
    stretches = [_scored(passages, candidates) for passages in _stretches(list(candidates.passages))]
    places = [(stretch, at) for stretch in stretches for at, sentence in enumerate(stretch) if sentence.can_lead]
    places.sort(key=lambda place: -place[0][place[1]].score)
    hits: list[Hit] = []
    best = 0.0
    for stretch, at in places:
        best = max(best, stretch[at].score)
        if len(hits) == limit or stretch[at].score < best * MIN_SHARE_OF_BEST:
            break
        if not stretch[at].is_taken:
            hits.append(_hit(_take_around(stretch, at)))
    return hits


def _stretches(keys: list[Key]) -> Iterator[list[Read]]:
    """The candidates with their neighbours, in unbroken runs. Reading them here leaves out what was just removed."""
    if not keys:
        return
    numbers: dict[int, set[int]] = {}
    for index_id, number in keys:
        numbers.setdefault(index_id, set()).update((number - 1, number, number + 1))
    wanted = reduce(or_, (Q(index=index_id, number__in=own) for index_id, own in numbers.items()))
    ready = DocumentIndex.objects.filter(pk__in=numbers, document__status=Document.Status.READY)
    described = ready.values_list("pk", "document", "document__base", "document__title")
    documents = {pk: (document_id, base_id, title) for pk, document_id, base_id, title in described}
    runs: dict[Key, list[Read]] = {}
    for row in Passage.objects.filter(wanted).order_by("index", "number").values(*_FIELDS):
        if row["index_id"] in documents:
            passage = Read(*documents[row["index_id"]], **cast(dict[str, Any], row))
            run = runs.pop((passage.index_id, passage.number - 1), []) if passage.continues else []
            runs[passage.index_id, passage.number] = [*run, passage]
    for run in runs.values():
        if any((passage.index_id, passage.number) in keys for passage in run):
            yield run


def _scored(passages: list[Read], candidates: Candidates) -> list[Sentence]:
    stretch = []
    for passage in passages:
        for start, end in sentences(passage.text):
            text = passage.text[start:end]
            stretch.append(Sentence(passage, start, text, size(text)))
    worths = np.array([term.worth for term in candidates.terms])
    inside = _frequencies([sentence.text for sentence in stretch], candidates)
    contexts = [f"{context(each.title, each.headings)}\n{each.table_header}" for each in passages]
    owners = [sentence.passage.number - passages[0].number for sentence in stretch]
    above = _frequencies(contexts, candidates).clip(0, 1)[owners]
    in_heading = _frequencies(["".join(each.headings[-1:]) for each in passages], candidates).clip(0, 1)[owners]
    sizes = np.array([sentence.size for sentence in stretch])
    scores = HEADING_WEIGHT * (in_heading * worths).sum(axis=1)
    for reach, weight in REACHES:
        near = _carried(inside, sizes / reach) + inside + _carried(inside[::-1], sizes[::-1] / reach)[::-1]
        near += CONTEXT_SHARE * above
        scores += weight * (near / (near + SATURATION) * worths).sum(axis=1)
    has_word = (inside + above)[:, [not term.is_weak for term in candidates.terms]].any(axis=1)
    for at, sentence in enumerate(stretch):
        candidate = candidates.passages.get((sentence.passage.index_id, sentence.passage.number), _NO_CANDIDATE)
        sentence.score = (
            scores[at] + PASSAGE_WEIGHT * candidate.keywords + candidates.meaning_weight * candidate.meaning
        )
        sentence.has_word = bool(has_word[at])
        sentence.can_lead = (sentence.has_word or candidate.meaning > 0) and not sentence.text.isspace()
    return stretch


def _carried(frequencies: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For each sentence, the frequencies in all earlier ones, each times e to the minus distance.

    A running sum of logarithms does that in one pass, where a list may have thousands of short lines.
    """
    ends = np.cumsum(sizes)[:, None]
    with np.errstate(divide="ignore"):
        running = np.logaddexp.accumulate(np.log(frequencies) + ends)
    carried = np.zeros_like(frequencies)
    carried[1:] = np.exp(running[:-1] - (ends - sizes[:, None] / 2)[1:])
    return carried


def _frequencies(texts: list[str], candidates: Candidates) -> np.ndarray:
    """How often each text holds each of the query's terms."""
    found = np.zeros((len(texts), len(candidates.terms)))
    for row, text in enumerate(texts):
        for term in terms(text):
            for column, share in candidates.columns.get(term, ()):
                found[row, column] += share
    return found


def _take_around(stretch: list[Sentence], at: int) -> list[Sentence]:
    """Grows towards the better neighbour, and then takes along what would be left as a scrap."""
    first = last = at
    # Meaning tells the passage, but not the place in it.
    room = (EXCERPT_SIZE if stretch[at].has_word else size(stretch[at].passage.text)) - stretch[at].size
    while room > 0:
        free = [side for side in (last + 1, first - 1) if 0 <= side < len(stretch) and not stretch[side].is_taken]
        if not free:
            break
        side = max(free, key=lambda place: stretch[place].score)
        first, last = min(first, side), max(last, side)
        room -= stretch[side].size
    first -= _scrap(stretch[:first][::-1])
    last += _scrap(stretch[last + 1 :])
    for sentence in stretch[first : last + 1]:
        sentence.is_taken = True
    return stretch[first : last + 1]


def _scrap(outwards: list[Sentence]) -> int:
    """How many free sentences there are on one side, if they are too short to be an excerpt of their own."""
    free = list(takewhile(lambda sentence: not sentence.is_taken, outwards))
    return len(free) if sum(sentence.size for sentence in free) < EXCERPT_SIZE / 4 else 0


def _hit(taken: list[Sentence]) -> Hit:
    passage, text = taken[0].passage, "".join(sentence.text for sentence in taken)
    return hit_in(
        passage, taken[0].start, text, document_id=passage.document_id, base_id=passage.base_id, title=passage.title
    )
