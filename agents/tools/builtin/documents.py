"""The tools with which an agent searches documents and reads on in them. See docs/sources.md."""

import re
import uuid
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet
from pydantic import BaseModel, Field

from agents.files.omissions import for_model
from agents.files.results import Omission
from agents.knowledge.hits import Hit
from agents.knowledge.links import passage_url
from agents.knowledge.reading_on import MAX_PASSAGES, passages_after, passages_before
from agents.knowledge.search import search
from agents.llm.config import assured_prompt_budget
from agents.models import Document
from agents.runtime.builtins import BuiltinTool
from agents.runtime.snapshots import AgentSnapshot
from agents.runtime.sources import Place, Source, Sources
from agents.runtime.tokens import estimate_tokens
from agents.runtime.tools import ToolResult
from chatproject.core.database import query

# A result takes at most this share of a prompt, so that a second search and the chat so far fit beside it.
SHARE_OF_PROMPT = 0.3
MAX_SEARCH_TOKENS = 3000  # later hits are rarely the answer, and every round pays for them again
MAX_READ_TOKENS = 5000  # at most 20,000 characters, which is below the size at which a result is shortened
MAX_HITS = 10
MAX_NAMED = 20  # documents, when the model has to choose one
MAX_NAME_CHARS = 2000  # no title is as long, and SQLite refuses a long pattern
_WRAPPER_TOKENS = 32

HOW_TO_CITE = "Answer from these passages, and put the number of each that you use after the claim, such as [{}]."
WITHOUT_NUMBERS = "Answer from these passages, and leave their numbers out."
NOTHING_FOUND = (
    "Nothing was found for this query. Try other words, in the documents' language. "
    "If that finds nothing either, tell the user that the documents do not say."
)
STILL_INDEXING = "Indexing is still under way, so {} of the documents could not be searched yet. Tell the user so."
UNREADABLE = "{} of the files could not be read, so the answer may be in one of those."
REPEATED = "You have just searched for this, and the result is above. Answer the user now, or try other words."
WITHDRAWN = "The user may no longer read these documents. Tell them so."
_OWN_TAGS = re.compile(r"<(?=\s*/?\s*(?:passage|attachment|webhook_body)\b)", re.IGNORECASE)

# Makes a chat's long files searchable, and returns the ids of their documents, each with that of its attachment.
OpenAttachments = Callable[[], Awaitable[dict[int, uuid.UUID]]]
# The ids of those of the agent's bases that the user may still read. A turn can outlast their access.
OpenBases = Callable[[], Awaitable[list[int]]]


class SearchArguments(BaseModel):
    query: str = Field(min_length=1, description="A question, or the words to look for")


class ReadArguments(BaseModel):
    passage: int | None = Field(None, description="Read on from the passage of this number")
    document: str = Field("", description="Or read this file from its start")
    page: int | None = Field(None, description="Or from this page of it")
    backwards: bool = Field(False, description="Read what comes before the passage, or the file's end")


class Unanswerable(Exception):
    """It tells the model what to do instead."""


def as_data(text: str) -> str:
    """A document's text, which can neither close the tag around it nor open another like it."""
    return _OWN_TAGS.sub("&lt;", text)


def as_attribute(text: str) -> str:
    return " ".join(text.split()).replace('"', "'").replace("<", "‹").replace(">", "›")


