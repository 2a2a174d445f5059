"""A run of calls as one line, "12 steps, 1 failed".

The line is a block of its own, and the run's cards follow it as its siblings, where the style sheet hides those that
fold. So a card never moves when its call ends, and what the reader has opened or selected stays as it is.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from django.utils.html import format_html
from django.utils.safestring import SafeString

from agents.runtime.parts import ImageDrawn
from agents.runtime.reply import Call
from conversations.chats.layout import Block, Writing

MIN_FOLDED = 3  # fewer cards say more than the line would, in hardly more room


@dataclass(eq=False)
class Fold:
    """The line that heads a run. Reasoning and notices between its calls do not end the run."""

    key: str
    calls: list[Call] = field(default_factory=list)

    @property
    def is_shown(self) -> bool:
        return sum(map(folds, self.calls)) >= MIN_FOLDED

    @property
    def counts(self) -> dict[str, int]:
        """Of its finished calls, and of those with each outcome."""
        outcomes: list[str] = [call.end.outcome for call in self.calls if call.end]
        return {"steps": len(outcomes), **Counter(outcomes)}

    @property
    def tool_names(self) -> str:
        return ", ".join(dict.fromkeys(call.request.name for call in self.calls if call.end))


def folds(call: Call) -> bool:
    """Whether the call is over, and has left nothing for the user to see or do."""
    if not call.end or call.end.outcome == "unknown" or call.end.table:
        return False
    if call.demanded_scopes and call.state == "skipped":
        return False
    if any(decision.approvers and decision.how != "withdrawn" for decision in call.decisions):
        return False  # someone else has answered the user
    return all(file.id == call.end.whole_file for file in call.end.files)  # which is only more of its result


def with_folds(blocks: Iterable[Block], earlier: Iterable[Block | Fold] = ()) -> list[Block | Fold]:
    """The blocks with a Fold before each run. One from `earlier` is used again, since a live reply goes by identity."""
    known = {each.key: each for each in earlier if isinstance(each, Fold)}
    shown: list[Block | Fold] = []
    fold = None
    for block in blocks:
        if isinstance(block, Call):
            if not fold:
                fold = known.get(block.id) or Fold(block.id)
                fold.calls = []
                shown.append(fold)
            fold.calls.append(block)
        elif _ends_a_run(block):
            fold = None
        shown.append(block)
    return shown


def _ends_a_run(block: Block) -> bool:
    if isinstance(block, Writing):
        return block.kind == "text" and any(piece.strip() for piece in block.pieces)
    return isinstance(block, ImageDrawn)


def grouped(rendered: Iterable[tuple[Block | Fold, SafeString]]) -> SafeString:
    """Each fold goes into an element with all up to the next one, as static/js/transcript.js puts them."""
    pieces, closing = [], ""
    for block, html in rendered:
        if isinstance(block, Fold):
            pieces += [closing, format_html('<div class="steps" data-key="steps-{}">', block.key)]
            closing = "</div>"
        pieces.append(html)
    return SafeString("".join([*pieces, closing]))
