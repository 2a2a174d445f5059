"""Untrusted Markdown as safe HTML, whole or as it streams. See docs/rendering.md."""

from conversations.markdown.footnotes import link_footnotes
from conversations.markdown.patches import Patch
from conversations.markdown.rendering import cited_numbers, render_markdown, shown_blocks, with_standard_fences
from conversations.markdown.shown_text import marked, shown_text
from conversations.markdown.stream import MarkdownStream

__all__ = [
    "MarkdownStream",
    "Patch",
    "cited_numbers",
    "link_footnotes",
    "marked",
    "render_markdown",
    "shown_blocks",
    "shown_text",
    "with_standard_fences",
]
