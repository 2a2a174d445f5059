"""Claude's signature on a thinking block holds only while all that came before the block is unchanged.

We do change that: old results are shortened, history is left out, and the date in a system prompt moves on. One stale
block fails the whole request. So each round's echo names the prefix that it was made under, and its thinking is sent
back only behind that same prefix.
"""

import hashlib
from collections.abc import Iterable

from agents.llm.bodies import Item


class Prefix:
    """The start of a request, which grows by a message at a time."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def add(self, items: Iterable[Item]) -> None:
        """Before they are marked for the cache, which is no part of a prefix."""
        for item in items:
            self._hash.update(item.encoded.digest.encode())
            for each in item.encoded.images:
                self._hash.update(each.image.id.encode())

    def digest(self) -> str:
        return self._hash.hexdigest()[:24]
