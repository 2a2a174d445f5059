"""A program's stop sequences, applied here as well: the Responses API has none, and Anthropic takes no blank one."""

from agents.runtime.model import ModelEvent
from agents.runtime.parts import Text


class Stops:
    def __init__(self, sequences: tuple[str, ...]) -> None:
        self._sequences = sequences
        self._held = ""
        self.is_reached = False

    def passed(self, events: list[ModelEvent], last: bool = False) -> list[ModelEvent]:
        """The events up to the first stop. Text that may begin one waits for what follows it."""
        if not self._sequences:
            return events
        passed: list[ModelEvent] = []
        for event in events:
            if self.is_reached:
                break
            if not isinstance(event, Text):
                passed.append(event)
            elif text := self._cleared(self._held + event.text):
                passed.append(Text(text))
        if last and self._held:
            passed.append(Text(self._held))
        return passed

    def _cleared(self, text: str) -> str:
        if found := [text.index(stop) for stop in self._sequences if stop in text]:
            self.is_reached, self._held = True, ""
            return text[: min(found)]
        ends = range(max(len(text) - max(map(len, self._sequences)), 0), len(text))
        clear = next((at for at in ends if any(stop.startswith(text[at:]) for stop in self._sequences)), len(text))
        self._held = text[clear:]
        return text[:clear]
