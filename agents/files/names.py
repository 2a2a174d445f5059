"""File names, which come from users, tools and chat titles."""

import re
import unicodedata
from pathlib import PurePosixPath

# File systems take 255 bytes, and a browser may add to a name to make it unique.
MAX_STEM_BYTES = 200
MAX_SUFFIX_CHARS = 10
# What Windows forbids, control characters, lone surrogates, and the marks that make "gpj.exe" read as "exe.jpg".
_UNSAFE = re.compile('[<>:"/\\\\|?*\x00-\x1f\x7f-\x9f\ud800-\udfff\u200e\u200f\u202a-\u202e\u2066-\u2069]')


def safe_name(name: str, default: str = "file") -> str:
    """A name that any system can save a file under, in the same script and with the same ending."""
    path = PurePosixPath(" ".join(_UNSAFE.sub(" ", unicodedata.normalize("NFC", name)).split()).rstrip(". ") or default)
    stem, suffix = (path.stem, path.suffix) if len(path.suffix) <= MAX_SUFFIX_CHARS else (path.name, "")
    return stem.encode()[:MAX_STEM_BYTES].decode(errors="ignore") + suffix


def unlike(name: str, taken: set[str]) -> str:
    """The name, numbered if it is taken, since a model asks for a file by its name."""
    path, number = PurePosixPath(name), 1
    while name in taken:
        number += 1
        name = f"{path.stem} ({number}){path.suffix}"
    return name
