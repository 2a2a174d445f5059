"""The one renderer behind saved and live replies."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.token import Token

from conversations.markdown.block_rules import MAX_DEPTH, BlockParser
from conversations.markdown.budget import Budget, Highlighted
from conversations.markdown.inline_rules import InlineParser
from conversations.markdown.markup import LINK_SCHEMES, block_html, plain_html, sanitise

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


def render_markdown(text: str) -> SafeString:
    """HTML for an element of class `markdown`. Long text takes seconds: keep it off the event loop."""
    return SafeString("".join(block.html for block in render_blocks(normalise(text), {})))


def normalise(text: str) -> str:
    return UNREPRESENTABLE.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\n"))


def render_blocks(source: str, highlighted: Highlighted, live: bool = False) -> list[Block]:
    """Render normalised text. With `live`, a fence or formula that is still open at the end stays plain."""
    budget = Budget(len(source), highlighted)
    env = {"budget": budget, "live": live}
    tokens: list[Token] = []
    blocks = []
    line = 0
    try:
        PARSER.block.parse(source, PARSER, env, tokens)
        open_fence = find_open_fence(tokens, source) if live else None
        for group in top_level(tokens):
            line = lines_of(group[0])[0]
            parse_inline(group, env)
            blocks.append(Block(sanitise(block_html(group, budget, open_fence)), line, group, open_fence))
    except TimeoutError:
        blocks.append(Block(sanitise(plain_html(source.split("\n", line)[-1])), line, []))
    return blocks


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


def find_open_fence(tokens: list[Token], source: str) -> Token | None:
    last = next((token for token in reversed(tokens) if token.nesting >= 0), None)
    if last is None or last.type != "fence":
        return None
    start, end = lines_of(last)
    code_lines = last.content.removesuffix("\n").count("\n") + bool(last.content)
    return last if end - start == code_lines + 1 and end > source.count("\n") else None
