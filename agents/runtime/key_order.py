"""One order for the keys of JSON that is sent both before and after it has been stored."""

from typing import Any


def in_key_order(value: Any) -> Any:
    """PostgreSQL's jsonb forgets the order of keys, and a request must begin with the same bytes as the last.

    Shorter keys come first, which puts `path` before `content` and `name` before `arguments`, as models write them.
    """
    if isinstance(value, dict):
        return {key: in_key_order(value[key]) for key in sorted(value, key=lambda key: (len(key), key))}
    if isinstance(value, list):
        return [in_key_order(item) for item in value]
    return value
