"""Claude's signature on a thinking block holds only while all that came before the block is unchanged.

We do change that: old results are shortened, history is left out, and the date in a system prompt moves on. One stale
block fails the whole request. So each round's echo names the prefix that it was made under, and its thinking is sent
back only behind that same prefix.
"""

import hashlib
from collections.abc import Iterable

from agents.llm.bodies import Item


def extended(prefix: str, items: Iterable[Item]) -> str:
    """The digest of a prefix and these items after it. Pass them before they are marked for the cache."""
    for item in items:
        image_ids = [each.image.id for each in item.encoded.images]
        prefix = hashlib.sha256(f"{prefix} {item.encoded.digest} {image_ids}".encode()).hexdigest()[:24]
    return prefix
