"""A reply as people read it: a column of blocks. The page, live or saved, and the exports all follow it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from agents.runtime.parts import (
    ENDING_NOTICES,
    Continued,
    ImageDrawn,
    Notice,
    Part,
    Reasoning,
    RoundEnded,
    RoundRecord,
    SourcesAdded,
    Text,
    ToolRequested,
)
from agents.runtime.reply import Call, Reply
from agents.runtime.sources import Source


@dataclass(eq=False)
class Writing:
    kind: str  # text or reasoning
    pieces: list[str] = field(default_factory=list)
    sources: dict[int, Source] = field(default_factory=dict)  # what it can cite, which grows with the reply

    @property
    def text(self) -> str:
        return "".join(self.pieces)


@dataclass(eq=False)
class Retry:
    """Ends the column while a failed request to the model is made again."""

    failed: RoundRecord


Block = Writing | Call | ImageDrawn | Notice | Retry


class Layout:
    """Only a tool call or an image ends a text. Anything else could cut a word, a table or a code block in two.

    So reasoning that comes in the middle of a text goes above it, and a notice below it.
    """

    def __init__(self, parts: Iterable[Part] = ()) -> None:
        self.blocks: list[Block] = []
        self._reply = Reply()
        self._text: Writing | None = None
        self._reasoning: Writing | None = None
        for part in parts:
            self.add(part)

    def add(self, part: Part) -> Block | None:
        """Returns the block that the part is shown in. Other blocks may move or go."""
        self._reply.add(part)
        if self.blocks and isinstance(self.blocks[-1], Retry):
            self.blocks.pop()
        match part:
            case Text():
                return self._write(part)
            case Reasoning():
                return self._think(part)
            case RoundRecord():
                self._reasoning = None
                if self._reply.is_retrying:
                    self.blocks.append(self._retry(part))
                return None
            case Continued():
                self.blocks = [block for block in self.blocks if not _explains_an_ending(block)]
                return None
            case SourcesAdded():
                return None
            case ImageDrawn():
                self._text = None
                self.blocks.append(part)
                return part
            case Notice():
                self.blocks.append(part)
                return part
            case ToolRequested():
                self._text = None
                self.blocks.append(self._reply.calls[part.call_id])
        return self._reply.calls[part.call_id]

    def _retry(self, newest: RoundRecord) -> Retry:
        if isinstance(newest, RoundEnded):
            return Retry(newest)
        return Retry(replace(self._reply.rounds[-2], wait_seconds=0))  # the wait is over

    def _write(self, part: Text) -> Writing:
        if not self._text:
            self._text = Writing(part.kind, sources=self._reply.sources.by_number)
            self.blocks.append(self._text)
        self._text.pieces.append(part.text)
        return self._text

    def _think(self, part: Reasoning) -> Writing:
        if not self._reasoning:
            self._reasoning = Writing(part.kind)
            place = self.blocks.index(self._text) if self._text else len(self.blocks)
            self.blocks.insert(place, self._reasoning)
        self._reasoning.pieces.append(part.text)
        return self._reasoning


def _explains_an_ending(block: Block) -> bool:
    return isinstance(block, Notice) and block.code in ENDING_NOTICES
