"""The web pages that a provider says it has used."""

from dataclasses import replace
from typing import Any

from agents.runtime.links import checked_link
from agents.runtime.sources import Source
from chatproject.core.text import whole_text

MAX_SOURCES = 200  # of one request. Deep research names about a hundred
MAX_TITLE_CHARS = 200


class Citations:
    """Collects them from a stream, which may repeat them in every chunk. One of an unknown shape is passed over."""

    def __init__(self) -> None:
        self._lists: tuple[list[Any], list[Any]] = [], []
        self._annotated: dict[str, Source] = {}
        self._taken: set[Source] = set()
        self._has_news = False

    def read_lists(self, citations: Any, search_results: Any) -> None:
        """Perplexity's two lists. The text's [1] is the first of `citations`, or without those of `search_results`."""
        lists = _as_list(citations) or self._lists[0], _as_list(search_results) or self._lists[1]
        if lists != self._lists:
            self._lists, self._has_news = lists, True

    def read_annotations(self, annotations: Any) -> None:
        """Chat Completions nests the fields, and Responses does not."""
        for annotation in _as_list(annotations):
            if not isinstance(annotation, dict) or annotation.get("type") != "url_citation":
                continue
            fields = annotation.get("url_citation", annotation)
            # OpenRouter annotates every result of a search, and gives no range of text for those.
            self._add(_source(fields), is_cited=isinstance(fields, dict) and bool(fields.get("end_index")))

    def read_locations(self, locations: Any) -> None:
        """What a block of Anthropic's text cites. A web page has a `url`, and a gateway's search result a `source`."""
        for location in _as_list(locations):
            if isinstance(location, dict):
                self._add(_source({"url": location.get("source")} | location), is_cited=True)

    def _add(self, source: Source | None, is_cited: bool) -> None:
        if source and len(self._annotated) < MAX_SOURCES:
            self._annotated.setdefault(source.url, replace(source, is_cited=is_cited))
            self._has_news = True

    def take(self) -> tuple[Source, ...]:
        """Those that are new, or have got a title."""
        if not self._has_news:
            return ()
        self._has_news = False
        news = tuple(source for source in self._all() if source not in self._taken)
        self._taken.update(news)
        return news

    def _all(self) -> list[Source]:
        citations, results = ([_source(each) for each in entries] for entries in self._lists)
        titled = {source.url: source for source in [*self._annotated.values(), *results] if source}
        listed = [
            replace(titled.get(source.url, source), number=number, is_cited=False)
            for number, source in enumerate(citations or results, 1)
            if source
        ]
        urls = {source.url for source in listed}
        return listed + [source for source in self._annotated.values() if source.url not in urls]


def _as_list(value: Any) -> list[Any]:
    return value[:MAX_SOURCES] if isinstance(value, list) else []


def _source(entry: Any) -> Source | None:
    fields = entry if isinstance(entry, dict) else {"url": entry}
    url, title = fields.get("url"), fields.get("title")
    link = checked_link(whole_text(url)) if isinstance(url, str) else None
    if not link:
        return None
    if isinstance(title, str) and title.strip():
        # A page chooses its own title, so its host is always shown too.
        return Source(title=" ".join(whole_text(title[:MAX_TITLE_CHARS]).split()), url=link.url, section=link.host)
    return Source(title=link.url.partition("://")[2].removesuffix("/")[:MAX_TITLE_CHARS], url=link.url)
