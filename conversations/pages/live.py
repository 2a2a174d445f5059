"""A running reply as a stream of edits to its blocks. static/js/transcript.js applies them."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from time import monotonic
from typing import Any

from django.utils import translation

from agents.runtime.parts import Part, Reasoning, Text
from agents.runtime.reply import merged
from conversations.api.sse import KEEP_ALIVE, frame
from conversations.chats.layout import Block, Layout, Writing
from conversations.markdown import MarkdownStream
from conversations.pages.blocks import render_block
from conversations.pages.folds import Fold, with_folds
from conversations.turns.follow import Reader

# Text still seems to flow at this pace. The pause grows with the time that a frame took, and so with the load.
MIN_PAUSE_SECONDS = 0.05
MAX_PAUSE_SECONDS = 0.5
PAUSE_PER_RENDER_SECOND = 10
QUICK_CHARACTERS = 2000

Edit = dict[str, Any]

# One piece of text can close a long block, and highlighting that would stall the event loop.
_renderers = ThreadPoolExecutor(2, thread_name_prefix="rendering")


class _Flow:
    """The block that is being written. It is sent as patches, where any other is sent whole."""

    def __init__(self, block: Writing, place: int) -> None:
        self.block, self.place = block, place
        self.markdown = MarkdownStream(block.sources)
        self._pieces_sent = 0

    def edits(self, is_last: bool = False) -> list[Edit]:
        text, self._pieces_sent = "".join(self.block.pieces[self._pieces_sent :]), len(self.block.pieces)
        patches = self.markdown.feed(text) if text else []
        if is_last:
            patches = patches + self.markdown.finish()
        return [{"block": self.place, "patches": patches}] if patches else []


class LiveReply:
    """An edit names a `block` by its place, and has either its whole `html` or `patches` for its Markdown.

    One with `keep` drops all but that many blocks.
    """

    def __init__(self, context: dict[str, Any], language: str | None) -> None:
        self._context, self._language = context, language
        self._layout = Layout()
        self._shown: list[Block | Fold] = []
        self._writing: Writing | None = None  # the block that changed last, if it is text or reasoning
        self._flow: _Flow | None = None

    async def edits(self, parts: list[Part]) -> list[Edit]:
        # Most updates only add words, and the trip to a thread would cost more than they.
        if self._flow and _only_adds_words(parts, self._flow):
            self._add(parts)
            return self._flow.edits()
        return await asyncio.get_running_loop().run_in_executor(_renderers, self._translated_edits, parts)

    def _translated_edits(self, parts: list[Part]) -> list[Edit]:
        with translation.override(self._language):
            return list(self._edits(parts))

    def _edits(self, parts: list[Part]) -> Iterator[Edit]:
        changed = self._add(parts)
        blocks = with_folds(self._layout.blocks, self._shown)
        for fold in blocks:
            if isinstance(fold, Fold) and any(call.end and id(call) in changed for call in fold.calls):
                changed.add(id(fold))
        kept = _count_unmoved(self._shown, blocks)
        if kept < len(self._shown):
            yield {"keep": kept}
        self._shown = blocks
        flow, self._flow = self._flow, None
        for place, block in enumerate(blocks):
            if flow and block is flow.block and place < kept:
                if block is self._writing:
                    self._flow = flow
                yield from flow.edits(is_last=not self._flow)
            elif self._writing and block is self._writing:
                self._flow = _Flow(self._writing, place)
                yield {"block": place, "html": render_block(Writing(self._writing.kind), self._context)}
                yield from self._flow.edits()
            elif place >= kept or id(block) in changed:
                yield {"block": place, "html": render_block(block, self._context)}

    def _add(self, parts: list[Part]) -> set[int]:
        """Returns the identities of the blocks that change."""
        changed = set()
        for part in merged(parts):
            if block := self._layout.add(part):
                changed.add(id(block))
                self._writing = block if isinstance(block, Writing) else None
        return changed


def _only_adds_words(parts: list[Part], flow: _Flow) -> bool:
    match parts:
        case [Text() | Reasoning() as part] if part.kind == flow.block.kind:
            return len(part.text) < QUICK_CHARACTERS and not flow.markdown.needs_parse(part.text)
    return False


def _count_unmoved(before: list[Block | Fold], after: list[Block | Fold]) -> int:
    for place, (old, new) in enumerate(zip(before, after, strict=False)):
        if old is not new:
            return place
    return min(len(before), len(after))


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
