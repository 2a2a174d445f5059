"""The body of a request, stored as a tree of pieces that are named by their content.

Each request of a chat repeats most of the one before. Messages are pieces, and so are the lists of their names
for each exchange, and short runs of those. Where a run ends depends on the names in it, so a request that adds
messages, or drops the oldest, shares all but the edges of its tree with the last one.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from django.db.models import QuerySet

from agents.llm.bodies import Encoded, Run, runs_of
from agents.llm.registry import WIRES
from agents.runtime.memos import memoized
from chatproject.core import prepared
from chatproject.core.inserts import Insert
from chatproject.core.masking import is_credential, mask_parameters
from conversations.models import SentPiece, SentRequest

_LISTS = {"tools", *(wire.messages_field for wire in WIRES.values())}
_SHORTEST_RUN, _LONGEST_RUN = 3, 24
_NAMES_PER_QUERY = 500
_FEW_PIECES = 60  # asking for so many at once is cheaper than walking down a level at a time


_insert_pieces = Insert(SentPiece)
_insert_requests = Insert(SentRequest, unique_fields=["message", "number"], update_fields=["digest"])


@dataclass(frozen=True)
class Request:
    session_id: int
    message_id: int
    number: int  # of its round
    body: dict[str, Any]


class _Branch:
    """A piece that holds names: {"items": [names]} or {"fields": {field: name}}. The others are {"value": …}."""

    def __init__(self, content: str, children: Sequence["_Piece"]) -> None:
        self.content, self.children = content, children
        self.digest = hashlib.blake2b(content.encode(), digest_size=12).hexdigest()


_Piece = _Branch | Encoded


def _tree_of(body: dict[str, Any]) -> _Branch:
    fields = {field: _field(field, value) for field, value in body.items()}
    return _Branch(
        json.dumps({"fields": {field: piece.digest for field, piece in fields.items()}}), list(fields.values())
    )


def _field(field: str, value: Any) -> _Piece:
    if field in _LISTS:
        lists = [_list_of_run(run) for run in runs_of(value)]
        return lists[0] if len(lists) == 1 else _list_of(lists)
    return Encoded(mask_parameters(value, is_credential(field)))


@memoized
def _list_of_run(run: Run) -> _Branch:
    return _list_of(run.encoded)


def _list_of(pieces: Sequence[_Piece]) -> _Branch:
    while len(pieces) > _LONGEST_RUN:
        pieces = [_list_of(group) for group in _groups(pieces)]
    names = ",".join([f'"{piece.digest}"' for piece in pieces])
    return _Branch(f'{{"items":[{names}]}}', pieces)


def _groups(pieces: Sequence[_Piece]) -> Iterator[Sequence[_Piece]]:
    start = 0
    for end, piece in enumerate(pieces, 1):
        if (piece.digest[0] in "012" and end - start >= _SHORTEST_RUN) or end - start == _LONGEST_RUN:
            yield pieces[start:end]
            start = end
    if start < len(pieces):
        yield pieces[start:]


def _content_of(piece: _Piece) -> str:
    if isinstance(piece, _Branch):
        return piece.content
    return f'{{"value":{piece.without_image_data().decode()}}}'  # the chat keeps each image as a file already


def store(requests: Sequence[Request]) -> None:
    trees: dict[int, list[_Piece]] = defaultdict(list)
    rows = []
    for request in requests:
        trees[request.session_id].append(tree := _tree_of(request.body))
        rows.append(SentRequest(message_id=request.message_id, number=request.number, digest=tree.digest))
    _insert_pieces(
        [
            SentPiece(session_id=session_id, digest=piece.digest, content=_content_of(piece))
            for session_id, roots in trees.items()
            for piece in _new_pieces(session_id, roots)
        ]
    )
    _insert_requests(rows)


def _new_pieces(session_id: int, roots: list[_Piece]) -> list[_Piece]:
    """A piece that is there has all its children there too, so the search stops at it."""
    new: list[_Piece] = []
    known: set[str] = set()
    level = _all_if_few(roots) or {piece.digest: piece for piece in roots}
    while level:
        known |= level.keys()
        for names in _batches(set(level)):
            for (name,) in _stored_among.all(session_id, set(names)):
                del level[name]
        new += level.values()
        level = _children_of(level.values(), known)
    return new


def _all_if_few(roots: list[_Piece]) -> dict[str, _Piece]:
    found = list(roots)
    for piece in found:
        if isinstance(piece, _Branch):
            found += piece.children
        if len(found) > _FEW_PIECES:
            return {}
    return {piece.digest: piece for piece in found}


def _children_of(pieces: Iterable[_Piece], known: set[str]) -> dict[str, _Piece]:
    children = (child for piece in pieces if isinstance(piece, _Branch) for child in piece.children)
    return {child.digest: child for child in children if child.digest not in known}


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
        level = {child for name in level for child in _names_in(pieces[name])} - pieces.keys()

    def items(name: str) -> list[Any]:
        piece = pieces[name]
        return [piece["value"]] if "value" in piece else [item for child in piece["items"] for item in items(child)]

    fields = pieces[root]["fields"]
    return {field: items(name) if field in _LISTS else pieces[name]["value"] for field, name in fields.items()}


def _names_in(piece: dict[str, Any]) -> list[str]:
    return [*piece.get("items", ()), *piece.get("fields", {}).values()]


def _batches(names: set[str]) -> Iterator[list[str]]:
    remaining = iter(names)
    while batch := list(islice(remaining, _NAMES_PER_QUERY)):
        yield batch
