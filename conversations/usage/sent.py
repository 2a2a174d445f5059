"""The body of a request, stored as a tree of pieces that are named by their content.

Each request of a chat repeats most of the one before. Messages are pieces, and so are short runs of
their names, and runs of those. Where a run ends depends on the names in it, so a request that adds
messages, or drops the oldest, shares all but the edges of its tree with the last one.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from django.db.models import QuerySet

from agents.llm.registry import WIRES
from agents.runtime.model import Image
from chatproject.core import prepared
from chatproject.core.masking import is_credential, mask_parameters
from conversations.models import SentPiece, SentRequest

_LISTS = {"tools", *(wire.messages_field for wire in WIRES.values())}
_SHORTEST_RUN, _LONGEST_RUN = 3, 24
_NAMES_PER_QUERY = 500
_FEW_PIECES = 60  # asking for all at once is then cheaper than walking down


class Tree:
    """A piece is {"value": …}, {"items": [names]} or {"fields": {field: name}}."""

    def __init__(self, body: dict[str, Any]) -> None:
        self.contents: dict[str, str] = {}
        self.children: dict[str, list[str]] = {}
        fields = {field: self._field(field, value) for field, value in body.items()}
        self.root = self._add({"fields": fields}, list(fields.values()))

    def _field(self, field: str, value: Any) -> str:
        if field not in _LISTS:
            return self._add({"value": mask_parameters(value, is_credential(field))}, [])
        names = [self._add({"value": item}, []) for item in value]
        while len(names) > _LONGEST_RUN:
            names = [self._add({"items": run}, run) for run in _runs(names)]
        return self._add({"items": names}, names)

    def _add(self, piece: dict[str, Any], children: list[str]) -> str:
        text = _encode(piece)
        content = text.encode(errors="replace")
        name = hashlib.blake2b(content, digest_size=12).hexdigest()
        self.contents[name], self.children[name] = content.decode(), children
        return name


def _runs(names: list[str]) -> Iterator[list[str]]:
    run: list[str] = []
    for name in names:
        run.append(name)
        if len(run) == _LONGEST_RUN or (len(run) >= _SHORTEST_RUN and name[0] in "012"):
            yield run
            run = []
    if run:
        yield run


def _without_data(image: Image) -> str:
    """The chat keeps each image as a file already."""
    return f"data:{image.media_type};base64,[{(len(image.data) + 2) // 3 * 4} characters]"


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_without_data).encode


@dataclass(frozen=True)
class Request:
    session_id: int
    message_id: int
    number: int  # of its round
    tree: Tree


def store(requests: Sequence[Request]) -> None:
    new = {(each.session_id, name): each.tree.contents[name] for each in requests for name in _new_pieces(each)}
    SentPiece.objects.bulk_create(
        [SentPiece(session_id=session_id, digest=name, content=new[session_id, name]) for session_id, name in new],
        _NAMES_PER_QUERY,
    )
    SentRequest.objects.bulk_create(
        [SentRequest(message_id=each.message_id, number=each.number, digest=each.tree.root) for each in requests],
        update_conflicts=True,
        unique_fields=["message", "number"],
        update_fields=["digest"],
    )


def _new_pieces(request: Request) -> set[str]:
    """A piece that is there has all its children there too, so the search stops at it."""
    tree = request.tree
    new: set[str] = set()
    level = set(tree.contents) if len(tree.contents) < _FEW_PIECES else {tree.root}
    known: set[str] = set()
    while level:
        known |= level
        for names in _batches(level.copy()):
            level -= {name for (name,) in _stored_among.all(request.session_id, set(names))}
        new |= level
        level = {child for name in level for child in tree.children[name]} - known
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
