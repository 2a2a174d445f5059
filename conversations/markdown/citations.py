"""Numbers of sources in a reply's text, such as `[1]`. One that matches no source stays text."""

import re
from collections.abc import Mapping
from html import escape

from django.utils.translation import gettext as _
from markdown_it.rules_inline import StateInline

from agents.runtime.sources import LONGEST_MARKER_CHARS, MARKER, Source, numbers_in

Citable = Mapping[int, Source]
NO_SOURCES: Citable = {}

WIDE_BRACKETS = "[【［]"
# Code that was not marked as such: a[1], row_ids[1], m[0][1]. A whole word is no sign, since models write "weeks[1]".
INDEXED = re.compile(r"(?:(?<![\w'’°./-])[a-z]|[A-Za-z0-9]_[A-Za-z0-9]+|\[(?:0|[a-z])\])(?:\[[0-9]+\])*\Z")
# As `citation` has it written. Sanitised text has no `<` of its own, so a reply cannot forge one.
RENDERED = re.compile(r'<span class="source">([0-9]+)</span>')


def passage_citation(state: StateInline, silent: bool) -> bool:
    """This comes before links, so that neither `[[1]](…)` nor a line `[1]: …` leads a passage's number elsewhere."""
    sources: Citable = state.env.get("sources", NO_SOURCES)
    is_doubled = state.src.startswith("[[", state.pos)
    marker = MARKER.match(state.src, state.pos + is_doubled, state.posMax) if sources else None
    if not marker or silent or not any(number in sources and sources[number].place for number in numbers_in(marker)):
        return False
    if is_doubled and state.src.startswith("]", marker.end()):
        state.pending += "["
        state.pos += 1
        return True
    # That is an ordinary link, as to a ticket, and does not look like a citation.
    return not state.src.startswith("(http", marker.end()) and citation(state, silent)


def citation(state: StateInline, silent: bool) -> bool:
    sources: Citable = state.env.get("sources", NO_SOURCES)
    marker = MARKER.match(state.src, state.pos, state.posMax) if sources else None
    if not marker or silent or state.linkLevel:
        return False
    known = [number for number in numbers_in(marker) if number in sources]
    is_bare = state.src[state.pos] == "[" and not marker["word"]
    if not known or (is_bare and INDEXED.search(state.src, max(state.pos - LONGEST_MARKER_CHARS, 0), state.pos)):
        return False

    def marked(number: re.Match[str]) -> str:
        return f'<span class="source">{number[0]}</span>' if int(number[0]) in known else number[0]

    written = (marker["word"] or "") + re.sub("[0-9]+", marked, marker["numbers"]) + (marker["page"] or "")
    state.push("citation", "span", 0).meta = {"numbers": known, "html": f'<span class="citation">[{written}]</span>'}
    state.pos = marker.end()
    return True


def link_citations(html: str, sources: Citable) -> str:
    """A step after sanitising, which lets no link to our own routes through."""

    def link(match: re.Match[str]) -> str:
        source = sources[int(match[1])]
        name = escape(_("Source %(number)s: %(title)s") % {"number": source.number, "title": source.label})
        return (
            f'<a href="{escape(source.url)}" target="_blank" rel="noopener noreferrer nofollow"'
            f' title="{name}" aria-label="{name}">{source.number}</a>'
        )

    return RENDERED.sub(link, html) if sources else html
