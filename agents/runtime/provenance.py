"""Which addresses in a call the model made up. Such an address can carry the chat's data to a stranger."""

import asyncio
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any
from urllib.parse import unquote

from django.utils.encoding import iri_to_uri, uri_to_iri

from agents.runtime.addresses import addresses_in, texts_in
from agents.runtime.builtins import DOCUMENT_TOOLS
from agents.runtime.excerpts import READER, id_in
from agents.runtime.hidden_calls import is_about_definitions
from agents.runtime.model import AnsweredCall, AssistantMessage, Exchange, Prompt, UserMessage
from agents.runtime.tools import OfferedTool

MAX_NAMED = 10  # one is enough to ask, and the card shows all the arguments anyway

_READERS_OF_FILES = (*DOCUMENT_TOOLS, "query_tables")
_HOST_AND_REST = re.compile(r"(?:https?://)?(?:www\.)?((?:[a-z0-9+]+://)?[^/?#]*)(.*)", re.DOTALL | re.IGNORECASE)
_INSIDE_ANOTHER = re.compile(r"([a-z0-9_-]\.?|[^/]/)\Z")
# Chinese puts no space after an address. A fragment may be left off, since it never reaches the server.
_END = re.compile(r"""/?[.;:!?*_~}]{0,5}([\s"'<>`|\\,#)\]]|[^\x00-\x7f]|\Z)""")
# Results are often JSON, HTML or Markdown.
_ESCAPES = {"\\/": "/", "\\u0026": "&", "\\u003d": "=", "\\n": "\n", "&amp;": "&", "&#38;": "&", "\\_": "_"}
_WORD = re.compile(r"[^\W_]+")


def _lowered(text: str) -> str:
    return text.replace("İ", "i").lower()  # the one letter whose small form is longer


class _Address:
    """Two spellings are one address only where the difference has no room for data, as a path's case would."""

    def __init__(self, written: str) -> None:
        parts = _HOST_AND_REST.fullmatch(written)
        assert parts
        self.host, rest = parts[1].lower(), parts[2].removesuffix("/")
        self.rests = {rest, iri_to_uri(rest)}
        if iri_to_uri(decoded := uri_to_iri(rest)) == rest:
            self.rests |= {decoded, decoded.replace("%20", " ")}
        self.rests |= {json.dumps(each)[1:-1] for each in self.rests}
        name = re.split("[/@]", self.host)[-1].partition(":")[0]
        self.domain = ".".join(name.split(".")[-2:])
        plain = unquote(self.host + rest).lower()
        self.other_words = _WORD.findall(plain.replace(self.domain, " ") if self.domain else plain)  # file:/// has none


class _Source:
    def __init__(self, text: str) -> None:
        for escape, character in _ESCAPES.items():
            text = text.replace(escape, character)
        self.text = text
        self.lowered = _lowered(text)

    def has(self, address: _Address) -> bool:
        """As a whole. The start or the end of a longer address is another address."""
        for rest in address.rests:
            for start in self._places_of(_lowered(address.host + rest)):
                if _INSIDE_ANOTHER.search(self.lowered[max(start - 6, 0) : start].removesuffix("www.")):
                    continue
                end = start + len(address.host)
                if self.text.startswith(rest, end) and _END.match(self.text, end + len(rest)):
                    return True
        return False

    def _places_of(self, wanted: str) -> Iterator[int]:
        place = self.lowered.find(wanted) if wanted else -1
        while place >= 0:
            yield place
            place = self.lowered.find(wanted, place + len(wanted))


class _EarlierCall:
    def __init__(self, call: AnsweredCall, *, sent_arguments: bool) -> None:
        self.name, self._call = call.name, call
        self._sent = call.arguments if sent_arguments else {}

    @cached_property
    def result(self) -> _Source:
        return _Source(self._call.result)

    @cached_property
    def written(self) -> str:
        """The text of the arguments that reached its service."""
        return unquote("".join(text for _name, text in texts_in(self._sent))).lower()


