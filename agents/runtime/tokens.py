"""Rough token counts. Each model has a tokenizer of its own, and most are not published."""

import json
import math
import string

from agents.runtime.memos import memoized
from agents.runtime.model import AssistantMessage, Exchange, Image, Prompt, ToolSpec, UserMessage

_FRAMING_TOKENS = 4  # the role and the separators around a message
IMAGE_TOKENS = 1000

_SIXTHS = 6
# Sixths of a token for each byte of UTF-8, fitted to the tokenizers of OpenAI, DeepSeek, Mistral and the starter model.
# Any other byte weighs one: small letters, spaces, and those that follow the first of a character.
_WEIGHTS = {
    b"jkqz": 4,  # frequent in the languages that tokenizers know less well
    b"\t": 2,
    b"\n": 6,
    string.ascii_uppercase.encode(): 6,
    string.digits.encode(): 8,  # many take them one by one, and they break up the letters of an id
    string.punctuation.encode(): 4,
    b"()[]_": 6,  # unlike quotes and colons, these seldom merge with their neighbours
    bytes(range(0xC2, 0xCE)): 8,  # an accented letter splits its word
    bytes(range(0xCE, 0xE0)): 4,  # Greek, Hebrew, Arabic
    bytes(range(0xD0, 0xD4)): 2,  # Cyrillic
    bytes(range(0xE0, 0xE3)): 4,  # the scripts of India and South-East Asia, and symbols
    bytes(range(0xE3, 0xF0)): 6,  # Chinese, Japanese, Korean
    bytes(range(0xF0, 0xF5)): 8,  # emoji
}
_WEIGHT_OF = {byte: weight for members, weight in _WEIGHTS.items() for byte in members}
_WEIGHT_BITS = bytes(2 ** _WEIGHT_OF.get(byte, 1) - 1 for byte in range(256))
_MOST_TOKENS_PER_CHAR = 2  # an emoji, with its four bytes, comes to eleven sixths


def estimate_tokens(text: str) -> int:
    """It errs high, and is the same in every process. Four characters count as a token at least."""
    return math.ceil(max(token_share(text), len(text) / 4))


def is_over(text: str, tokens: int) -> bool:
    """It need not read a short text."""
    return len(text) * _MOST_TOKENS_PER_CHAR > tokens and estimate_tokens(text) > tokens


def token_share(text: str) -> float:
    """Shares add up however text is split, so they suit a stream."""
    # Each byte turns into one with as many bits set as it weighs. That adds them up several times faster than sum().
    return int.from_bytes(text.encode(errors="replace").translate(_WEIGHT_BITS)).bit_count() / _SIXTHS


@memoized
def estimate_exchange_tokens(exchange: Exchange) -> int:
    return sum(map(_message_tokens, exchange))


@memoized
def estimate_prompt_tokens(prompt: Prompt) -> int:
    tools = _FRAMING_TOKENS * len(prompt.tools) + sum(map(estimate_tool_tokens, prompt.tools))
    return estimate_tokens(prompt.system) + tools + sum(map(estimate_exchange_tokens, prompt.exchanges))


@memoized
def estimate_tool_tokens(tool: ToolSpec) -> int:
    return estimate_tokens(tool.text)


@memoized
def _message_tokens(message: UserMessage | AssistantMessage) -> int:
    if isinstance(message, UserMessage):
        return _FRAMING_TOKENS + estimate_tokens(message.text) + _image_tokens(message.images)
    tokens = _FRAMING_TOKENS + estimate_tokens(message.text) + _image_tokens(message.drawn)
    for call in message.calls:
        arguments = json.dumps(call.arguments, ensure_ascii=False)
        tokens += 4 * _FRAMING_TOKENS + estimate_tokens(call.name + arguments) + estimate_tokens(call.result)
        tokens += _image_tokens(call.images)
    return tokens + (estimate_tokens(message.reasoning) if message.calls else 0)


def _image_tokens(images: tuple[Image, ...]) -> int:
    """One whose data has not been read may never be sent."""
    return IMAGE_TOKENS * sum(image.is_read for image in images)
