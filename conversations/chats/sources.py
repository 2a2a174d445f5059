"""A reply's sources as they are listed, in the page, the exports and the APIs."""

import asyncio
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from agents.runtime.reply import Reply
from agents.runtime.sources import Source
from conversations.chats.layout import Layout, Writing
from conversations.markdown import cited_numbers


@dataclass(frozen=True)
class SourceList:
    cited: list[Source]
    uncited: list[Source]  # what was found for the reply, which does not say that it used them

    @classmethod
    def of(cls, reply: Reply) -> "SourceList":
        """This parses the reply's text if it has sources, so keep it off the event loop."""
        sources = reply.sources
        if not sources.all:
            return cls([], [])
        numbers: set[int] = set()
        for block in Layout(reply.parts).blocks:
            if isinstance(block, Writing) and block.kind == "text":
                numbers |= cited_numbers(block.text, sources.by_number)
        cited = [source for source in sources.all if source.is_cited or source.number in numbers]
        found = {source for call in reply.calls.values() if call.end for source in call.end.sources}
        # An earlier reply's passage belongs here only if it is cited. Its number may have been in code.
        others = [source for source in sources.all if source in found or not source.place]
        return cls(cited, [source for source in others if source not in cited])

    def as_json(self, origin: str = "") -> list[dict[str, Any]]:
        return [
            source.as_json() | {"url": absolute_url(source, origin), "cited": is_cited}
            for sources, is_cited in ((self.cited, True), (self.uncited, False))
            for source in sources
        ]

    def in_short(self) -> tuple[str, list[Source]]:
        """A heading and its sources, where there is room for only one list."""
        if self.cited:
            return _("Sources"), self.cited
        return _("Found, but not cited"), self.uncited

    def as_text(self, origin: str) -> str:
        heading, sources = self.in_short()
        lines = [f"[{source.number}] {source.label} {absolute_url(source, origin)}" for source in sources]
        return "\n".join([f"{heading}:", *lines]) if lines else ""


async def listed_sources(reply: Reply) -> SourceList:
    if not reply.sources.all:
        return SourceList([], [])
    return await asyncio.to_thread(SourceList.of, reply)


def absolute_url(source: Source, origin: str) -> str:
    return origin + source.url if source.place else source.url
