"""A running turn's reply, as the updates that its readers get."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import dataclass

from agents.runtime.parts import Part
from agents.runtime.reply import Reply, merged
from conversations.turns.job import Ending

# Readers hear something at least twice within the 15 s that clients are promised.
KEEP_ALIVE_SECONDS = 6


@dataclass(slots=True)
class Update:
    """What a reader gets next. One with nothing in it means that the turn is silent but alive."""

    parts: list[Part]
    ending: Ending | None = None


class Feed:
    """A reader holds only a position in the reply, so a slow one never slows the turn and a late one misses nothing."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply
        self.shown = len(reply.parts)  # parts past this count wait for their commit
        self.ending: Ending | None = None
        self._changed = asyncio.Event()

    def show(self, ending: Ending | None = None) -> None:
        self.shown, self.ending = len(self.reply.parts), ending
        self.wake()

    def wake(self) -> None:
        self._changed.set()
        self._changed.clear()

    async def updates(self, seen: int = 0) -> AsyncGenerator[Update, None]:
        while True:
            if seen == self.shown and not self.ending:
                await self._changed.wait()
            update = Update(merged(self.reply.parts[seen : self.shown]), self.ending)
            seen = self.shown
            yield update
            if update.ending:
                return
