"""How much of a chat a model is sent. Each round stores this, so the next request can begin with the same bytes."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from agents.runtime.snapshots import LLMSnapshot

# A message of a chat: its exchange's number, and its position there. The user's message is at 0, and rounds follow.
Place = tuple[int, int]
BEGINNING: Place = (0, 0)


@dataclass(frozen=True, slots=True)
class Cut:
    """Messages before `start` are left out, except the user's message that opens its exchange."""

    start: Place = BEGINNING
    # The most that is sent of that user's message, and of the round at `start`. None is all of it.
    question_chars: int | None = None
    round_chars: int | None = None
    round_images: int | None = None

    @property
    def is_inside_exchange(self) -> bool:
        return self != Cut((self.start[0], 0))


NO_CUT = Cut()


@dataclass(frozen=True, slots=True)
class Window:
    """It is a stored format, and holds for one model with one size of context."""

    model: str = ""
    context_tokens: int | None = None
    cut: Cut = NO_CUT
    old_before: Place = BEGINNING  # earlier results are shortened, to save tokens
    pressed_before: Place = BEGINNING  # earlier ones also lose their images and definitions, to make room
    budget_tokens: int | None = None  # what a request could hold when this one last ran out of room
    most_tokens: int | None = None  # estimated ones, a little below the size at which a request was refused
    takes_tools: bool = True  # false once the server has refused the one tool of an agent that has no others
    token_scale: float = 1  # the model's tokens for each estimated one, as its usage in this chat has shown

    @property
    def is_whole(self) -> bool:
        return self == Window(self.model, self.context_tokens)

    def is_for(self, llm: LLMSnapshot) -> bool:
        return (self.model, self.context_tokens) == (llm.model, llm.context_tokens)


def window_for(llm: LLMSnapshot, newest_first: Iterable[Window]) -> Window:
    return next((window for window in newest_first if window.is_for(llm)), Window(llm.model, llm.context_tokens))


def number_of(exchanges: Sequence[Sequence[Any]], index: int) -> int:
    """The id of an exchange's stored message. Where a client sends the whole chat each time, its index serves."""
    exchange = exchanges[index]
    return (getattr(exchange[0], "id", 0) if exchange else 0) or index


def index_of(exchanges: Sequence[Sequence[Any]], number: int) -> int:
    """Of the first exchange that has this number or a later one."""
    return bisect_left(range(len(exchanges)), number, key=lambda index: number_of(exchanges, index))
