"""Compares a reply with what a script expects of it."""

import re
import unicodedata
from collections.abc import Iterator

from agents.reply import Reply
from conversations.scripts.format import Expectations


def unmet(expect: Expectations, reply: Reply) -> Iterator[str]:
    text = _composed(reply.text)
    yield from (f"expected the reply to contain {each!r}" for each in expect.contains if _composed(each) not in text)
    yield from (
        f"expected the reply not to contain {each!r}" for each in expect.not_contains if _composed(each) in text
    )
    yield from (
        f"expected the reply to match {each!r}" for each in expect.matches if not re.search(_composed(each), text)
    )
    called = [call.request.name for call in reply.calls.values() if call.started]
    if expect.tools is not None and not _called_in_order(expect.tools, called):
        yield f"expected the tools {expect.tools}, but {called} were called"


def _composed(text: str) -> str:
    # "é" is one character or two, depending on the editor.
    return unicodedata.normalize("NFC", text)


def _called_in_order(expected: list[str], called: list[str]) -> bool:
    """Other calls may come in between. An empty list expects no call at all."""
    remaining = iter(called)
    return all(name in remaining for name in expected) if expected else not called
