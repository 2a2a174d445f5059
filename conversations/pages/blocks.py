"""A reply as the page shows it: a column of blocks. Saved and live replies are laid out and rendered alike."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from agents.parts import Continued, Notice, Part, Reasoning, RoundEnded, Text, ToolRequested
from agents.reply import Call, Reply
from conversations.markdown import render_markdown
from conversations.notices import notice_text
from conversations.pages.question_forms import QuestionForm


@dataclass
class Writing:
    kind: str  # text or reasoning
    pieces: list[str] = field(default_factory=list)


Block = Writing | Call | Notice


class Layout:
    def __init__(self, parts: Iterable[Part] = ()) -> None:
        self.blocks: list[Block] = []
        self._reply = Reply()
        self._call_places: dict[str, int] = {}
        for part in parts:
            self.add(part)

    def add(self, part: Part) -> int | None:
        """Returns the place of the block that the part adds or changes."""
        self._reply.add(part)
        match part:
            case RoundEnded() | Continued():
                return None
            case Text() | Reasoning():
                self._writing(part.kind).pieces.append(part.text)
            case Notice():
                self.blocks.append(part)
            case ToolRequested():
                self._call_places[part.call_id] = len(self.blocks)
                self.blocks.append(self._reply.calls[part.call_id])
            case _:
                return self._call_places[part.call_id]
        return len(self.blocks) - 1

    def _writing(self, kind: str) -> Writing:
        last = self.blocks[-1] if self.blocks else None
        if not isinstance(last, Writing) or last.kind != kind:
            self.blocks.append(last := Writing(kind))
        return last


def render_block(block: Block, context: dict[str, Any]) -> SafeString:
    """`context` has the `session_id`, the `csrf_token` and the reply's `status`."""
    own: dict[str, Any]
    match block:
        case Writing():
            name, own = block.kind, {"html": render_markdown("".join(block.pieces))}
        case Notice():
            name, own = "notice", {"notice": block, "text": notice_text(block)}
        case Call():
            name, own = "call", {"call": block, "form": QuestionForm(block.question) if block.question else None}
    return SafeString(render_to_string(f"chat/blocks/{name}.html", context | own).strip())
