"""What comes of reading a file. The reader process imports this, so it stays free of Django."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from agents.files.tables.description import Table

MAX_CHARS = 10_000_000  # of one file's text: some 3,000 full pages

Cause = Literal[
    "empty",
    "too_many_bytes",
    "too_much_text",
    "too_many_pages",
    "too_many_pixels",
    "too_many_cells",
    "too_many_columns",
    "too_complex",
    "too_many_unsent",
    "busy",
    "no_storage",
    "damaged",
    "encrypted",
    "old_office",
    "needs_heic_extra",
    "unsupported",
    "scan",
    "no_text",
    "only_code",
    "needs_vision",
    "several_images",
]


class Unreadable(Exception):
    def __init__(self, cause: Cause, limit: str = "") -> None:
        super().__init__(cause)
        self.cause, self.limit = cause, limit


@dataclass(frozen=True)
class Options:
    """What a reader is told beside the file's bytes."""

    suffix: str = ""  # of the file's name, in lower case, such as ".csv"
    sees_images: bool = False
    language: str = ""  # the user's, such as "pl" or "sr-Latn", which tells the older encoding to expect
    encoding: str = ""  # the user's choice, in place of a guess
    for_chat: bool = False  # tables are then kept for SQL. A table's text, or a page's code, is then given if short


@dataclass(frozen=True)
class Page:
    """Where a page, slide or sheet starts in the text."""

    number: int  # from 1, as a viewer counts
    start: int
    kind: Literal["page", "slide", "sheet"] = "page"
    name: str = ""  # a sheet's, or the number printed on a page if that is another


# Each has its words in omissions.py.
OmissionKind = Literal[
    "scanned_pages",
    "doubtful_pages",
    "pictures",
    "charts",
    "embedded_files",
    "characters",
    "hidden_text",
    "menus",
    "missing_end",
    "page_code",
    "guessed_encodings",
    "formulas",
    "comments",
    "text_boxes",
    "tables",
    "dynamic_form",
]


@dataclass(frozen=True)
class Omission:
    """Something in a file that its text does not stand for."""

    kind: OmissionKind
    detail: str = ""  # in no language: page numbers, a count or names


@dataclass(frozen=True)
class Content:
    media_type: str
    text: str = ""  # light Markdown: headings, pipe tables and lists
    pages: Sequence[Page] = ()
    omissions: Sequence[Omission] = ()
    encoding: str = ""  # the older one that the text was read in. Empty for Unicode
    tables: Sequence[Table] = ()
    parquets: Sequence[bytes] = ()  # the rows of each
    image: bytes = b""  # stored in place of the original
    size: Sequence[int] = ()  # of that image: its width and height
    original_size: Sequence[int] = ()
    is_first_frame: bool = False  # of an animation


def check_length(length: int) -> None:
    if length > MAX_CHARS:
        raise Unreadable("too_much_text", f"{MAX_CHARS:,}")


class PagedText:
    """Collects a text page by page, each under a line such as "[Page 3]" that the model can cite."""

    def __init__(self) -> None:
        self.pages: list[Page] = []
        self._texts: list[str] = []
        self._length = 0

    def add(self, number: int, text: str, kind: Literal["page", "slide", "sheet"] = "page", name: str = "") -> None:
        if not text:
            return
        label = f"{kind.title()} {number}"
        if name:
            label += f', numbered "{name}"' if kind == "page" else f": {name}"
        self.pages.append(Page(number, self._length, kind, name))
        self._texts.append(f"[{label}]\n{text}")
        self._length += len(self._texts[-1]) + len("\n\n")
        check_length(self._length)

    @property
    def text(self) -> str:
        return "\n\n".join(self._texts)


def as_ranges(numbers: Iterable[int]) -> str:
    """Such as "2, 5-7"."""
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
