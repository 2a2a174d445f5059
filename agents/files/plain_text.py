"""Text, CSV and source files."""

import re
import unicodedata
from dataclasses import replace

import chardet

from agents.files.code_pages import code_page_of, east_asian_of
from agents.files.results import Content, Omission, Options, Unreadable

TELLING_BYTES = 12  # beyond ASCII
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_EAST_ASIAN = ("gb18030", "big5hkscs", "cp932", "euc_jis_2004", "iso2022_jp_2", "cp949")
# Page breaks, the end mark of DOS, and a log's bells and colour codes would count as signs of binary data.
_CONTROLS_OF_TEXT = (b"\f", b"\v", b"\x1a", b"\a", b"\b", b"\x1b[")
_LONG_ASCII = re.compile(rb"([\t\n\r -~]{16})[\t\n\r -~]+([\t\n\r -~]{16})")


def read_text(data: bytes, options: Options) -> Content:
    decoded = decode(data, options)
    return replace(decoded, text=decoded.text.replace("\r\n", "\n").replace("\r", "\n"))


def decode(data: bytes, options: Options) -> Content:
    """The text with its line ends as they are, the older encoding that it was in, and what could not be read."""
    encoding = options.encoding or _guess(data, options.language)
    text = data.decode(encoding, "replace").removeprefix("\ufeff").removesuffix("\x1a")
    if encoding == "cp1258":  # it keeps a letter and its tone apart
        text = unicodedata.normalize("NFC", text)
    lost = text.count("\ufffd")
    omissions = [Omission("characters", str(lost))] if lost else []
    # A choice is reported even if it is Unicode, so that the user can choose again.
    reported = options.encoding or ("" if encoding in _UNICODE else encoding)
    return Content("text/plain", text, omissions=omissions, encoding=reported)


def _guess(data: bytes, language: str) -> str:
    """Single-byte code pages are too alike to be told apart, so only that of the user's language is considered."""
    for control in _CONTROLS_OF_TEXT:
        data = data.replace(control, b" " * len(control))
    if not data.isascii() and b"\0" not in data:
        # chardet weighs only the first 16 KB, and a list's first accent can come later.
        data = _LONG_ASCII.sub(rb"\1\2", data)
    code_page = code_page_of(language)
    # A word or two fit nearly any encoding, so the language decides. English is no sign of where a file is from.
    telling = len(data) - len(data.decode("ascii", "ignore"))
    is_too_little = 0 < telling < TELLING_BYTES and not language.startswith("en")
    east_asian = [east_asian_of(language) or code_page] if is_too_little else _EAST_ASIAN
    guess = chardet.detect(
        data,
        include_encodings=[*_UNICODE, *east_asian, code_page],
        no_match_encoding=code_page,
        max_bytes=len(data),
        compat_names=False,
    )
    if not guess["encoding"]:
        raise Unreadable("unsupported")
    return guess["encoding"]
