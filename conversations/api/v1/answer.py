"""What a turn gives a caller of /v1, in neither API's terms."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

from agents.runtime.client_options import ClientOptions
from agents.runtime.parts import Notice, Part, RoundStarted, Text, Usage
from chatproject.core.background import translated_in_thread
from conversations.api import programs
from conversations.api.errors import openai_error
from conversations.api.v1.citations import Citation, citations_in, listed_for_program, without_marks
from conversations.api.v1.json_answers import bare_json
from conversations.api.v1.request import JSON
from conversations.chats.sources import SourceList
from conversations.models import Status
from conversations.turns.clients.handovers import Carrier, handed_back
from conversations.turns.feed import Update
from conversations.turns.follow import Reader
from conversations.turns.job import Ending

NOT_JSON = "The agent's model did not answer in JSON. It may not support `response_format`."


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: str


class Answer:
    """Its fields are filled in before `reader` gives its last update."""

    def __init__(self, turn: Reader, options: ClientOptions, carrier: Carrier, origin: str) -> None:
        self._turn, self._reply = turn, turn.reply
        self._options, self._carrier, self._origin = options, carrier, origin
        self.reader = replace(turn, updates=self._updates())
        self.text = ""
        self.calls: list[Call] = []
        self.citations: list[Citation] = []
        self.cut_by: str | None = None  # length or content_filter
        self.failure, self.failure_status = "", 502
        self._sources: list[JSON] = []

    @property
    def usage(self) -> Usage:
        return self._reply.usage

    def extras(self) -> JSON:
        """Fields of our own. They are not in the message, which clients send back with their next request."""
        extras = {
            "denied_calls": programs.denied_calls(self._turn),
            "files": programs.files(self._turn),
            "notices": programs.notices(self._turn),
            "sources": self._sources,
        }
        return {name: items for name, items in extras.items() if items}

    def error(self) -> JSON:
        code = "unsupported_parameter" if self.failure_status == 400 else None
        return openai_error(self.failure_status, self.failure, code) | self.extras()

    async def _updates(self) -> AsyncGenerator[Update, None]:
        """With a format the text comes last and whole, since only its end shows that a round was the answer."""
        is_held = self._options.response_format is not None
        async with aclosing(self._turn.updates) as updates:
            async for update in updates:
                if update.ending and (is_held or self._reply.sources.all):  # these are parsed
                    await translated_in_thread(self._conclude, update.ending)
                elif update.ending:
                    self._conclude(update.ending)
                if is_held:
                    parts: list[Part] = [part for part in update.parts if not isinstance(part, Text)]
                    update = Update([*parts, Text(self.text)] if self.text else parts, update.ending)
                yield update

    def _conclude(self, ending: Ending) -> None:
        reply, options = self._reply, self._options
        sources = SourceList.of(reply)
        self._sources = listed_for_program(sources, self._origin)
        if ending.failure:
            self.failure = ending.failure
            if reply.rounds and reply.rounds[-1].cause == "option":
                self.failure_status = 400
            return
        if ending.status == Status.COMPLETE:
            self.calls = self._calls()
        else:
            self.cut_by = "content_filter" if Notice("content_filter") in reply.parts else "length"
        if not options.response_format:
            self.text = reply.text
        elif not self.calls:
            self._take_json()
        self.citations = citations_in(self.text, sources, self._origin, has_marks=not options.wants_data)

    def _calls(self) -> list[Call]:
        calls = []
        for request in handed_back(self._reply):
            arguments = json.dumps(request.arguments, ensure_ascii=False)
            if self._options.must_call:  # then the call is the answer
                arguments = without_marks(arguments, self._reply.sources.by_number)
            calls.append(Call(self._carrier.public_id(self._reply, request), request.name, arguments))
        return calls

    def _take_json(self) -> None:
        parts = self._reply.parts
        start = max((at for at, part in enumerate(parts) if isinstance(part, RoundStarted)), default=0)
        written = "".join(part.text for part in parts[start:] if isinstance(part, Text)).strip()
        if found := bare_json(written):
            self.text = without_marks(found, self._reply.sources.by_number)
        elif not self.cut_by:
            self.failure = NOT_JSON
        elif written.startswith(("{", "[")):  # as far as it got
            self.text = written
