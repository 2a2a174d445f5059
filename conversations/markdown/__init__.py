"""Untrusted Markdown as safe HTML, whole or as it streams. See docs/rendering.md."""

from conversations.markdown.patches import Patch
from conversations.markdown.rendering import render_markdown
from conversations.markdown.stream import MarkdownStream

__all__ = ["MarkdownStream", "Patch", "render_markdown"]
