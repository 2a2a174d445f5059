"""A file inside another, such as a mail's attachment: read if it can be, and else named."""

from pathlib import PurePosixPath

from agents.files.blocks import Block
from agents.files.formats import reader_for
from agents.files.results import Omission, Options, Unreadable
from agents.files.unread import Unread


def read_inner(data: bytes, name: str, options: Options, unread: Unread) -> list[Block]:
    suffix = PurePosixPath(name).suffix.lower()
    try:
        content = reader_for(data, suffix)(data, Options(suffix, language=options.language))
        if not content.text.strip():
            raise Unreadable("no_text")
    except ImportError:
        raise
    except Exception:  # whatever is wrong with it, the rest is still worth reading
        return [Block(unread.file(name))]
    unread.include(content.omissions, name)
    if content.encoding:
        unread.include([Omission("guessed_encodings", content.encoding)], name)
    return [Block(content.text.strip(), "markdown")]
