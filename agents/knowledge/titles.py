"""From a path in a folder, a zip or an upload to a file's title in its base."""

import re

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


def _parts(path: str) -> list[str]:
    # Some Windows programs write backslashes in zips.
    return [part for part in re.split(r"[/\\]", path) if part not in ("", ".", "..")]
