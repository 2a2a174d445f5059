"""Text that can be added to the open block as it is, with no parse. A wrong guess is mended by the next parse."""

import re
from dataclasses import dataclass

from conversations.markdown.rendering import Block, lines_of

MARKUP = re.compile(r"[\n\\`*_~\[\]<>$|]|&\S|:/|//|www\.")
ENDS_IN_PROSE = re.compile(r"</(?:p|li|h\d)>")


@dataclass(frozen=True)
class Prose:
    def literal(self, text: str, before: str) -> str | None:
        # Looking back catches `](https:` + `x)`, `&am` + `p;` and `ww` + `w.`.
        unfinished = ")" in text and "](" in before
        return None if unfinished or MARKUP.search(text) or MARKUP.search(last_word(before) + text[:3]) else text


@dataclass(frozen=True)
class Code:
    marker: str
    margin: str  # what the lists and quotes around the fence put before each line

    def literal(self, text: str, before: str) -> str | None:
        first, *lines = text.split("\n")
        code = [first]
        for line in lines:
            inside = line.startswith(self.margin) or line == self.margin.rstrip()
            line = line[len(self.margin) :]
            if not inside or line.lstrip().startswith(self.marker):
                return None
            code.append(line)
        return "\n".join(code)


def last_word(text: str) -> str:
    return text[-8:].replace("\n", " ").rpartition(" ")[2]


def appender(block: Block, source: str, closing_tags: str) -> Prose | Code | None:
    if fence := block.open_fence:
        opening = source.split("\n", lines_of(fence)[0] + 1)[lines_of(fence)[0]]
        margin = re.sub(r"[^>\t]", " ", opening.partition(fence.markup)[0])
        return Code(fence.markup, margin) if fence.content else None
    return Prose() if ENDS_IN_PROSE.match(closing_tags) else None
