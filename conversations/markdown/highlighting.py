"""Code as HTML, coloured by Pygments within a time limit."""

import re
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from html import escape
from itertools import groupby
from time import thread_time
from typing import Any

import regex
from pygments.lexer import RegexLexerMeta
from pygments.lexers import get_all_lexers, get_lexer_by_name
from pygments.token import Comment, Generic, Keyword, Literal, Name, Operator, String, _TokenType

from conversations.markdown.budget import Budget

MAX_CHARACTERS = 200_000  # more makes a page of too many elements
MATCH_SECONDS = 0.25
# Only a repeated group, or two repeats, can make one match take more than linear time.
BACKTRACKS = re.compile(r"\)\s*[*+{]|[*+{].*[*+{]", re.DOTALL)
LANGUAGES = {alias for _, aliases, _, _ in get_all_lexers(plugins=False) for alias in aliases}
COLOURS = {
    Comment: "comment",
    Comment.Preproc: "keyword",
    Keyword: "keyword",
    Keyword.Constant: "value",
    Operator.Word: "keyword",
    String: "string",
    Literal.Number: "value",
    Name.Attribute: "value",
    Name.Builtin: "value",
    Name.Constant: "value",
    Name.Variable: "value",
    Name.Class: "name",
    Name.Decorator: "name",
    Name.Function: "name",
    Name.Tag: "name",
    Generic.Heading: "name",
    Generic.Subheading: "name",
    Generic.Prompt: "comment",
    Generic.Inserted: "string",
    Generic.Deleted: "deleted",
}

match_seconds: ContextVar[float | None] = ContextVar("match_seconds", default=None)


def compile_with_timeout(lexer: type, pattern: Any, flags: int, state: str) -> Callable[..., Any]:
    source = pattern if isinstance(pattern, str) else pattern.get()
    if not BACKTRACKS.search(source):
        return re.compile(source, flags).match  # four times as fast
    # `regex` first searches the whole text for any literal that a pattern requires, which makes lexing quadratic.
    # With an alternative, though it never matches, none is required.
    match = regex.compile(source + r"|\b\B", int(flags)).match
    return lambda text, start=0, end=None: match(text, start, end, False, False, match_seconds.get())


# One match of a lexer's pattern can take minutes, and `re` cannot be interrupted. Lexers call each other
# (HTML calls JavaScript), so a subclass would not cover them. Outside `coloured` there is no timeout.
RegexLexerMeta._process_regex = compile_with_timeout  # type: ignore[attr-defined]


def highlight(code: str, language: str, budget: Budget) -> str:
    if (code, language) not in budget.highlighted:
        budget.highlighted[code, language] = coloured(code, language, budget)
    return budget.highlighted[code, language]


def coloured(code: str, language: str, budget: Budget) -> str:
    if language.lower() not in LANGUAGES or len(code) > MAX_CHARACTERS:
        return escape(code)
    previous = match_seconds.set(MATCH_SECONDS)
    try:
        with budget.highlighting() as deadline:
            pieces = lex(code, language.lower(), deadline)
    except Exception:  # a timeout, or a lexer failing on broken code
        return escape(code)
    finally:
        match_seconds.reset(previous)
    if "".join(text for _, text in pieces) != code:  # some lexers drop or rewrite text
        return escape(code)
    return "".join(span(colour, "".join(text for _, text in run)) for colour, run in groupby(pieces, lambda p: p[0]))


def lex(code: str, language: str, deadline: float) -> list[tuple[str, str]]:
    pieces = []
    for kind, text in get_lexer_by_name(language, stripnl=False).get_tokens(code + "\n"):
        if thread_time() > deadline:
            raise TimeoutError
        if text:
            pieces.append((colour_of(kind), text))
    colour, text = pieces.pop()
    return [*pieces, (colour, text.removesuffix("\n"))]


@cache
def colour_of(kind: _TokenType) -> str:
    return next((COLOURS[family] for family in reversed(kind.split()) if family in COLOURS), "")


def span(colour: str, text: str) -> str:
    return f'<span class="hl-{colour}">{escape(text)}</span>' if colour and text else escape(text)
