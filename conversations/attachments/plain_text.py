"""Text, CSV and source files."""

import chardet

from conversations.attachments.results import Content, Unreadable


def read_text(data: bytes) -> Content:
    guess = chardet.detect(data)
    if not guess["encoding"]:
        raise Unreadable("unsupported")
    return Content("text/plain", data.decode(guess["encoding"]))
