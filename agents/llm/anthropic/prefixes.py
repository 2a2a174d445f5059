"""Claude's signature on a thinking block holds only while all that came before the block is unchanged.

We do change that: old results are shortened, history is left out, and the date in a system prompt moves on. One stale
block fails the whole request. So each round's echo names the prefix that it was made under, and its thinking is sent
back only behind that same prefix.
"""

import hashlib
import json
from typing import Any

from agents.runtime.model import Image


class Prefix:
    """The start of a request, which grows by a message at a time."""

    def __init__(self, body: dict[str, Any]) -> None:
        self._hash = hashlib.sha256()
        self._messages: list[dict[str, Any]] = body["messages"]
        self._hashed = 0
        for item in (*body.get("system", ()), *body.get("tools", ())):
            self._add(_unmarked(item))

    def digest(self) -> str:
        """Of the body as it is now."""
        for message in self._messages[self._hashed :]:
            self._add(message | {"content": list(map(_unmarked, message["content"]))})
        self._hashed = len(self._messages)
        return self._hash.hexdigest()[:24]

    def _add(self, item: dict[str, Any]) -> None:
        self._hash.update(json.dumps(item, default=_name_of).encode())


def _unmarked(block: dict[str, Any]) -> dict[str, Any]:
    """Where the cache is marked is no part of a prefix."""
    return {name: value for name, value in block.items() if name != "cache_control"}


def _name_of(image: Image) -> str:
    return f"{image.id} {len(image.data)}"
