"""Which tools fit a request in ordinary words."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from itertools import islice

import regex

from agents.knowledge.terms import MAX_QUERY_TERMS, WEAK, Ranker, query_terms, terms
from agents.models import Embedder
from agents.runtime.addresses import texts_in
from agents.runtime.tools import OfferedTool
from chatproject.core import database
from chatproject.core.late_imports import imported

# How much each of a tool's texts counts: its name, what it says first, and all that it says.
_WEIGHTS = (0.5, 1.0, 0.7)
_OPENING_CHARS = 200
_MAX_CHARS = 4000  # of a query, or of all that a tool says
_DAMPING = 0.7  # so that fitting several of a query's words beats fitting one very well
_PLACE_OFFSET = 5  # of two rankings: a fifth place in both counts as much as a first in one
_WORD = regex.compile(r"\p{Lu}?\p{Ll}[\p{Ll}\p{M}]*|\p{Lu}+(?!\p{Ll})")
_UNIT = regex.compile(rf"{_WORD.pattern}|\p{{Han}}")
_LONGEST_PHRASE = 5
_FIRST_MEANING = 10**11  # meanings are searched for as numbers, which no language stems


async def search_tools(
    query: str, tools: Sequence[OfferedTool], purposes: Mapping[str, str], limit: int
) -> list[OfferedTool]:
    """By keywords, and by meaning too if staff have chosen an embedder for that."""
    closest: list[int] = []
    embedders = Embedder.objects.filter(searches_tools=True, is_checked=True)
    if query.strip() and (embedder := await database.query(embedders.first)):
        closest = await (await imported("agents.tools.builtin.tool_vectors")).closest_tools(query, tools, embedder)
    return await asyncio.to_thread(best_tools, query, tools, purposes, limit, closest)


def best_tools(
    query: str, tools: Sequence[OfferedTool], purposes: Mapping[str, str], limit: int, closest: Sequence[int] = ()
) -> list[OfferedTool]:
    """Tools that the query names come first. If it holds nothing else, they are all that is given."""
    query = query[:_MAX_CHARS]
    words = query.replace(",", " ").split()
    # A name that is an ordinary word, such as `search`, may not be meant as one.
    named = [
        index
        for index, tool in enumerate(tools)
        if {tool.offered_name, tool.name}.intersection(words) and (len(words) == 1 or len(terms(tool.name)) > 1)
    ]
    if len(named) >= len(words):
        return [tools[index] for index in named[:limit]]
    rankers = _rankers(tuple(_texts(tool, purposes.get(tool.service, "")) for tool in tools))
    scores: Counter[int] = Counter()
    for ways in islice(_ideas(query), MAX_QUERY_TERMS):
        best_way: Counter[int] = Counter()
        for way in ways:
            best_way |= _fits(way, rankers)
        scores.update({index: fit**_DAMPING for index, fit in best_way.items()})
    said = set(_key(query))
    for index in scores:
        name = set(_key(tools[index].name))
        if len(name) > 1 and name <= said:  # "create an invoice" all but names createInvoice
            scores[index] *= 2
    merged: dict[int, float] = defaultdict(float)
    for ranking in ([index for index, _score in scores.most_common()], closest):
        for place, index in enumerate(ranking):
            merged[index] += 1 / (place + _PLACE_OFFSET)
    best = dict.fromkeys([*named, *sorted(merged, key=merged.__getitem__, reverse=True)[:limit]])
    return [tools[index] for index in best][:limit]


def _ideas(query: str) -> Iterator[list[str]]:
    """Each thing that a query says, as the ways of saying it. It counts once, however many of them a tool has."""
    yield [_WORD.sub(" ", query)]  # numbers, and scripts such as Chinese, whose words only the ranker can guess at
    common = {(term,) for term, weight in query_terms(query).items() if weight == WEAK}
    for phrase, meanings in dict(_phrases(query)).items():
        if not _WORD.match(phrase):
            yield meanings
        elif meanings or _key(phrase) not in common:
            yield [phrase, *meanings]


def _fits(text: str, rankers: Sequence[Ranker]) -> Counter[int]:
    fits: Counter[int] = Counter()
    for weight, ranker in zip(_WEIGHTS, rankers, strict=True):
        fits.update({ranked.index: weight * ranked.score for ranked in ranker.rank(text)})
    return fits


def _texts(tool: OfferedTool, purpose: str) -> tuple[str, str, str]:
    opening = f"{tool.service} {tool.name} {tool.description[:_OPENING_CHARS]}"
    properties = tool.parameters.get("properties", {})
    arguments = [*properties, *(text for key, text in texts_in(properties) if key in ("description", "enum"))]
    whole = " ".join([tool.service, purpose, tool.name, tool.description, *arguments])
    return tool.name, opening, whole[:_MAX_CHARS]


@lru_cache(maxsize=8)
def _rankers(texts: tuple[tuple[str, ...], ...]) -> list[Ranker]:
    return [Ranker(map(_with_meanings, column)) for column in zip(*texts, strict=True)]


def _with_meanings(text: str) -> str:
    return " ".join([*(meaning for _phrase, meanings in _phrases(text) for meaning in meanings), text])


def _phrases(text: str) -> Iterator[tuple[str, list[str]]]:
    """A text's words and phrases, with their meanings. The longest phrase wins: 文件夹 is a folder, and no file."""
    units, thesaurus = _UNIT.findall(text), _thesaurus()
    stems = ["".join(terms(unit)) for unit in units]
    at = 0
    while at < len(units):
        sizes = range(min(_LONGEST_PHRASE, len(units) - at), 1, -1)
        end = at + next((size for size in sizes if tuple(stems[at : at + size]) in thesaurus), 1)
        yield " ".join(units[at:end]), thesaurus.get(tuple(stems[at:end]), [])
        at = end


def _key(phrase: str) -> tuple[str, ...]:
    """Stems of words, and single Chinese characters, in their order."""
    return tuple(terms(" ".join(_UNIT.findall(phrase))))


@cache
def _thesaurus() -> dict[tuple[str, ...], list[str]]:
    meanings = defaultdict(list)
    lines = files(__package__).joinpath("thesaurus.txt").read_text(encoding="utf-8").splitlines()
    for meaning, line in enumerate(lines, _FIRST_MEANING):
        for key in {_key(phrase) for phrase in line.partition("#")[0].split()}:
            meanings[key].append(str(meaning))
    return dict(meanings)