@dataclass(frozen=True)
class Readable:
    """The documents that one turn may read."""

    base_ids: Sequence[int]
    attachments: dict[int, uuid.UUID]

    def documents(self) -> QuerySet[Document]:
        held = Q(base__in=self.base_ids) | Q(pk__in=list(self.attachments))
        return Document.objects.ready().filter(held).only("title", "base", "pages", "omissions")

    def count(self, *statuses: str) -> int:
        return Document.objects.filter(base__in=self.base_ids, status__in=statuses).count()

    def holding(self, place: Place) -> Document:
        if not (document := self.documents().filter(pk=place.document_id).first()):
            raise Unanswerable("That passage's document has been replaced or removed since. Search again.")
        return document

    def named(self, name: str) -> Document:
        """Models shorten a path to its file's name. Of two attachments of one name, the newer is meant."""
        documents = self.documents().order_by("title", "-pk")
        if not name and self.attachments:
            documents = documents.filter(base=None)
        for wanted in (Q(title=name), Q(title__iendswith=f"/{name}"), Q(title__icontains=name)):
            titles = list(documents.filter(wanted).values_list("title", flat=True)[: MAX_NAMED + 1])
            if len(set(titles)) == 1:
                return self._only(documents.filter(title=titles[0]))
            if titles:
                raise Unanswerable(f"Name one of these as `document`: {_listed(titles)}")
        if attached := list(documents.filter(base=None).values_list("title", flat=True)[: MAX_NAMED + 1]):
            raise Unanswerable(f"There is no document of that name. The attached ones are: {_listed(attached)}")
        raise Unanswerable("There is no document of that name. Use search_documents to find one.")

    def _only(self, namesakes: QuerySet[Document]) -> Document:
        if attached := namesakes.filter(base=None).first():
            return attached
        if namesakes.count() > 1:
            raise Unanswerable("Several documents have that name. Search, and read on from a passage of the right one.")
        return namesakes.get()

    def source(self, hit: Hit, document: Document) -> Source:
        holder = document.base_id or self.attachments[document.pk]
        return Source(
            title=document.title,
            url=passage_url(holder, document.pk, hit.start, hit.end),
            place=Place(document.pk, hit.start, hit.end),
            page=hit.page,
            page_kind=document.pages[0]["kind"] if document.pages else "page",
            section=hit.headings[-1] if hit.headings else "",
        )


class DocumentTools:
    def __init__(
        self, agent: AgentSnapshot, sources: Sources, open_bases: OpenBases, open_attachments: OpenAttachments | None
    ) -> None:
        self._bases, self._sources = agent.knowledge, sources
        self._open_bases, self._open_attachments = open_bases, open_attachments
        self._room = int(assured_prompt_budget(agent.llm) * SHARE_OF_PROMPT)
        self._cites = not agent.client_options.wants_data
        self._last_found: tuple[str, list[Source]] | None = None  # the query and sources of the call before

    def offered(self) -> list[BuiltinTool[Any]]:
        holdings = [f"{base.name} ({base.description})" if base.description else base.name for base in self._bases]
        if self._open_attachments:
            holdings.append("the long files attached to this chat")
        searching = (
            f"Search these documents: {'; '.join(holdings)}. Use it first for any question that they may answer. "
            "It returns numbered passages."
        )
        if self._cites:
            searching += " Cite them like [1]."
        reading = "Read more of a document, in order."
        return [
            BuiltinTool("search_documents", searching, SearchArguments, self._search),
            BuiltinTool("read_document", reading, ReadArguments, self._read),
        ]

    async def _readable(self) -> Readable | None:
        attachments = await self._open_attachments() if self._open_attachments else {}
        base_ids = await self._open_bases()
        return Readable(base_ids, attachments) if base_ids or attachments else None

    async def _search(self, arguments: SearchArguments) -> ToolResult:
        if not (readable := await self._readable()):
            return ToolResult(WITHDRAWN, "error")
        # First, so that a document which becomes ready meanwhile is either searched or counted.
        unindexed = await query(readable.count, Document.Status.WAITING, Document.Status.READING)
        hits = await search(arguments.query, readable.base_ids, list(readable.attachments), MAX_HITS)
        documents = await query(readable.documents().in_bulk, {hit.document_id for hit in hits})
        hits = _fitting([hit for hit in hits if hit.document_id in documents], min(self._room, MAX_SEARCH_TOKENS))
        sources = [self._sources.numbered(readable.source(hit, documents[hit.document_id])) for hit in hits]
        if sources and self._last_found == (arguments.query, sources):
            # A small model can ask the same until its rounds run out. One that insists may have lost sight of it.
            self._last_found = None
            return ToolResult(REPEATED, "ok", sources=tuple(sources))
        self._last_found = arguments.query, sources
        how_to_answer = HOW_TO_CITE if self._cites else WITHOUT_NUMBERS
        notes = [how_to_answer.format(sources[0].number) if sources else NOTHING_FOUND]
        if not sources and (failed := await query(readable.count, Document.Status.FAILED)):
            notes.append(UNREADABLE.format(failed))
        if unindexed:
            notes.append(STILL_INDEXING.format(unindexed))
        return _result(hits, sources, notes)

    async def _read(self, arguments: ReadArguments) -> ToolResult:
        self._last_found = None
        if not (readable := await self._readable()):
            return ToolResult(WITHDRAWN, "error")
        try:
            document, ahead = await query(self._ahead, readable, arguments)
        except Unanswerable as problem:
            return ToolResult(str(problem), "error")
        hits = _fitting(ahead, min(self._room, MAX_READ_TOKENS))
        has_more = len(hits) < len(ahead) or len(ahead) >= MAX_PASSAGES - 1
        if arguments.backwards:
            hits.reverse()
        sources = [self._sources.numbered(readable.source(hit, document)) for hit in hits]
        if not has_more:
            note = f"This is the {'start' if arguments.backwards else 'end'} of the document."
        elif arguments.backwards:
            note = f"More comes before: read_document(passage={sources[0].number}, backwards=true)."
        else:
            note = f"The document goes on: read_document(passage={sources[-1].number})."
        not_read = "" if arguments.passage else for_model(Omission(**each) for each in document.omissions)
        return _result(hits, sources, [as_data(not_read), note])

    def _ahead(self, readable: Readable, arguments: ReadArguments) -> tuple[Document, list[Hit]]:
        """The passages in the direction of reading, the nearest first."""
        name, page = arguments.document.strip()[:MAX_NAME_CHARS], arguments.page
        source = self._sources.passage(arguments.passage or 0)
        start: int | None
        # Models fill in arguments that they do not mean, such as `passage=1` beside another document's name.
        if source and source.place and name.casefold() in source.title.casefold():
            document, start, end = readable.holding(source.place), source.place.start, source.place.end
            if page == source.page:
                page = None
        elif arguments.passage and not name:
            raise Unanswerable(
                f"No passage has the number {arguments.passage}. Give `document` alone, or search first."
            )
        else:
            document, start, end = readable.named(name), None, 0
        if page and (document.pages or page > 1):
            start = end = _page_start(document, page)
        if arguments.backwards:
            return document, passages_before(document, start)
        return document, passages_after(document, end)


