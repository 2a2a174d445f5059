"""Text from users, models and tools, made fit to store, and the placeholders in text from staff."""

import re
from typing import Any

PLACEHOLDER = re.compile(r"\{\{ *(date|user\.(?:id|username|name|email|groups|folder|key)) *\}\}")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """Replace NUL, which PostgreSQL refuses, and lone surrogates, which UTF-8 cannot hold."""
    return _UNSTORABLE.sub("\ufffd", text)


def whole_text(text: str) -> str:
    """Join surrogate pairs that arrived in two pieces, and replace what cannot be stored."""
    if not text.isascii():
        text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return storable(text)


def shortened(text: str, max_chars: int) -> str:
    """Unlike Django's Truncator, it changes no character, and counts them as a database does."""
    return text if len(text) <= max_chars else f"{text[: max_chars - 1]}…"


def storable_json(value: Any) -> Any:
    match value:
        case str():
            return storable(value)
        case list():
            return [storable_json(item) for item in value]
        case dict():
            return {storable(key): storable_json(item) for key, item in value.items()}
    return value
