"""The body of a request, stored as a tree of pieces that are named by their content.

Each request of a chat repeats most of the one before. Messages are pieces, and so are short runs of
their names, and runs of those. Where a run ends depends on the names in it, so a request that adds
messages, or drops the oldest, shares all but the edges of its tree with the last one.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from django.db.models import QuerySet

from agents.llm.bodies import Encoded, each_encoded
from agents.llm.registry import WIRES
from chatproject.core import prepared
from chatproject.core.masking import is_credential, mask_parameters
from conversations.models import SentPiece, SentRequest

_LISTS = {"tools", *(wire.messages_field for wire in WIRES.values())}
_SHORTEST_RUN, _LONGEST_RUN = 3, 24
_NAMES_PER_QUERY = 500
_FEW_PIECES = 60  # asking for all at once is then cheaper than walking down


_insert_pieces = prepared.Insert(SentPiece)
_insert_requests = prepared.Insert(SentRequest, unique_fields=["message", "number"], update_fields=["digest"])


@dataclass(frozen=True)
class Request:
    session_id: int
    message_id: int
    number: int  # of its round
    body: dict[str, Any]


class Pieces:
    """Those of some requests of one chat. A piece is {"value": …}, {"items": [names]} or {"fields": {field: name}}."""

    def __init__(self) -> None:
        self._values: dict[str, Encoded] = {}
        self._branches: dict[str, tuple[str, Sequence[str]]] = {}  # the content of each, and its children
        self._run_names: dict[tuple[str, ...], str] = {}

    def __len__(self) -> int:
        return len(self._values) + len(self._branches)

    def add(self, body: dict[str, Any]) -> str:
        """The name of its root."""
        fields = {field: self._field(field, value) for field, value in body.items()}
        return self._branch({"fields": fields}, list(fields.values()))

    def names(self) -> set[str]:
        return self._values.keys() | self._branches.keys()

    def children_of(self, name: str) -> Sequence[str]:
        return self._branches[name][1] if name in self._branches else ()

    def content_of(self, name: str) -> str:
        if name in self._branches:
            return self._branches[name][0]
        return f'{{"value":{self._values[name].without_image_data().decode()}}}'  # the chat has each image as a file

    def _field(self, field: str, value: Any) -> str:
        if field not in _LISTS:
            return self._leaves([Encoded(mask_parameters(value, is_credential(field)))])[0]
        names = self._leaves(each_encoded(value))
        while len(names) > _LONGEST_RUN:
            names = [self._run(run) for run in _runs(names)]
        return self._run(tuple(names))

    def _leaves(self, values: list[Encoded]) -> list[str]:
        names = [value.digest for value in values]
        self._values.update(zip(names, values, strict=True))
        return names

    def _run(self, names: tuple[str, ...]) -> str:
        if names not in self._run_names:
            self._run_names[names] = self._branch({"items": names}, names)
        return self._run_names[names]

    def _branch(self, piece: dict[str, Any], children: Sequence[str]) -> str:
        content = Encoded(piece).json
        name = hashlib.blake2b(content, digest_size=12).hexdigest()
        self._branches[name] = content.decode(), children
        return name


def _runs(names: list[str]) -> Iterator[tuple[str, ...]]:
    start = 0
    for end, name in enumerate(names, 1):
        if (name[0] in "012" and end - start >= _SHORTEST_RUN) or end - start == _LONGEST_RUN:
            yield tuple(names[start:end])
            start = end
    if start < len(names):
        yield tuple(names[start:])


def store(requests: Sequence[Request]) -> None:
    chats: dict[int, Pieces] = defaultdict(Pieces)
    roots: dict[int, set[str]] = defaultdict(set)
    rows = []
    for request in requests:
        root = chats[request.session_id].add(request.body)
        roots[request.session_id].add(root)
        rows.append(SentRequest(message_id=request.message_id, number=request.number, digest=root))
    _insert_pieces(
        [
            SentPiece(session_id=session_id, digest=name, content=pieces.content_of(name))
            for session_id, pieces in chats.items()
            for name in _new_among(session_id, pieces, roots[session_id])
        ]
    )
    _insert_requests(rows)


def _new_among(session_id: int, pieces: Pieces, roots: set[str]) -> set[str]:
    """A piece that is there has all its children there too, so the search stops at it."""
    new: set[str] = set()
    level = pieces.names() if len(pieces) < _FEW_PIECES else roots
    known: set[str] = set()
    while level:
        known |= level
        for names in _batches(level.copy()):
            level -= {name for (name,) in _stored_among.all(session_id, set(names))}
        new |= level
        level = {child for name in level for child in pieces.children_of(name)} - known
    return new


@prepared.Select
def _stored_among(session_id: int, names: set[str]) -> QuerySet[SentPiece, tuple[str]]:
    return SentPiece.objects.filter(session=session_id, digest__in=names).values_list("digest")


def load(session_id: int, root: str) -> dict[str, Any]:
    stored = SentPiece.objects.filter(session=session_id).values_list("digest", "content")
    pieces: dict[str, dict[str, Any]] = {}
    level = {root}
    while level:
        for names in _batches(level):
            pieces |= {name: json.loads(content) for name, content in stored.filter(digest__in=names)}
        level = {child for name in level for child in _children(pieces[name])} - pieces.keys()

    def items(name: str) -> list[Any]:
        piece = pieces[name]
        return [piece["value"]] if "value" in piece else [item for child in piece["items"] for item in items(child)]

    fields = pieces[root]["fields"]
    return {field: items(name) if field in _LISTS else pieces[name]["value"] for field, name in fields.items()}


def _children(piece: dict[str, Any]) -> list[str]:
    return [*piece.get("items", ()), *piece.get("fields", {}).values()]


def _batches(names: set[str]) -> Iterator[list[str]]:
    remaining = iter(names)
    while batch := list(islice(remaining, _NAMES_PER_QUERY)):
        yield batch
