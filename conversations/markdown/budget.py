"""What one rendering may spend. Parsers and lexers have slow inputs, and a model can be talked into writing them."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import thread_time

# Several times what ordinary text of that length needs. CPU time, so that a busy machine changes nothing.
BASE_SECONDS = 1.0
SECONDS_PER_CHARACTER = 15e-6
MAX_SECONDS = 5.0
STEPS_PER_CHECK = 32  # reading the clock costs more than a step

Highlighted = dict[tuple[str, str], str]  # HTML by code and language


class Budget:
    """Parsing and highlighting have an allowance each, so slow code costs only its colours."""

    def __init__(self, characters: int, highlighted: Highlighted) -> None:
        self.highlighted = highlighted  # already paid for, by an earlier rendering of the same stream
        seconds = min(BASE_SECONDS + characters * SECONDS_PER_CHARACTER, MAX_SECONDS)
        self._deadline = thread_time() + seconds
        self._highlight_seconds = seconds
        self._steps = 0
        # One long address can be referred to thousands of times.
        self.link_characters = 100_000 + 10 * characters

    def step(self) -> None:
        self._steps += 1
        if self._steps % STEPS_PER_CHECK == 0:
            self.check()

    def check(self) -> None:
        if thread_time() > self._deadline:
            raise TimeoutError

    @contextmanager
    def highlighting(self) -> Iterator[float]:
        """Yield the thread time by which highlighting must end."""
        started = thread_time()
        if self._highlight_seconds <= 0:
            raise TimeoutError
        try:
            yield started + self._highlight_seconds
        finally:
            spent = thread_time() - started
            self._highlight_seconds -= spent
            self._deadline += spent
