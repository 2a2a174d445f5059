"""Text, CSV and source files."""

import unicodedata
from dataclasses import replace

import chardet

from agents.files.code_pages import code_page_of
from agents.files.results import Content, Omission, Options, Unreadable

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_EAST_ASIAN = ("gb18030", "big5hkscs", "cp932", "euc_jis_2004", "iso2022_jp_2", "cp949")
# Page breaks, the end mark of DOS, and a log's colour codes would count as signs of binary data.
_CONTROLS_OF_TEXT = (b"\f", b"\v", b"\x1a", b"\x1b[")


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
    code_page = code_page_of(language)
    guess = chardet.detect(
        data,
        include_encodings=[*_UNICODE, *_EAST_ASIAN, code_page],
        no_match_encoding=code_page,
        max_bytes=len(data),
        compat_names=False,
    )
    if not guess["encoding"]:
        raise Unreadable("unsupported")
    return guess["encoding"]
