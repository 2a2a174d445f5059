"""Which tools fit a request in ordinary words."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files

from agents.knowledge.terms import Ranker, terms
from agents.runtime.addresses import texts_in
from agents.runtime.tools import OfferedTool

# How much each of a tool's texts counts: its name, what it says first, and all that it says.
_WEIGHTS = (0.5, 1.0, 0.7)
_OPENING_CHARS = 200
_MAX_CHARS = 4000  # of a query, or of all that a tool says
_UNIT = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[一-鿿]")
_LONGEST_PHRASE = 5
_FIRST_MEANING = 10**11  # meanings are searched for as numbers, which no language stems


def best_tools(query: str, tools: Sequence[OfferedTool], purposes: Mapping[str, str], limit: int) -> list[OfferedTool]:
    """Tools that the query names come first. If it holds nothing else, they are all that is given."""
    words = query[:_MAX_CHARS].replace(",", " ").split()
    # A name that is an ordinary word, such as `search`, may not be meant as one.
    named = [
        index
        for index, tool in enumerate(tools)
        if {tool.offered_name, tool.name}.intersection(words) and (len(words) == 1 or len(terms(tool.name)) > 1)
    ]
    if len(named) >= len(words):
        return [tools[index] for index in named[:limit]]
    scores: Counter[int] = Counter()
    wanted = _with_meanings(query[:_MAX_CHARS])
    texts = tuple(_texts(tool, purposes.get(tool.service, "")) for tool in tools)
    for weight, ranker in zip(_WEIGHTS, _rankers(texts), strict=True):
        scores.update({ranked.index: weight * ranked.score for ranked in ranker.rank(wanted)})
    best = dict.fromkeys([*named, *(index for index, _score in scores.most_common(limit))])
    return [tools[index] for index in best][:limit]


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
    """So a word counts twice where a tool has that very word, and once where it has another of the same meaning."""
    units, thesaurus = _units(text), _thesaurus()
    meanings: list[int] = []
    at = 0
    while at < len(units):  # the longest phrase wins: 文件夹 is a folder, and no file
        phrases = (units[at : at + size] for size in range(_LONGEST_PHRASE, 0, -1))
        phrase = next((phrase for phrase in phrases if phrase in thesaurus), ())
        meanings += thesaurus.get(phrase, ())
        at += len(phrase) or 1
    return " ".join([*map(str, meanings), text])


def _units(text: str) -> tuple[str, ...]:
    """Stems of words, and single Chinese characters, in their order."""
    return tuple(terms(" ".join(_UNIT.findall(text))))


@cache
def _thesaurus() -> dict[tuple[str, ...], list[int]]:
    meanings = defaultdict(list)
    lines = files(__package__).joinpath("thesaurus.txt").read_text(encoding="utf-8").splitlines()
    for meaning, line in enumerate(lines, _FIRST_MEANING):
        for phrase in {_units(word) for word in line.partition("#")[0].split()}:
            meanings[phrase].append(meaning)
    return dict(meanings)
