"""What chat adds to CommonMark inside a line."""

import re

from markdown_it import MarkdownIt
from markdown_it.parser_inline import ParserInline
from markdown_it.rules_inline.state_inline import StateInline
from markdown_it.token import Token
from markdown_it.utils import EnvType

from conversations.markdown import citations, footnotes
from conversations.markdown.bare_links import LINK_START, bare_link
from conversations.markdown.emphasis import EmphasisState, dunder
from conversations.markdown.formulas import PLACEHOLDER

BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)


class InlineParser(ParserInline):
    def __init__(self) -> None:
        super().__init__()
        self.terminator_re = re.compile(f"{self.terminator_re.pattern}|\0|{LINK_START}|{citations.WIDE_BRACKETS}")
        self.ruler.before("text", "budget", spend)
        self.ruler.at("linkify", bare_link)
        self.ruler.before("escape", "maths", maths)
        self.ruler.before("emphasis", "dunder", dunder)
        self.ruler.before("link", "footnote", footnotes.reference)
        self.ruler.before("link", "passage", citations.passage_citation)
        self.ruler.after("link", "citation", citations.citation)
        self.ruler.at("html_inline", cell_break)

    def parse(self, src: str, md: MarkdownIt, env: EnvType, tokens: list[Token]) -> list[Token]:
        state = EmphasisState(src, md, env, tokens)
        self.tokenize(state)
        for rule in self.ruler2.getRules(""):
            rule(state)
        return state.tokens


def spend(state: StateInline, silent: bool) -> bool:
    state.env["budget"].step()
    return False


def maths(state: StateInline, silent: bool) -> bool:
    match = PLACEHOLDER.match(state.src, state.pos, state.posMax)
    if not match:
        return False
    if not silent:
        formula = state.env["formulas"].found[int(match[1])]
        state.push("maths", "", 0).meta = {"formula": formula.in_cell() if state.env["in_cell"] else formula}
    state.pos = match.end()
    return True


def cell_break(state: StateInline, silent: bool) -> bool:
    """A table cell has no other way to start a new line."""
    match = BREAK.match(state.src, state.pos, state.posMax) if state.env["in_cell"] else None
    if not match:
        return False
    if not silent:
        state.push("hardbreak", "br", 0)
    state.pos = match.end()
    return True
