"""Text, CSV and source files."""

from dataclasses import replace

import chardet

from agents.files.results import Content, Options, Unreadable


def read_text(data: bytes, options: Options) -> Content:
    decoded = decode(data, options)
    return replace(decoded, text=decoded.text.replace("\r\n", "\n").replace("\r", "\n"))


def decode(data: bytes, options: Options) -> Content:
    """The text with its line ends as they are, the older encoding that it was in, and what could not be read."""
    # A log's colour codes would count as a sign of binary data.
    guess = chardet.detect(
        data.replace(b"\x1b[", b" ["),
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(data),
        prefer_superset=True,
        compat_names=False,
    )
    if not guess["encoding"]:
        raise Unreadable("unsupported")
    if guess["confidence"] <= chardet.MINIMUM_THRESHOLD:  # such guesses are often wrong
        raise Unreadable("unknown_encoding")
    try:
        text = data.decode(guess["encoding"])
    except UnicodeDecodeError:
        raise Unreadable("unknown_encoding") from None
    return Content("text/plain", text)
