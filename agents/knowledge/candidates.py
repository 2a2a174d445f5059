"""The first step of a search: which passages are worth reading."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from agents.knowledge import shelves
from agents.knowledge.hits import Meaning
from agents.knowledge.segments import Segment
from agents.knowledge.terms import WEAK, bm25, query_terms, rarity

# Meaning decides where no passage has much of the query's words. Where one has most, it only breaks ties.
MEANING_FADE = 4

Key = tuple[int, int]  # the id of a document's index, and a passage's number there


@dataclass
class QueryTerm:
    worth: float = 0
    is_weak: bool = False
    shares: dict[str, float] = field(default_factory=dict)  # the terms in the documents that stand for it


@dataclass(frozen=True)
class Candidate:
    keywords: float
    meaning: float  # 0 for an unrelated passage, and about 1 for one that answers the query


@dataclass(frozen=True)
class Candidates:
    terms: list[QueryTerm]
    passages: dict[Key, Candidate]
    meaning_weight: float = 0  # what a meaning of 1 is worth, in the units of the terms

    @cached_property
    def columns(self) -> dict[str, list[tuple[int, float]]]:
        """For a term in the documents, which of the query's terms it stands for, and with what share."""
        columns: dict[str, list[tuple[int, float]]] = {}
        for column, term in enumerate(self.terms):
            for found, share in term.shares.items():
                columns.setdefault(found, []).append((column, share))
        return columns


def find(
    query: str,
    base_ids: Iterable[int],
    document_ids: Iterable[int],
    meanings: Mapping[int, Meaning | None],
    count: int,
    may_wait: bool,
) -> Candidates:
    """The best passages by keywords, and as many by meaning. How rare a word is counts in these documents alone."""
    with shelves.opened(base_ids, document_ids, may_wait) as opened:
        segments, closeness = [], []
        for shelf in opened:
            meaning = meanings.get(shelf.base_id or 0)
            shelf.catch_up(meaning.space if meaning else "", may_wait)
            segments += shelf.segments
            closeness += [_closeness(segment, meaning) for segment in shelf.segments]
        if not any(segment.ranges for segment in segments):
            return Candidates([], {})
        terms, scores = _keyword_scores(query, segments)
        passages = {
            segments[which].locate(at): Candidate(float(scores[which][at]), float(closeness[which][at]))
            for which, at in (*_best(scores, count), *_best(closeness, count))
        }
    whole = sum(term.worth for term in terms) or 1
    matched = max((candidate.keywords for candidate in passages.values()), default=0) / whole
    return Candidates(terms, passages, whole * (1 - matched) ** MEANING_FADE)


def _keyword_scores(query: str, segments: list[Segment]) -> tuple[list[QueryTerm], list[np.ndarray]]:
    total = sum(int(segment.is_live.sum()) for segment in segments)
    average_length = sum(float(segment.lengths[segment.is_live].sum()) for segment in segments) / total
    scores = [np.zeros(segment.size, np.float32) for segment in segments]
    is_found = [np.zeros(segment.size, bool) for segment in segments]
    terms = []
    for word, weight in query_terms(query).items():
        term, held = QueryTerm(is_weak=weight == WEAK), []
        for segment in segments:
            matches = segment.vocabulary.matches(word, weight)
            term.shares |= {segment.vocabulary[number]: share for number, share in matches.items()}
            held.append(segment.frequencies(matches))
        holders = sum(float(np.minimum(frequencies, 1).sum()) for _passages, frequencies in held)
        term.worth = weight * rarity(max(holders, 1), total)
        terms.append(term)
        for which, (passages, frequencies) in enumerate(held):
            lengths = segments[which].lengths[passages] / average_length
            scores[which][passages] += term.worth * bm25(frequencies, lengths)
            if not term.is_weak:
                is_found[which][passages] = True
    return terms, [own * found for own, found in zip(scores, is_found, strict=True)]


def _closeness(segment: Segment, meaning: Meaning | None) -> np.ndarray:
    if meaning is None:
        return np.zeros(segment.size, np.float32)
    scaled = (segment.similarities(meaning.vector) - meaning.unrelated) / (meaning.related - meaning.unrelated)
    return scaled.clip(0)


def _best(scores: list[np.ndarray], count: int) -> Iterator[tuple[int, int]]:
    """The segment and the place of the highest scores above zero."""
    leaders = []
    for which, own in enumerate(scores):
        places = np.flatnonzero(own > 0)
        if len(places) > count:
            places = places[own[places] >= np.partition(own[places], -count)[-count]]
        places = places[np.argsort(-own[places], kind="stable")[:count]]
        leaders += [(-own[at], which, int(at)) for at in places]
    for _score, which, at in sorted(leaders)[:count]:
        yield which, at
