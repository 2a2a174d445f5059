"""The one renderer behind saved and live replies."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.token import Token

from agents.runtime.sources import MARKER
from conversations.markdown.block_rules import MAX_DEPTH, BlockParser
from conversations.markdown.budget import Budget, Highlighted
from conversations.markdown.citations import NO_SOURCES, Citable, link_citations
from conversations.markdown.formulas import Formulas
from conversations.markdown.inline_rules import InlineParser
from conversations.markdown.markup import LINK_SCHEMES, block_html, plain_html, sanitise
from conversations.markdown.shown_text import shown_text

UNREPRESENTABLE = re.compile("[\0\ud800-\udfff]")


class Parser(MarkdownIt):
    def __init__(self) -> None:
        super().__init__("js-default", {"tasklists": True, "maxNesting": MAX_DEPTH + 4})
        self.block = BlockParser()
        self.inline = InlineParser()
        # Rule chains are built on first use, which is not safe from two threads at once.
        for ruler in (self.block.ruler, self.inline.ruler, self.inline.ruler2):
            ruler.getRules("")

    def validateLink(self, url: str) -> bool:
        """Relative addresses are refused too: they would point at our own routes."""
        scheme, colon, _ = url.partition(":")
        return bool(colon) and scheme.lower() in LINK_SCHEMES


PARSER = Parser()


@dataclass(frozen=True)
class Block:
    """One top-level element. Text that ran out of budget has no tokens."""

    html: str
    line: int
    tokens: list[Token]
    open_fence: Token | None = None


def render_markdown(text: str, sources: Citable = NO_SOURCES) -> SafeString:
    """HTML for an element of class `markdown`. Long text takes seconds: keep it off the event loop."""
    return SafeString("".join(block.html for block in render_blocks(normalise(text), {}, sources=sources)))


def cited_numbers(text: str, sources: Citable) -> set[int]:
    """The numbers that `render_markdown` shows as sources."""
    if not MARKER.search(text):
        return set()
    source = normalise(text)
    env: dict[str, Any] = {"budget": Budget(len(source), {}), "live": False, "sources": sources}
    numbers: set[int] = set()
    with suppress(TimeoutError):  # the rest is shown as plain text
        for group in top_level(parse_blocks(source, env)):
            parse_inline(group, env)
            for token in (child for each in group for child in each.children or () if child.type == "citation"):
                numbers.update(token.meta["numbers"])
    return numbers


def shown_blocks(text: str, wanted: re.Pattern[str]) -> Iterator[str]:
    """The text that is shown for each top-level block whose Markdown matches. The others are not rendered."""
    source = normalise(text)
    lines = source.split("\n")
    env: dict[str, Any] = {"budget": Budget(len(source), {}), "live": False}
    try:
        for group in top_level(parse_blocks(source, env)):
            if wanted.search("\n".join(lines[slice(*lines_of(group[0]))])):
                parse_inline(group, env)
                yield shown_text(block_html(group, env["budget"], uncoloured=group)).strip()
    except TimeoutError:
        yield source


def with_standard_fences(text: str) -> str:
    """Lengthen the fences around code that holds fences, so that other programs find the same end as we do."""
    source = normalise(text)
    if source.count("```") + source.count("~~~") < 4:
        return text
    try:
        tokens = parse_blocks(source, {"budget": Budget(len(source), {}), "live": False})
    except TimeoutError:
        return text
    lines = source.split("\n")
    for token in tokens:
        if token.type != "fence" or not (inner := re.findall(f"{token.markup}+", token.content)):
            continue
        start, end = lines_of(token)
        is_closed = end - start == token.content.count("\n") + 2
        for line in (start, end - 1) if is_closed else (start,):
            lines[line] = lines[line].replace(token.markup, max(inner) + token.markup[0], 1)
    return "\n".join(lines)


def normalise(text: str) -> str:
    return UNREPRESENTABLE.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\n"))


def render_blocks(
    source: str, highlighted: Highlighted, live: bool = False, sources: Citable = NO_SOURCES
) -> list[Block]:
    """Render normalised text. With `live`, a fence or formula that is still open at the end stays plain."""
    budget = Budget(len(source), highlighted)
    env = {"budget": budget, "live": live, "sources": sources}
    blocks = []
    line = 0
    try:
        tokens = parse_blocks(source, env)
        open_fence = find_open_fence(tokens, source) if live else None
        uncoloured = [open_fence] if open_fence else []
        for group in top_level(tokens):
            line = lines_of(group[0])[0]
            parse_inline(group, env)
            html = link_citations(sanitise(block_html(group, budget, uncoloured)), sources)
            blocks.append(Block(html, line, group, open_fence))
    except TimeoutError:
        blocks.append(Block(sanitise(plain_html(source.split("\n", line)[-1])), line, []))
    return blocks


def parse_blocks(source: str, env: dict[str, Any]) -> list[Token]:
    """Formulas are found first. Only the blocks tell what is code, so one that was found there is put back."""
    tokens = parse_around(Formulas(source, env["budget"], env["live"]), env)
    code = [token for token in tokens if token.type in ("fence", "code_block")]
    if any("\0" in token.info + token.content for token in code):
        code_lines = {line for token in code for line in range(*lines_of(token))}
        tokens = parse_around(Formulas(source, env["budget"], env["live"], code_lines), env)
    return tokens


def parse_around(formulas: Formulas, env: dict[str, Any]) -> list[Token]:
    """The tokens' line numbers are those of the source, in which a formula can take many lines."""
    env.update(formulas=formulas, footnotes=set(), references={})
    tokens: list[Token] = []
    PARSER.block.parse(formulas.text, PARSER, env, tokens)
    if formulas.found:
        for token in tokens:
            token.map = token.map and [formulas.source_line(line) for line in token.map]
    return tokens


def lines_of(token: Token) -> list[int]:
    """The first line of a block and the line after its last."""
    assert token.map is not None
    return token.map


def top_level(tokens: list[Token]) -> Iterator[list[Token]]:
    start = 0
    for end, token in enumerate(tokens, start=1):
        if token.level == 0 and token.nesting <= 0:
            yield tokens[start:end]
            start = end


def parse_inline(tokens: list[Token], env: dict[str, Any]) -> None:
    env["budget"].step()
    for index, token in enumerate(tokens):
        if token.type == "inline":
            env["in_cell"] = tokens[index - 1].tag in ("th", "td")
            token.children = PARSER.inline.parse(token.content, PARSER, env, [])
    if env["formulas"].found:
        restore_formulas(tokens, env["formulas"])


def restore_formulas(tokens: list[Token], formulas: Formulas) -> None:
    """Put the source back where no formula can be drawn, as in a link's title or an image's label."""
    for token in tokens:
        token.content, token.info = formulas.restored(token.content), formulas.restored(token.info)
        token.attrs = {name: formulas.restored(str(value)) for name, value in token.attrs.items()}
        restore_formulas(token.children or [], formulas)


def find_open_fence(tokens: list[Token], source: str) -> Token | None:
    last = next((token for token in reversed(tokens) if token.nesting >= 0), None)
    if last is None or last.type != "fence":
        return None
    start, end = lines_of(last)
    code_lines = last.content.removesuffix("\n").count("\n") + bool(last.content)
    return last if end - start == code_lines + 1 and end > source.count("\n") else None
