"""What the number of prompt tokens that a server reports says about our estimate, and about what the model read."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

from agents.runtime.images import images_in
from agents.runtime.model import AssistantMessage, Prompt, UserMessage
from agents.runtime.tokens import estimate_exchange_tokens, estimate_tokens

# Coarse steps, so that the room of a chat changes once or twice and not with each request.
_STEP = 1.25
_LEAST_SCALE, _MOST_SCALE = 0.64, 4
_LEAST_TELLING_TOKENS = 500  # in a shorter prompt, the server's own template weighs too much
_LEAST_RATIO = 0.35  # no tokenizer that was measured needs fewer tokens for each estimated one
_MOST_CHARS_PER_TOKEN = 5  # some gateways count four, in any language
_RUN = re.compile(r"([\W_])\1{3,}")  # of padding or a rule, which may be a single token
_USUAL_CONTEXTS = [2**power for power in range(11, 16)]  # what servers default to


@dataclass(frozen=True)
class PromptSize:
    prompt: Prompt
    estimated: int
    reported: int

    @property
    def _scale(self) -> float:
        return self.prompt.window.token_scale

    @property
    def is_telling(self) -> bool:
        """Not with images, each of which may cost a hundred tokens or thousands."""
        return self.reported > 0 and self.estimated >= _LEAST_TELLING_TOKENS and not images_in(self.prompt)

    @property
    def is_far_short(self) -> bool:
        return self.reported < self.estimated * _LEAST_RATIO

    @cached_property
    def may_leave_out_cache(self) -> bool:
        """Whether the figure suits what is new since the last request, which is all that some servers report."""
        messages = self.prompt.messages
        rounds = [at for at, message in enumerate(messages) if isinstance(message, AssistantMessage)]
        last_round = rounds[-1] if rounds else -1
        new = estimate_exchange_tokens(tuple(messages[last_round + 1 :]))
        with_last_round = estimate_exchange_tokens(tuple(messages[max(last_round, 0) :]))
        return new < self.estimated * 0.8 and new * 0.6 <= self.reported <= with_last_round * 1.2 + 100

    @cached_property
    def lacks_messages(self) -> bool:
        """Whether the figure is too low for the whole chat however it is counted, yet enough for what Ollama keeps."""
        *earlier, last = self.prompt.messages
        kept = _least_tokens(self.prompt.system) + _least_tokens(_words_of(last))
        return kept <= self.reported < kept + sum(_least_tokens(_words_of(message)) for message in earlier)

    def fills(self, context_tokens: int) -> bool:
        """Ollama cuts one long message to its context, or in newer versions to half of that and two tokens."""
        return self.reported in (context_tokens, context_tokens - 1, context_tokens // 2 + 2)

    @property
    def suggested_context(self) -> int | None:
        """The context to which the prompt seems to have been cut, on no more evidence than the figure."""
        if self.estimated * self._scale < self.reported * 1.3:
            return None
        for context_tokens in _USUAL_CONTEXTS:
            is_near = 0.7 * context_tokens < self.reported <= context_tokens
            is_cut = self.fills(context_tokens) or (is_near and self.is_far_short and self.lacks_messages)
            if is_cut and self._is_over(context_tokens):
                return None if self.may_leave_out_cache else context_tokens
        return None

    def was_cut_to(self, context_tokens: int) -> bool:
        if self.reported in (context_tokens, context_tokens - 1):
            return True
        lost_messages = len(self.prompt.messages) > 1 and self.reported < self.estimated / 2
        return self._is_over(context_tokens) and (self.fills(context_tokens) or lost_messages)

    def _is_over(self, context_tokens: int) -> bool:
        return self.estimated * self._scale > context_tokens

    @property
    def raised_scale(self) -> float:
        """For a prompt that was cut although it seemed to fit. The figure does not tell by how much it was over."""
        return min(round(self._scale * _STEP**2, 2), _MOST_SCALE)

    def next_scale(self, may_fall: bool) -> float:
        """It rises as soon as it is too low, and falls only where a lower step leaves a tenth to spare."""
        ratio = self.reported / self.estimated
        if self._scale * 1.02 < ratio <= _MOST_SCALE:
            return _step_above(ratio)
        lower = max(_step_above(ratio * 1.1), _LEAST_SCALE)
        if lower < self._scale and may_fall and not (self.is_far_short or self.may_leave_out_cache):
            return lower
        return self._scale


def _words_of(message: UserMessage | AssistantMessage) -> str:
    """What every server counts. Some leave out tools and past reasoning."""
    calls = message.calls if isinstance(message, AssistantMessage) else ()
    return "".join([message.text, *(call.result for call in calls)])


def _least_tokens(text: str) -> float:
    text = _RUN.sub(r"\1", text)
    return min(estimate_tokens(text) * _LEAST_RATIO, len(text) / _MOST_CHARS_PER_TOKEN)


def _step_above(ratio: float) -> float:
    return round(_STEP ** math.ceil(math.log(ratio, _STEP)), 2)
