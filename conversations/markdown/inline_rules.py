"""What chat adds to CommonMark inside a line: maths, bare links, breaks in cells and emphasis in CJK text."""

import re

import regex
from markdown_it import MarkdownIt
from markdown_it.parser_inline import ParserInline
from markdown_it.rules_inline.state_inline import Scanned, StateInline
from markdown_it.token import Token
from markdown_it.utils import EnvType

CJK = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\u3000-\u303f\u30fc\uff00-\uffef]")
LINK_START = r"https?://|www\."
BARE_LINK = re.compile(
    rf"(?<![A-Za-z0-9.@/])(?:{LINK_START})[A-Za-z0-9][A-Za-z0-9_.:@-]*"
    r"(?:[/?#](?:(?!\*\*)[^\s<>\"`\u2018-\u201d\u2026\u3000-\u303f\uff00-\uff65])*)?"
)
BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
MATHS = re.compile(
    r"""
      \$\$ (?P<display> (?:\\.|[^\\$`])+? ) \$\$
    | \\\[ (?! (?:\d+|[^\W\d_]{3}[\w\ ]*) \\\] )  # \[1\] and \[sic\] are escaped brackets
           (?P<bracketed> (?:\\[^\[]|[^\\])+? ) \\\]
    | \\\( (?P<inline> (?:\\[^(]|[^\\])+? ) \\\)
    # Prices and shell variables fail one of these: no space inside the dollars, no letter or digit outside.
    | (?<![A-Za-z0-9$]) \$ (?!\s) (?P<dollars> (?:\\.|[^\\$`\n])+? ) (?<![\s(/=-]) \$ (?![A-Za-z0-9{])
    | (?<![A-Za-z0-9$]) \$ \  (?=[^$\n]*[\\^=]) (?P<padded> (?:\\.|[^\\$`\n])+? ) \  \$ (?!\ ?\d|[A-Za-z{])
    """,
    re.VERBOSE | re.DOTALL,
)


class CjkState(StateInline):
    def scanDelims(self, start: int, canSplitWord: bool) -> Scanned:
        """CommonMark wants a space after punctuation and `**`, and these scripts are written without spaces."""
        scanned = super().scanDelims(start, canSplitWord)
        end = start + scanned.length
        if not canSplitWord or start == 0 or end >= self.posMax:
            return scanned
        before, after = self.src[start - 1], self.src[end]
        if before.isspace() or after.isspace() or not CJK.search(before + after):
            return scanned
        return Scanned(scanned.can_open or before.isalnum(), scanned.can_close or after.isalnum(), scanned.length)


class InlineParser(ParserInline):
    def __init__(self) -> None:
        super().__init__()
        self.terminator_re = re.compile(f"{self.terminator_re.pattern}|{LINK_START}")
        self.ruler.before("text", "budget", spend)
        self.ruler.at("linkify", bare_link)
        self.ruler.before("escape", "maths", maths)
        self.ruler.at("html_inline", cell_break)

    def parse(self, src: str, md: MarkdownIt, env: EnvType, tokens: list[Token]) -> list[Token]:
        state = CjkState(src, md, env, tokens)
        self.tokenize(state)
        for rule in self.ruler2.getRules(""):
            rule(state)
        return state.tokens


def spend(state: StateInline, silent: bool) -> bool:
    state.env["budget"].step()
    return False


def maths(state: StateInline, silent: bool) -> bool:
    match = MATHS.match(state.src, state.pos, state.posMax)
    if not match or not match.lastgroup:
        return False
    if not silent:
        token = state.push("maths", "", 0)
        token.content, token.markup = match[match.lastgroup], match[0]
        token.block = match.lastgroup in ("display", "bracketed")
    state.pos = match.end()
    return True


def bare_link(state: StateInline, silent: bool) -> bool:
    # A silent call is a search for the end of a link's label, which an address must not swallow.
    match = None if silent or state.linkLevel else BARE_LINK.match(state.src, state.pos, state.posMax)
    if not match:
        return False
    address = without_trailing_punctuation(match[0])
    href = f"https://{address}" if address.startswith("www.") else address
    state.push("link_open", "a", 1).attrs = {"href": state.md.normalizeLink(href)}
    state.push("text", "", 0).content = address
    state.push("link_close", "a", -1)
    state.pos += len(address)
    return True


def without_trailing_punctuation(address: str) -> str:
    unopened = {")": address.count(")") - address.count("("), "]": address.count("]") - address.count("[")}
    end = len(address)
    while (last := address[end - 1]) in ".,:;!?'*_~" or unopened.get(last, 0) > 0:
        unopened[last] = unopened.get(last, 0) - 1
        end -= 1
    return address[:end]


def cell_break(state: StateInline, silent: bool) -> bool:
    """A table cell has no other way to start a new line."""
    match = BREAK.match(state.src, state.pos, state.posMax) if state.env["in_cell"] else None
    if not match:
        return False
    if not silent:
        state.push("hardbreak", "br", 0)
    state.pos = match.end()
    return True
