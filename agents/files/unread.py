"""Keeps count of what a document has beside its text, and marks each place in the text."""

import re
from collections import Counter
from collections.abc import Sequence

from agents.files.blocks import one_line
from agents.files.results import Content, Omission, OmissionKind, Page, Unreadable

MAX_NAMES = 20
MAX_NAME_CHARS = 100
MAX_DESCRIPTION_CHARS = 300

_COUNTED: tuple[OmissionKind, ...] = ("pictures", "charts", "characters", "hidden_text", "menus")
_MARK = re.compile(r"\[(?:(?:picture|drawing|file), not read[^\]]*|Slide \d+|Header|Footer)\]+(?:\(\S*\))?")
_FILE_NAME = re.compile(r"\.(?:png|jpe?g|gif|bmp|tiff?|[ew]mf|svg|webp)$", re.IGNORECASE)


class Unread:
    def __init__(self) -> None:
        self._counts: Counter[OmissionKind] = Counter()
        self._details: dict[OmissionKind, list[str]] = {}

    def picture(self, description: str = "") -> str:
        self._counts["pictures"] += 1
        # Office writes a guess of its own there, followed by an empty line and a disclaimer, or else the file's name.
        if "\n\n" in description or _FILE_NAME.search(description):
            description = ""
        return _mark("picture", description)

    def drawing(self, description: str = "") -> str:
        self._counts["charts"] += 1
        return _mark("drawing", description)

    def file(self, name: str) -> str:
        name = one_line(name)[:MAX_NAME_CHARS]
        self._details.setdefault("embedded_files", []).append(name)
        return _mark("file", name)

    def character(self) -> str:
        self._counts["characters"] += 1
        return "\ufffd"

    def hidden(self, text: str) -> None:
        self._counts["hidden_text"] += len(text.strip())

    def menu(self) -> None:
        self._counts["menus"] += 1

    def include(self, omissions: Sequence[Omission], name: str = "") -> None:
        """Add what could not be read of a file inside this one."""
        for omission in omissions:
            if omission.kind in _COUNTED and omission.detail.isdecimal():
                self._counts[omission.kind] += int(omission.detail)
            else:
                place = name and f" ({name[:MAX_NAME_CHARS]})"
                self._details.setdefault(omission.kind, []).append(omission.detail + place)

    @property
    def omissions(self) -> list[Omission]:
        counted = [Omission(kind, str(count)) for kind, count in self._counts.items() if count]
        return counted + [Omission(kind, _listed(details)) for kind, details in self._details.items()]

    def content(self, media_type: str, text: str, pages: Sequence[Page] = ()) -> Content:
        """The document as it was read. One that holds nothing but marks is refused."""
        if self.omissions and not has_words(text):
            raise Unreadable("scan" if self._counts["pictures"] else "no_text")
        return Content(media_type, text, pages, self.omissions)


def has_words(text: str) -> bool:
    """Whether there is more to it than our own marks."""
    return bool(_MARK.sub("", text).strip(" \t\n|-←↑#[]"))


def _mark(kind: str, description: str) -> str:
    if description := one_line(description)[:MAX_DESCRIPTION_CHARS]:
        return f"[{kind}, not read: {description.replace('[', '(').replace(']', ')')}]"
    return f"[{kind}, not read]"


def _listed(details: list[str]) -> str:
    names = [name if count == 1 else f"{name} ×{count}" for name, count in Counter(details).items()]
    if len(names) > MAX_NAMES:
        names[MAX_NAMES:] = [f"… (+{len(names) - MAX_NAMES})"]
    return ", ".join(names)
