"""A reply's Markdown as patches while it is being written."""

import re
from dataclasses import dataclass
from html import escape
from time import thread_time

from conversations.markdown.abridging import OMISSION, without_finished_children, without_paragraph_start
from conversations.markdown.budget import Highlighted
from conversations.markdown.citations import NO_SOURCES, Citable
from conversations.markdown.patches import Patch, diff, divergence, shared_length
from conversations.markdown.rendering import Block, lines_of, normalise, render_blocks

# A line of nothing but markers may yet become a list item, a rule, a fence or a table's second line.
UNDECIDED_LINE = re.compile(r"[ \t\d.)*+=_>#|:`~$\\-]+")
MAX_HELD_CHARACTERS = 1_000
ABRIDGE_CHARACTERS = 250
LOOK_BACK_CHARACTERS = 300
# Parsing is paid from credit that text earns, several times faster than ordinary Markdown spends it.
# A stream in debt shows new text unformatted for a while, which keeps any input's total cost linear.
INITIAL_CREDIT_SECONDS = 0.5
CREDIT_SECONDS_PER_FEED = 1e-3
CREDIT_SECONDS_PER_CHARACTER = 50e-6
MARKUP = re.compile(r"[\n\\`*_~\[\]<>$|】］]|&\S|:/|//|www\.")
ENDS_IN_PROSE = re.compile(r"</(?:p|li|h\d)>")


class MarkdownStream:
    """Feeds one container that starts empty. After `finish` it holds `render_markdown` of all the text.

    Use it from one thread at a time. `sources` may grow meanwhile.
    """

    def __init__(self, sources: Citable = NO_SOURCES) -> None:
        self._received: list[str] = []
        self._held = ""
        self._recent = "\n"
        self._finished: list[str] = []  # the HTML of each block that is left alone
        self._open = OpenBlock(sources)
        self._credit_seconds = INITIAL_CREDIT_SECONDS

    def feed(self, text: str) -> list[Patch]:
        self._received.append(text)
        self._credit_seconds += CREDIT_SECONDS_PER_FEED + len(text) * CREDIT_SECONDS_PER_CHARACTER
        text, self._held = self._split(text)
        if not text:
            return []
        literal = self._literal(text)
        self._recent = (self._recent + text)[-LOOK_BACK_CHARACTERS:]
        self._open.unparsed.append(text)
        if literal is not None:
            return self._open.append(literal)
        if self._credit_seconds < 0:
            return self._open.append(text)
        started = thread_time()
        patches, finished = self._open.redraw()
        self._finished += finished
        self._credit_seconds -= thread_time() - started
        return patches

    def needs_parse(self, text: str) -> bool:
        """Whether feeding this text can be slow."""
        ready = self._split(text)[0]
        return bool(ready) and self._literal(ready) is None

    def finish(self) -> list[Patch]:
        """Render the whole text, and mend what only the whole can tell, such as links defined further down."""
        text = normalise("".join(self._received))
        final = [block.html for block in render_blocks(text, self._open.highlighted, sources=self._open.sources)]
        kept = min(len(self._finished), len(final))
        replaced = [Patch(replace=i, html=final[i]) for i in range(kept) if final[i] != self._finished[i]]
        return replaced + diff("".join(self._finished[kept:]) + self._open.shown_html(), "".join(final[kept:]))

    def _literal(self, text: str) -> str | None:
        return self._open.appender.literal(text, self._recent) if self._open.appender else None

    def _split(self, text: str) -> tuple[str, str]:
        """What is ready, and an ending to hold back: one that shows nothing yet, or would flicker between meanings."""
        text = self._held + text
        start, newline, line = text.rpartition("\n")
        undecided = (newline or self._recent == "\n") and UNDECIDED_LINE.fullmatch(line)
        ready = (start if undecided else text).rstrip(" \t\r\n")
        if len(text) - len(ready) > MAX_HELD_CHARACTERS:
            ready = text.removesuffix("\r")
        return normalise(ready), text[len(ready) :]


class OpenBlock:
    """The last top-level block. Once it is long, an abridged source stands in for it.

    The page shows `_settled` followed by `_html[_stand_in:]`, where `_html` is the rendering of `_source`.
    """

    def __init__(self, sources: Citable) -> None:
        self.sources = sources
        self.unparsed: list[str] = []
        self.highlighted: Highlighted = {}
        self.appender: Prose | Code | None = None
        self._whole_source: list[str] = []
        self._source = self._html = self._closing_tags = ""
        self._appended: list[str] = []
        self._settled: list[str] = []
        self._stand_in = 0

    def append(self, text: str) -> list[Patch]:
        if not text or not self._closing_tags:  # after a rule there is no element to hold it
            return []
        self._appended.append(text)
        return [Patch(depth=self._closing_tags.count("<"), text=text)]

    def shown_html(self) -> str:
        self._absorb_appended()
        return "".join(self._settled) + self._html[self._stand_in :]

    def redraw(self) -> tuple[list[Patch], list[str]]:
        """Parse again. Returns the patches, and the HTML of the blocks that this finished."""
        self._absorb_appended()
        self._whole_source += self.unparsed
        self._source += "".join(self.unparsed)
        self.unparsed = []
        blocks = self._render(self._source)
        if self._settled and (len(blocks) != 1 or divergence(self._html, blocks[0].html) < self._stand_in):
            self._html, self._source = self.shown_html(), "".join(self._whole_source)
            self._settled, self._stand_in = [], 0
            blocks = self._render(self._source)
        patches = diff(self._html, "".join(block.html for block in blocks))
        self._continue_from(blocks[-1] if blocks else Block("", 0, []))
        return patches, [block.html for block in blocks[:-1]]

    def _render(self, source: str) -> list[Block]:
        return render_blocks(source, self.highlighted, live=True, sources=self.sources)

    def _continue_from(self, block: Block) -> None:
        self._html = block.html
        self._closing_tags = closing_tags(block.html)
        self.appender = appender(block, self._source, self._closing_tags)
        if block.line:
            self._source = self._source.split("\n", block.line)[-1]
            if not self._settled:
                self._whole_source = [self._source]
        elif len(self._source) > ABRIDGE_CHARACTERS:
            self._abridge(block)

    def _abridge(self, block: Block) -> None:
        source = without_finished_children(self._source, block.tokens)
        cuts_paragraph = source == self._source
        if cuts_paragraph:
            source = without_paragraph_start(source, block.tokens)
        if source == self._source or len(blocks := self._render(source)) != 1:
            return
        html = blocks[0].html
        shared = shared_length(html[::-1], self._html[::-1])
        if shared < len(self._closing_tags) or (cuts_paragraph and shared < len(html.rpartition(OMISSION)[2])):
            return
        shared = min(shared, len(self._html) - self._stand_in)
        self._settled.append(self._html[self._stand_in : len(self._html) - shared])
        self._source, self._html, self._stand_in = source, html, len(html) - shared

    def _absorb_appended(self) -> None:
        if self._appended:
            text = escape("".join(self._appended), quote=False).replace("\xa0", "&nbsp;")
            self._html = self._html.removesuffix(self._closing_tags) + text + self._closing_tags
            self._appended = []


def closing_tags(html: str) -> str:
    """The run of closing tags at the end, short of any formula."""
    end = len(html)
    while html.endswith(">", 0, end):
        start = html.rfind("<", 0, end)
        if html[start + 1] != "/" or html.startswith("</math>", start):
            break
        end = start
    return html[end:]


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
