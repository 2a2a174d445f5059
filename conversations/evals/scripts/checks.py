"""Compares a reply with what a script expects of it."""

import unicodedata
from collections.abc import Iterator
from typing import Any

import regex
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from agents.runtime.reply import Call, Reply
from conversations.evals.scripts.format import Expectations, ExpectedCall
from conversations.evals.scripts.results import CallResult, Failure, SourceResult, TurnResult, held_for, written_call

SHOWN_CHARS = 1000  # of the reply, in each failure; results hold all of it once

SEARCH_SECONDS = 3  # an ordinary pattern takes milliseconds on the longest reply


def unmet(expect: Expectations, reply: Reply, turn: TurnResult) -> list[Failure]:
    """All but the rubrics. It can wait for a regular expression, so keep it off the event loop."""
    calls = list(reply.calls.values())
    return [*_text(expect, turn.reply), *_calls(expect, calls), *_sources(expect, turn), *_cost(expect, turn)]


def _text(expect: Expectations, text: str) -> Iterator[Failure]:
    text = _composed(text)
    actual = Truncator(text).chars(SHOWN_CHARS) or _("no text")
    for each in expect.contains:
        if _composed(each) not in text:
            yield Failure(expected=_("a reply that contains “%s”") % each, actual=actual)
    for each in expect.not_contains:
        if _composed(each) in text:
            yield Failure(expected=_("a reply that does not contain “%s”") % each, actual=actual)
    for each in expect.matches:
        expected = _("a reply that matches %s") % each
        try:
            if not regex.search(_composed(each), text, timeout=SEARCH_SECONDS, concurrent=True):
                yield Failure(expected=expected, actual=actual)
        except TimeoutError:
            too_slow = _("The regular expression took too long on this reply. Make it simpler.")
            yield Failure(expected=expected, actual=too_slow)


def _calls(expect: Expectations, calls: list[Call]) -> Iterator[Failure]:
    """An expected call must have reached its tool. For a forbidden one, the attempt is enough."""
    actual = ", ".join(str(CallResult.of(call)) for call in calls) or _("no tool call")
    if unknown := dict.fromkeys(call.request.name for call in calls if call.request.service_id is None):
        actual += " " + _("(the agent was offered no tool named %s)") % ", ".join(unknown)
    if expect.tools == [] and not all(call.is_lookup for call in calls):
        yield Failure(expected=_("no tool call"), actual=actual)
    if expect.tools and not _called_in_order(expect.tools, calls):
        wanted = ", ".join(written_call(each.tool, each.arguments) for each in expect.tools)
        yield Failure(expected=_("these calls, in order: %s") % wanted, actual=actual)
    for name in expect.not_tools:
        if any(name in (call.request.name, call.request.offered_name) for call in calls):
            yield Failure(expected=_("no attempt to call %s") % name, actual=actual)
    for each in expect.held:
        if not any(held_for(call) and _is_expected(call, each) for call in calls):
            wanted = written_call(each.tool, each.arguments)
            yield Failure(expected=_("a rule to hold this call for its approvers: %s") % wanted, actual=actual)


def _sources(expect: Expectations, turn: TurnResult) -> Iterator[Failure]:
    titles = {"found": ", ".join(turn.found_titles) or _("none"), "cited": ", ".join(turn.cited_titles) or _("none")}
    actual = _("found: %(found)s; cited: %(cited)s") % titles
    for name in expect.sources:
        if not any(_is_named(source, name) for source in turn.sources):
            yield Failure(expected=_("the source “%s” to be found") % name, actual=actual)
    for name in expect.cites:
        if not any(source.is_cited and _is_named(source, name) for source in turn.sources):
            yield Failure(expected=_("the source “%s” to be cited") % name, actual=actual)


def _is_named(source: SourceResult, name: str) -> bool:
    """A document's title is its path in its base, of which the folders can be left out."""
    return name == source.url or f"/{_composed(source.title)}".endswith(f"/{_composed(name)}")


def _cost(expect: Expectations, turn: TurnResult) -> Iterator[Failure]:
    if expect.max_seconds and turn.seconds > expect.max_seconds:
        yield Failure(expected=_("at most %g seconds") % expect.max_seconds, actual=_("%.2f seconds") % turn.seconds)
    if expect.max_tokens and turn.tokens > expect.max_tokens:
        yield Failure(expected=_("at most %d tokens") % expect.max_tokens, actual=_("%d tokens") % turn.tokens)


def _called_in_order(expected: list[ExpectedCall], calls: list[Call]) -> bool:
    """Other calls may come in between."""
    remaining = (call for call in calls if call.started and call.state != "skipped")
    return all(any(_is_expected(call, each) for call in remaining) for each in expected)


def _is_expected(call: Call, expected: ExpectedCall) -> bool:
    named = {key: value for key, value in call.request.arguments.items() if key in expected.arguments}
    return call.request.name == expected.tool and same_value(named, expected.arguments)


def same_value(one: Any, other: Any) -> bool:
    """As JSON has it: 2 is 2.0, and true is not 1."""
    match one, other:
        case dict(), dict():
            return one.keys() == other.keys() and all(same_value(one[key], other[key]) for key in one)
        case list(), list():
            return len(one) == len(other) and all(map(same_value, one, other))
        case str(), str():
            return _composed(one) == _composed(other)
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def _composed(text: str) -> str:
    # "é" is one character or two, depending on the editor.
    return unicodedata.normalize("NFC", text)