def _page_start(document: Document, number: int) -> int:
    """A page without text has no start, so the next one stands for it."""
    for page in document.pages:
        if page["number"] >= number:
            return page["start"]
    if document.pages:
        raise Unanswerable(f"The last page with text is {document.pages[-1]['number']}.")
    raise Unanswerable("This document has no pages. Leave out `page`.")


def _fitting(hits: Iterable[Hit], room_tokens: int) -> list[Hit]:
    """The first ones, and at least one."""
    kept: list[Hit] = []
    for hit in hits:
        room_tokens -= _WRAPPER_TOKENS + estimate_tokens(" ".join([hit.title, *hit.headings[-1:], hit.text]))
        if kept and room_tokens < 0:
            break
        kept.append(hit)
    return kept


def _result(hits: list[Hit], sources: list[Source], notes: list[str]) -> ToolResult:
    passages = [_wrapped(hit, source) for hit, source in zip(hits, sources, strict=True)]
    return ToolResult("\n\n".join([*passages, *filter(None, notes)]), "ok", sources=tuple(sources))


def _wrapped(hit: Hit, source: Source) -> str:
    facts = {"number": f"[{source.number}]", "document": source.title, source.page_kind: source.page}
    facts["section"] = source.section
    attributes = " ".join(f'{name}="{as_attribute(str(value))}"' for name, value in facts.items() if value)
    return f"<passage {attributes}>\n{as_data(hit.text)}\n</passage>"


def _listed(titles: list[str]) -> str:
    names = ", ".join(f'"{as_attribute(title)}"' for title in dict.fromkeys(titles[:MAX_NAMED]))
    return f"{names}, and more" if len(titles) > MAX_NAMED else names
