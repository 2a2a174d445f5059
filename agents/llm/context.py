"""Choosing how much of a chat a model is sent.

A provider bills a tenth for the part of a request that begins like an earlier one. Any change to an old message
ends that part, so the window stays as it is for as long as it can, and then moves a long way.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace

from agents.llm.view import View, can_age
from agents.runtime.excerpts import STUB_CHARS
from agents.runtime.images import images_in
from agents.runtime.model import AnsweredCall, AssistantMessage, Message, Prompt, UserMessage
from agents.runtime.snapshots import LLMSnapshot
from agents.runtime.tokens import IMAGE_TOKENS, estimate_exchange_tokens, estimate_prompt_tokens
from agents.runtime.windows import NO_CUT, Cut, Place, Window, number_of, window_for

# The share of the room that is in use after a cut. It lies between these, so that few cuts fall inside a message.
LEAST_KEPT, MOST_KEPT = 0.55, 0.75
_ENOUGH_KEPT = 0.65  # if shortening results gets it down to here, no message need go
_RECENT_SHARE = 0.4  # the results in this last part of the room outlast the oldest messages, for a follow-up question
_BELOW_REFUSED = 0.95
_SHORTEST_CHARS = 400  # below this a text tells the model nothing

# The newest results stay whole: more of those that the running turn fetched, since its answer will rest on them.
RECENT_CHARS, TURN_CHARS = 20_000, 120_000
LEAST_SAVING_CHARS = 16_000


def for_model(prompt: Prompt, llm: LLMSnapshot) -> Prompt:
    """With the window through which this model last saw the chat."""
    return replace(prompt, window=window_for(llm, prompt.windows))


def without_spare_tools(prompt: Prompt, window: Window) -> Prompt:
    return replace(prompt, window=replace(window, takes_tools=False))


def fit(prompt: Prompt, budget_tokens: int | None) -> Prompt:
    """What to send of a whole prompt. Its `window` is the one to store, and to start from next time.

    The system prompt, the tools and the user's newest message stay whole, so the outcome can still be over budget.
    """
    if not prompt.exchanges:
        return prompt
    window = prompt.window
    if window.cut.start < _earliest_cut(prompt).start:
        window = replace(window, cut=_earliest_cut(prompt))
    window = _aged(prompt, window)
    if window.most_tokens and (budget_tokens is None or window.most_tokens < budget_tokens):
        budget_tokens = window.most_tokens
    fitted = View(prompt, window).as_prompt()
    if budget_tokens is None:
        return fitted
    if estimate_prompt_tokens(fitted) > budget_tokens:
        if window.cut == NO_CUT and number_of(prompt.exchanges, 0) == 0:
            window = _replayed(prompt, window, budget_tokens)
        return View(prompt, _within(prompt, window, budget_tokens)).as_prompt()
    if window.cut != NO_CUT and window.old_before != prompt.window.old_before:
        return View(prompt, _Room(prompt, window, budget_tokens).refilled(window)).as_prompt()
    return fitted


def after_refusal(whole: Prompt, refused: Prompt, allowed_share: float = 1) -> Prompt | None:
    """A shorter prompt than one that was too long, if there is any. `allowed_share` is what the refusal said fits.

    The limit may lie just below the refused size. So a step keeps over half of that, yet is large enough that
    a few of them reach a much lower limit.
    """
    tokens = estimate_prompt_tokens(refused)
    fixed = estimate_prompt_tokens(replace(refused, exchanges=tuple(each[:1] for each in whole.exchanges[-1:])))
    room = tokens - fixed
    most_tokens = int(min(tokens * allowed_share, fixed + room * _BELOW_REFUSED))
    shorter = fit(whole, most_tokens)
    if estimate_prompt_tokens(shorter) > fixed + room * MOST_KEPT:
        shorter = fit(whole, min(most_tokens, int(fixed + room * LEAST_KEPT)))
    if estimate_prompt_tokens(shorter) >= tokens:
        return None
    if images_in(refused):  # their bytes may have been the cause, which says nothing about tokens
        return shorter
    return replace(shorter, window=replace(shorter.window, most_tokens=most_tokens))


def _aged(prompt: Prompt, window: Window) -> Window:
    """Shorten old results once that saves much, also beside the cost of sending what follows them uncached."""
    view = View(prompt, window)
    if not view.has_reader:
        return window
    shown = _not_yet_old(view, window.old_before)
    boundary = _end_of_old(shown, number_of(prompt.exchanges, len(prompt.exchanges) - 1))
    if not boundary or sum(_chars(message) for place, message in shown if place < boundary) < LEAST_SAVING_CHARS:
        return window
    aged = replace(window, old_before=boundary)
    saved = uncached = 0
    for (_place, now), (_place, then) in zip(shown, _not_yet_old(View(prompt, aged), window.old_before), strict=True):
        saved += _chars(now) - _chars(then)
        if saved:
            uncached += _chars(then)
    return aged if saved >= max(LEAST_SAVING_CHARS, uncached // 2) else window


def _not_yet_old(view: View, old_before: Place) -> list[tuple[Place, Message]]:
    indexes = [index for index in view.indexes() if number_of(view.prompt.exchanges, index) >= old_before[0]]
    return [(place, message) for index in indexes for place, message in view.messages(index) if place >= old_before]


def _end_of_old(messages: list[tuple[Place, Message]], this_turn: int) -> Place | None:
    """The place after the newest round whose results are no longer recent."""
    newer_chars = 0
    for (number, position), message in reversed(messages):
        chars = sum(len(call.result) - STUB_CHARS for call in _calls(message) if can_age(call))
        if chars and newer_chars and newer_chars + chars > (TURN_CHARS if number == this_turn else RECENT_CHARS):
            return number, position + 1
        newer_chars += chars
    return None


def _calls(message: Message) -> tuple[AnsweredCall, ...]:
    return message.calls if isinstance(message, AssistantMessage) else ()


def _chars(message: Message) -> int:
    return len(message.text) + sum(len(call.result) for call in _calls(message))


def _replayed(prompt: Prompt, window: Window, budget_tokens: int) -> Window:
    """The window that earlier turns came to, for a client that sends the whole chat and has nothing stored."""
    exchanges = prompt.exchanges
    tokens = estimate_prompt_tokens(replace(prompt, exchanges=(exchanges[0][:1],)))
    for index in range(1, len(exchanges)):
        question = exchanges[index][:1]
        tokens += estimate_exchange_tokens(exchanges[index - 1][1:] + question)
        if tokens > budget_tokens:
            then = replace(prompt, exchanges=(*exchanges[:index], question))
            window = _within(then, window, budget_tokens)
            tokens = estimate_prompt_tokens(View(then, window).as_prompt())
    return window


def _earliest_cut(prompt: Prompt) -> Cut:
    """The one that leaves out only what was not read."""
    return Cut((number_of(prompt.exchanges, 0), 0)) if prompt.has_unread else NO_CUT


def _within(prompt: Prompt, window: Window, budget_tokens: int) -> Window:
    """Make room by shortening results, and only then by leaving messages out."""
    if estimate_prompt_tokens(View(prompt, window).as_prompt()) <= budget_tokens:
        return window
    room = _Room(prompt, window, budget_tokens)
    window = room.with_pressed_results(replace(window, budget_tokens=budget_tokens))
    if room.used_by(window) > max(room.tokens * _ENOUGH_KEPT, 0):
        return room.with_new_cut(window)
    return room.refilled(window)


class _Room:
    """What a budget leaves beside the system prompt, the tools, the user's newest message and the notes on a cut."""

    def __init__(self, prompt: Prompt, window: Window, budget_tokens: int) -> None:
        self._prompt = prompt
        self._last = len(prompt.exchanges) - 1
        self._this_turn = number_of(prompt.exchanges, self._last)
        exchange = prompt.exchanges[-1]
        rounds = [position for position, message in enumerate(exchange) if isinstance(message, AssistantMessage)]
        self._newest_round = self._this_turn, max(rounds, default=0)
        nothing_else = replace(window, cut=Cut((self._this_turn, len(exchange) or 1)))
        self.tokens = budget_tokens - estimate_prompt_tokens(View(prompt, nothing_else).as_prompt())
        self._least, self._most = self.tokens * LEAST_KEPT, self.tokens * MOST_KEPT
        # The answer will rest on what this turn has fetched, so that may have all of the room.
        self._turn_fits = sum(size for _place, size in self._sizes(View(prompt, window), self._last)) <= self.tokens

    def used_by(self, window: Window) -> int:
        return sum(self._sizes_in_view(window).values())

    def with_pressed_results(self, window: Window) -> Window:
        """Oldest first, and no more than it takes. The newest round's are left alone."""
        sizes = self._sizes_in_view(window)
        pressed_sizes = self._sizes_in_view(replace(window, pressed_before=self._newest_round))
        used = from_here_on = sum(sizes.values())
        for place, size in sizes.items():
            if place[0] == self._this_turn:
                is_spared = self._turn_fits or from_here_on <= self._least
            else:
                is_spared = from_here_on <= self.tokens * _RECENT_SHARE
            if is_spared or used <= self.tokens * _ENOUGH_KEPT:
                break
            if pressed_sizes[place] < size:
                window = replace(window, pressed_before=(place[0], place[1] + 1))
                used -= size - pressed_sizes[place]
            from_here_on -= size
        return window

    def refilled(self, window: Window) -> Window:
        """Messages come back once the results that pushed them out have been shortened."""
        if window.cut != NO_CUT and self.used_by(window) < self._least:
            return self.with_new_cut(window)
        return window

    def with_new_cut(self, window: Window) -> Window:
        """Going back from the newest exchange, until enough of the room is in use."""
        view, kept = View(self._prompt, replace(window, cut=NO_CUT)), 0
        for index in reversed(view.indexes()):
            size = sum(size for _place, size in self._sizes(view, index))
            may_fill = index == self._last and self._turn_fits
            if kept + size > (self.tokens if may_fill else self._most):
                return replace(window, cut=self._cut_inside(view, index, kept))
            kept += size
            if kept >= self._least and index:
                return replace(window, cut=Cut((number_of(self._prompt.exchanges, index), 0)))
        return replace(window, cut=_earliest_cut(self._prompt))

    def _cut_inside(self, view: View, index: int, kept: int) -> Cut:
        """For an exchange that is too large to keep whole. `kept` is the size of those after it."""
        exchanges = self._prompt.exchanges
        number = number_of(exchanges, index)
        cut, rounds = Cut((number, 0)), list(self._sizes(view, index))
        if index < self._last and isinstance(exchanges[index][0], UserMessage):
            del rounds[0]  # the user's message, which stays, with a quarter of what is left or more
            left = self._most - kept
            share = max(left - sum(size for _place, size in rounds), left / 4)
            cut = self._clipped(view, index, cut, lambda chars: replace(cut, question_chars=chars), share)
            kept += self._size_at_start(view, index, cut)
            if kept > self._most:
                return Cut((number_of(exchanges, index + 1), 0))
        for place, size in reversed(rounds):
            is_needed = index == self._last and place >= self._newest_round
            left = (self.tokens if is_needed else self._most) - kept
            if size > left and place <= self._newest_round:
                shorter = self._with_clipped_round(view, index, replace(cut, start=place), left)
                if is_needed or self._size_at_start(view, index, shorter) <= left:
                    return shorter
                return replace(cut, start=(number, place[1] + 1))
            kept += size
            if kept >= self._least and rounds[0][0] < place <= self._newest_round:
                return replace(cut, start=place)
        return cut

    def _with_clipped_round(self, view: View, index: int, cut: Cut, tokens: float) -> Cut:
        """Its images get half of the tokens, or enough for the newest if that fits at all."""
        for images in (max(int(tokens) // 2 // IMAGE_TOKENS, 1), 0):
            fewer = replace(cut, round_images=images)
            shorter = self._clipped(view, index, fewer, lambda chars: replace(fewer, round_chars=chars), tokens)  # noqa: B023
            if self._size_at_start(view, index, shorter) <= tokens:
                break
        return shorter

    def _clipped(self, view: View, index: int, whole: Cut, clipped: Callable[[int], Cut], tokens: float) -> Cut:
        """The cut that keeps most of the message at its start, within so many tokens."""
        if self._size_at_start(view, index, whole) <= tokens:
            return whole
        lengths = range(_SHORTEST_CHARS, max(int(tokens) * 8, _SHORTEST_CHARS + 1), 50)
        fitting = bisect_right(lengths, tokens, key=lambda chars: self._size_at_start(view, index, clipped(chars)))
        return clipped(lengths[max(fitting - 1, 0)])

    def _size_at_start(self, view: View, index: int, cut: Cut) -> int:
        messages = View(self._prompt, replace(view.window, cut=cut)).messages(index)
        return next(_tokens(shown) for place, shown in messages if place == cut.start)

    def _sizes_in_view(self, window: Window) -> dict[Place, int]:
        view = View(self._prompt, window)
        return {place: size for index in view.indexes() for place, size in self._sizes(view, index)}

    def _sizes(self, view: View, index: int) -> Iterator[tuple[Place, int]]:
        """The tokens of each message of an exchange that takes room."""
        for place, shown in view.messages(index):
            if place != (self._this_turn, 0) or isinstance(shown, AssistantMessage):
                yield place, _tokens(shown)


def _tokens(message: Message) -> int:
    return estimate_exchange_tokens((message,))