class Provenance:
    """Answers for the calls of one round. It reads the chat only once a call holds an address."""

    def __init__(self, prompt: Prompt, approved: set[str], tools: Iterable[OfferedTool]) -> None:
        self._prompt, self._approved = prompt, approved
        self._sending_nothing = {tool.offered_name for tool in tools if not tool.sends_arguments}

    async def made_up(self, tool: OfferedTool, arguments: dict[str, Any]) -> tuple[str, ...]:
        # The arguments can hold a whole file, and each address is looked for in the whole chat.
        return await asyncio.to_thread(self._unknown, arguments, tool)

    def _unknown(self, arguments: dict[str, Any], tool: OfferedTool) -> tuple[str, ...]:
        addresses = [written for written in addresses_in(arguments) if written not in self._approved]
        if not addresses:
            return ()
        # Staff accepted the definition, as they wrote the system prompt.
        definition = _Source(f"{tool.description}\n{json.dumps(tool.parameters)}")
        unknown = (written for written in addresses if not self._is_known(_Address(written), tool, definition))
        return tuple(islice(unknown, MAX_NAMED))

    def _is_known(self, address: _Address, tool: OfferedTool, definition: _Source) -> bool:
        if self._given.has(address) or definition.has(address):
            return True
        # A page can offer a link for each letter, so following a tool's own links can spell data out.
        others = [call for call in self._calls if call.name != tool.offered_name]
        return any(
            others[place].result.has(address) and not self._is_echo(address, others[: place + 1])
            for place in reversed(range(len(others)))
        )

    def _is_echo(self, address: _Address, calls: list[_EarlierCall]) -> bool:
        """Whether the last call's result may only hand back what the model put in, then or in an earlier call."""
        if address.host in calls[-1].written and address.host not in self._given.lowered:
            return True
        written = "".join(call.written for call in calls)
        if address.domain not in written:  # a search for "Stripe pricing comparison" does not spell stripe.com/pricing
            return False
        letters = "".join(_WORD.findall(written.replace(address.domain, "")))
        return all(word in letters for word in address.other_words)

    @cached_property
    def _given(self) -> _Source:
        """The system prompt and the user's messages, which hold the text of their attachments."""
        own = [exchange for exchange in self._prompt.exchanges if not _is_copied(exchange)]
        said = [each.given_text for exchange in own for each in exchange if isinstance(each, UserMessage)]
        return _Source("\n".join([self._prompt.system, *said]))

    @cached_property
    def _calls(self) -> list[_EarlierCall]:
        exchanges = self._prompt.exchanges
        calls = _with_parts_read_later([call for call in _calls_in(exchanges) if not is_about_definitions(call)])
        # Another person chose what the calls of a shared chat returned, and what its files hold.
        theirs = {call.call_id for call in _calls_in(filter(_is_copied, exchanges))}
        if self._prompt.has_copied_files:
            theirs |= {call.call_id for call in calls if call.name in _READERS_OF_FILES}
        calls = [replace(call, result="") if call.call_id in theirs else call for call in calls]
        return [_EarlierCall(call, sent_arguments=call.name not in self._sending_nothing) for call in calls]


def _is_copied(exchange: Exchange) -> bool:
    return any(isinstance(each, UserMessage) and each.is_copied for each in exchange)


def _calls_in(exchanges: Iterable[Exchange]) -> list[AnsweredCall]:
    rounds = [each for exchange in exchanges for each in exchange if isinstance(each, AssistantMessage)]
    return [call for each in rounds for call in each.calls]


def _with_parts_read_later(calls: list[AnsweredCall]) -> list[AnsweredCall]:
    """What read_result shows counts as said by the tool that returned it, and for nothing if that is not known."""
    read: dict[str, str] = defaultdict(str)
    for call in calls:
        if call.name == READER:
            read[id_in(str(call.arguments.get("id")))] += f"\n{call.result}"
    return [replace(call, result=call.result + read[call.call_id]) for call in calls if call.name != READER]
