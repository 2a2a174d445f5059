"""Choosing how much of a chat a model is sent.

A provider bills a tenth for the part of a request that begins like an earlier one. Any change to an old message
ends that part, so the window stays as it is for as long as it can, and then moves a long way.
"""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace

from agents.llm.view import Message, View, can_age
from agents.runtime.excerpts import STUB_CHARS
from agents.runtime.images import images_in
from agents.runtime.model import AssistantMessage, Prompt, UserMessage
from agents.runtime.snapshots import LLMSnapshot
from agents.runtime.tokens import IMAGE_TOKENS, estimate_exchange_tokens, estimate_prompt_tokens
from agents.runtime.windows import NO_CUT, Cut, Place, Window, number_of, window_for

# The share of the room that is in use after a cut. It lies between these, so that few cuts fall inside a message.
LEAST_KEPT, MOST_KEPT = 0.55, 0.75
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
    window = _aged(prompt, prompt.window)
    if window.most_tokens and (budget_tokens is None or window.most_tokens < budget_tokens):
        budget_tokens = window.most_tokens
    fitted = View(prompt, window).as_prompt()
    if budget_tokens is None or estimate_prompt_tokens(fitted) <= budget_tokens:
        return fitted
    if window.cut == NO_CUT and number_of(prompt.exchanges, 0) == 0:
        window = _replayed(prompt, window, budget_tokens)
    return View(prompt, _within(prompt, window, budget_tokens)).as_prompt()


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
    newest_first = [
        (place, message)
        for index in reversed(view.indexes())
        if number_of(prompt.exchanges, index) >= window.old_before[0]
        for place, message in reversed(list(view.messages(index)))
        if place >= window.old_before
    ]
    this_turn = number_of(prompt.exchanges, len(prompt.exchanges) - 1)
    boundary: Place | None = None
    result_chars = saved = staying = uncached = 0
    for place, message in newest_first:
        calls = message.calls if isinstance(message, AssistantMessage) else ()
        saving = sum(len(call.result) - STUB_CHARS for call in calls if can_age(call))
        is_newest = not result_chars
        result_chars += saving
        staying += len(message.text) + sum(len(call.result) for call in calls)
        if saving and not is_newest and result_chars > (TURN_CHARS if place[0] == this_turn else RECENT_CHARS):
            boundary = boundary or (place[0], place[1] + 1)
        if boundary and saving:
            saved, staying = saved + saving, staying - saving
            uncached = staying
    if boundary and saved >= max(LEAST_SAVING_CHARS, uncached // 2):
        return replace(window, old_before=boundary)
    return window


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


def _within(prompt: Prompt, window: Window, budget_tokens: int) -> Window:
    """Make room by shortening earlier turns' results, then this turn's, and last by leaving messages out."""
    if estimate_prompt_tokens(View(prompt, window).as_prompt()) <= budget_tokens:
        return window
    cutter = _Cutter(prompt, window, budget_tokens)
    cutter.press_results()
    cutter.leave_out()
    return cutter.window


class _Cutter:
    def __init__(self, prompt: Prompt, window: Window, budget_tokens: int) -> None:
        self.prompt, self.window = prompt, window
        self._last = len(prompt.exchanges) - 1
        self._this_turn = number_of(prompt.exchanges, self._last)
        exchange = prompt.exchanges[-1]
        rounds = [position for position, message in enumerate(exchange) if isinstance(message, AssistantMessage)]
        self._newest = self._this_turn, max(rounds, default=0)
        # What is sent in any case: the system prompt, the tools, the user's message and the notes on what is missing.
        nothing_else = replace(window, cut=Cut((self._this_turn, len(exchange) or 1)))
        self._room = budget_tokens - estimate_prompt_tokens(View(prompt, nothing_else).as_prompt())
        self._least, self._most = self._room * LEAST_KEPT, self._room * MOST_KEPT
        self._enough = (self._least + self._most) / 2  # down to here, shortening spares the messages

    def press_results(self) -> None:
        """Oldest first. Those of this turn give way only where leaving out all earlier turns would not do."""
        view = View(self.prompt, self.window)
        pressed = View(self.prompt, replace(self.window, pressed_before=self._newest))
        this_turn = sum(size for _place, size in self._rounds(self._last))
        earlier = sum(_tokens(shown) for index in view.indexes()[:-1] for _place, shown in view.messages(index))
        excess = earlier + this_turn - self._enough
        for index in view.indexes():
            if index == self._last:
                excess = this_turn - self._least if this_turn > self._most else 0
            for (place, shown), (_place, shorter) in zip(view.messages(index), pressed.messages(index), strict=True):
                if excess > 0 and place < self._newest and place >= self.window.pressed_before and shorter != shown:
                    self.window = replace(self.window, pressed_before=(place[0], place[1] + 1))
                    excess -= _tokens(shown) - _tokens(shorter)

    def leave_out(self) -> None:
        view, kept = View(self.prompt, self.window), 0
        sizes = {index: sum(_tokens(shown) for _place, shown in view.messages(index)) for index in view.indexes()}
        sizes[self._last] = sum(size for _place, size in self._rounds(self._last))
        if sum(sizes.values()) <= max(self._enough, 0):
            return
        cut = self.window.cut
        for index in reversed(view.indexes()):
            if kept + sizes[index] > self._most:
                cut = self._cut_inside(index, kept)
                break
            kept += sizes[index]
            if kept >= self._least:
                cut = Cut((number_of(self.prompt.exchanges, index), 0))
                break
        loses_nothing = cut == Cut((number_of(self.prompt.exchanges, view.indexes().start), 0))
        if not loses_nothing:
            self.window = replace(self.window, cut=cut)

    def _rounds(self, index: int) -> list[tuple[Place, int]]:
        """What is in view of an exchange after the user's message, with its tokens."""
        messages = View(self.prompt, self.window).messages(index)
        return [(place, _tokens(shown)) for place, shown in messages if place[1] or isinstance(shown, AssistantMessage)]

    def _cut_inside(self, index: int, kept: int) -> Cut:
        """For an exchange that is too large to keep whole. `kept` is the size of those after it."""
        number, rounds = number_of(self.prompt.exchanges, index), self._rounds(index)
        cut = Cut((number, 0))
        question = self.prompt.exchanges[index][:1]
        if index < self._last and question and isinstance(question[0], UserMessage):
            left = self._most - kept
            share = max(left - sum(size for _place, size in rounds), left / 4)
            cut = self._clipped(index, cut, lambda chars: replace(cut, question_chars=chars), share)
            kept += self._size_at(index, cut)
            if kept > self._most:
                return Cut((number_of(self.prompt.exchanges, index + 1), 0))
        for place, size in reversed(rounds):
            is_needed = place >= self._newest and index == self._last
            if kept + size <= (self._room if is_needed else self._most) or (is_needed and place > self._newest):
                kept += size
                if kept >= self._least and place <= self._newest and place != rounds[0][0]:
                    return replace(cut, start=place)
                continue
            shorter = self._with_clipped_round(index, replace(cut, start=place), kept, is_needed)
            if is_needed or kept + self._size_at(index, shorter) <= self._most:
                return shorter
            return replace(cut, start=(number, place[1] + 1))
        if number == self.window.cut.start[0]:  # its rounds stay as they were
            return replace(self.window.cut, question_chars=cut.question_chars)
        return cut

    def _with_clipped_round(self, index: int, cut: Cut, kept: int, is_needed: bool) -> Cut:
        """Its images get half of what is left, or enough for the newest if that fits at all."""
        left = (self._room if is_needed else self._most) - kept
        for images in (max(int(left) // 2 // IMAGE_TOKENS, 1), 0):
            fewer = replace(cut, round_images=images)
            shorter = self._clipped(index, fewer, lambda chars: replace(fewer, round_chars=chars), left)  # noqa: B023
            if self._size_at(index, shorter) <= left:
                break
        return shorter

    def _clipped(self, index: int, whole: Cut, clipped: Callable[[int], Cut], tokens: float) -> Cut:
        """The cut that keeps most of the message at its start, within so many tokens."""
        if self._size_at(index, whole) <= tokens:
            return whole
        lengths = range(_SHORTEST_CHARS, max(int(tokens) * 8, _SHORTEST_CHARS + 1), 50)
        fitting = bisect_right(lengths, tokens, key=lambda chars: self._size_at(index, clipped(chars)))
        return clipped(lengths[max(fitting - 1, 0)])

    def _size_at(self, index: int, cut: Cut) -> int:
        messages = View(self.prompt, replace(self.window, cut=cut)).messages(index)
        return next(_tokens(shown) for place, shown in messages if place == cut.start)


def _tokens(message: Message) -> int:
    return estimate_exchange_tokens((message,))
