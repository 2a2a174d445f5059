"""From a path in a folder, a zip or an upload to a file's title in its base."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from agents.files.names import safe_name
from agents.models.knowledge import MAX_TITLE_CHARS

# Hidden files, editors' lock files and backups, and what Windows, macOS and network drives leave in folders.
_JUNK = re.compile(
    r"\..+|~\$.*|~.*\.tmp|.*~|__MACOSX|Icon\r|Thumbs\.db|desktop\.ini|\$RECYCLE\.BIN|System Volume Information"
    r"|lost\+found|@eaDir|#recycle",
    re.IGNORECASE | re.DOTALL,
)


def is_junk(path: str) -> bool:
    return any(_JUNK.fullmatch(part) for part in _parts(path))


def title_of(path: str) -> str:
    """The same whichever system the path came from. Too long a path loses its start."""
    return "/".join(safe_name(part) for part in _parts(path))[-MAX_TITLE_CHARS:].lstrip("/") or "file"


def ending_of(title: str) -> str:
    return PurePosixPath(title).suffix.lower()


def namesakes(new: list[str], earlier: Iterable[str]) -> dict[str, str]:
    """Each new title with an earlier one that differs only by case, or by the folders that one of them starts with.

    Such a file replaces nothing, so if it is a new version, the old one would go on answering.
    """
    names = {_tails(title)[-1] for title in new}
    by_whole = {title.casefold(): title for title in earlier if title.rpartition("/")[2].casefold() in names}
    by_tail = {tail: title for title in by_whole.values() for tail in _tails(title)}
    found = {}
    for title in new:
        others = [by_tail.get(title.casefold()), *map(by_whole.get, _tails(title))]
        if other := next(filter(None, others), None):
            found[title] = other
    return found


def _tails(title: str) -> list[str]:
    parts = title.casefold().split("/")
    return ["/".join(parts[first:]) for first in range(len(parts))]


def _parts(path: str) -> list[str]:
    # Some Windows programs write backslashes in zips.
    return [part for part in re.split(r"[/\\]", path) if part not in ("", ".", "..")]
