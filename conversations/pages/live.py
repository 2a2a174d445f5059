"""A running reply as a stream of edits to its blocks. static/js/transcript.js applies them."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from time import monotonic
from typing import Any

from django.utils import translation

from agents.parts import Part, Reasoning, Text
from agents.reply import merged
from conversations.markdown import MarkdownStream
from conversations.pages.blocks import Layout, Writing, render_block
from conversations.streaming import KEEP_ALIVE, frame
from conversations.turns.following import Reader

# Text still seems to flow at this pace. The pause grows with the time that a frame took, and so with the load.
MIN_PAUSE_SECONDS = 0.05
MAX_PAUSE_SECONDS = 0.5
PAUSE_PER_RENDER_SECOND = 10
QUICK_CHARACTERS = 2000

Edit = dict[str, Any]

# One piece of text can close a long block, and highlighting that would stall the event loop.
_renderers = ThreadPoolExecutor(2, thread_name_prefix="rendering")


class LiveReply:
    """An edit names a `block` by its place, and has either its whole `html` or `patches` for its Markdown."""

    def __init__(self, context: dict[str, Any], language: str | None) -> None:
        self._context, self._language = context, language
        self._layout = Layout()
        self._markdown: MarkdownStream | None = None  # of the last block
        self._shown = 0

    async def edits(self, parts: list[Part]) -> list[Edit]:
        if self._only_adds_words(parts):  # most updates do, and the trip to a thread would cost more than they
            return self._edits(parts)
        return await asyncio.get_running_loop().run_in_executor(_renderers, self._translated_edits, parts)

    def _only_adds_words(self, parts: list[Part]) -> bool:
        match parts, self._layout.blocks[-1:]:
            case [Text() | Reasoning() as part], [Writing() as last] if self._markdown and last.kind == part.kind:
                return len(part.text) < QUICK_CHARACTERS and not self._markdown.needs_parse(part.text)
        return False

    def _translated_edits(self, parts: list[Part]) -> list[Edit]:
        with translation.override(self._language):
            return self._edits(parts)

    def _edits(self, parts: list[Part]) -> list[Edit]:
        edits: list[Edit] = []
        redrawn: dict[int, Edit] = {}
        for part in merged(parts):
            if (place := self._layout.add(part)) is None:
                continue
            if place == self._shown:
                edits += self._finish_writing()
                self._shown += 1
            if isinstance(part, Text | Reasoning):
                edits += self._write(place, part)
            elif place not in redrawn:
                edits.append(redrawn.setdefault(place, {"block": place}))
        for place, edit in redrawn.items():
            edit["html"] = render_block(self._layout.blocks[place], self._context)
        return edits

    def _write(self, place: int, part: Text | Reasoning) -> Iterator[Edit]:
        if not self._markdown:
            self._markdown = MarkdownStream()
            yield {"block": place, "html": render_block(Writing(part.kind), self._context)}
        if patches := self._markdown.feed(part.text):
            yield {"block": place, "patches": patches}

    def _finish_writing(self) -> list[Edit]:
        markdown, self._markdown = self._markdown, None
        return [{"block": self._shown - 1, "patches": markdown.finish()}] if markdown else []


async def live_frames(reader: Reader, reply: LiveReply) -> AsyncGenerator[bytes, None]:
    """Always from the reply's start. When it ends, the page fetches the saved message."""
    yield frame({"message": reader.message_id})
    idle_since = monotonic()
    async with aclosing(reader.updates) as updates:
        async for update in updates:
            if update.ending:
                yield frame({"ended": update.ending.status})
            elif not update.parts:
                yield KEEP_ALIVE
            else:
                started = monotonic()
                is_brisk = started - idle_since < MIN_PAUSE_SECONDS / 2  # or the provider's batches pace it already
                edits = await reply.edits(update.parts)
                pause = (monotonic() - started) * PAUSE_PER_RENDER_SECOND
                if edits:
                    yield frame({"edits": edits})
                if is_brisk or pause > MIN_PAUSE_SECONDS:
                    await asyncio.sleep(min(max(pause, MIN_PAUSE_SECONDS), MAX_PAUSE_SECONDS))
                idle_since = monotonic()
