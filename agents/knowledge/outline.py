"""What a model is shown of a text that is too long to send."""

from collections.abc import Mapping, Sequence
from typing import Any

import regex

from agents.knowledge.index import page_at
from agents.runtime.tokens import estimate_tokens

OPENING_CHARS = 1000
MAX_HEADINGS = 40
_HEADING_OR_CODE = regex.compile(r"^```(?s:.*?)(?:^```|\Z)|^(?P<marks>#{1,3})[ \t]+(?P<words>\S.{0,79})", regex.M)


def outline(text: str, pages: Sequence[Mapping[str, Any]]) -> str:
    """Its headings, as many levels of them as are few enough, and then its opening."""
    headings = [match for match in _HEADING_OR_CODE.finditer(text) if match["marks"]]
    for deepest in (2, 1):
        outer = [match for match in headings if len(match["marks"]) <= deepest]
        if len(headings) > MAX_HEADINGS and len(outer) > 1:
            headings = outer
    lines = []
    for match in headings[:MAX_HEADINGS]:
        heading, page = f"{match['marks']} {match['words']}", page_at(pages, match.start())
        lines.append(f"{heading} (page {page})" if page else heading)
    if len(headings) > MAX_HEADINGS:
        lines.append(f"(and {len(headings) - MAX_HEADINGS:,} more)")
    opening = f"It begins:\n{text[:OPENING_CHARS]}"
    return "\n".join(["Headings:", *lines, opening]) if lines else opening


def start_of(text: str, tokens: int) -> str:
    """As much of a text's start as fits."""
    while text and estimate_tokens(text) > tokens:
        text = text[: len(text) * 9 // 10]
    return text
