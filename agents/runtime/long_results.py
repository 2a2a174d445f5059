"""Results that are too long to travel with their reply, which every page, event and later turn loads."""

from dataclasses import replace

from agents.runtime.excerpts import head_of, tail_of
from agents.runtime.parts import ToolEnded

INLINE_CHARS = 100_000
INLINE_REPLY_CHARS = 500_000  # once a reply has so many, it takes only the shorter results
_HEAD_CHARS, _TAIL_CHARS = 7000, 3000  # more than a model is shown of a long result
_SHORT_CHARS = 24_000


def is_too_long(text: str, reply_chars: int) -> bool:
    return len(text) > (INLINE_CHARS if reply_chars < INLINE_REPLY_CHARS else _SHORT_CHARS)


def without_middle(end: ToolEnded) -> ToolEnded:
    head, tail = head_of(end.result, _HEAD_CHARS), tail_of(end.result, _TAIL_CHARS)
    missing = len(end.result) - len(head) - len(tail)
    return replace(end, result=f"{head}\n[… {missing:,} more characters …]\n{tail}", whole_chars=len(end.result))
