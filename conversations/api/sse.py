"""Server-sent events."""

import json
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from time import monotonic
from typing import Any

from django.http import HttpRequest, StreamingHttpResponse

from conversations.turns.feed import Update
from conversations.turns.follow import Reader

KEEP_ALIVE = b": keep-alive\n\n"
SILENCE_SECONDS = 2  # a shorter gap gets no comment, so a brisk reply is nothing but frames

_encode = json.JSONEncoder(ensure_ascii=False).encode
# Clients that split text into lines by Unicode's rules would break a frame at these.
_LINE_BREAKS = ("\u2028", "\u2029", "\x85")


def frame(data: dict[str, Any] | str) -> bytes:
    """One `data:` line. A string goes out as it is."""
    line = data if isinstance(data, str) else _encode(data)
    if not line.isascii():
        for character in _LINE_BREAKS:
            line = line.replace(character, f"\\u{ord(character):04x}")
    return f"data: {line}\n\n".encode()


class EventStream(StreamingHttpResponse):
    def __init__(self, request: HttpRequest, frames: AsyncGenerator[bytes, None]) -> None:
        headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        if getattr(request, "scope", {}).get("http_version") == "1.1":  # HTTP/2 forbids the header
            headers["Connection"] = "keep-alive"
        super().__init__(frames, content_type="text/event-stream; charset=utf-8", headers=headers)
        self._frames = frames

    def __aiter__(self) -> AsyncGenerator[bytes, None]:
        # Django closes what this returns. Its own wrappers would leave ours open, and cost time on every frame.
        return self._frames


async def frames_of(
    reader: Reader, translate: Callable[[Update], Iterable[dict[str, Any] | str]], first: dict[str, Any] | None = None
) -> AsyncGenerator[bytes, None]:
    """A turn in some wire format. While it is silent, or the format has no words for it, comments go out."""
    yield frame(first) if first else b""  # Daphne holds the headers back until the body begins
    last_sent = monotonic()
    async with aclosing(reader.updates) as updates:
        async for update in updates:
            frames, now = b"".join(map(frame, translate(update))), monotonic()
            if frames or now - last_sent >= SILENCE_SECONDS:
                last_sent = now
                yield frames or KEEP_ALIVE
