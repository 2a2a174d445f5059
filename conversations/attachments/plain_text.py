"""Text, CSV and source files."""

import re

import chardet

from conversations.attachments.results import Content, Unreadable

WESTERN, TURKISH = "cp1252", "cp1254"
# What else a spreadsheet may be saved in: the other code pages of Windows, and Excel's "Macintosh" and "MS-DOS" CSV.
RIVALS = [*(f"cp{page}" for page in (*range(1250, 1259), 874, 932, 949)), "gb18030", "big5hkscs", "mac_roman", "cp850"]


def read_text(data: bytes) -> Content:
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
    is_sure = guess["confidence"] > chardet.MINIMUM_THRESHOLD  # other guesses are often wrong
    if not (is_sure or _is_western(data)):
        raise Unreadable("unknown_encoding")
    try:
        text = data.decode(guess["encoding"] if is_sure else WESTERN)
    except UnicodeDecodeError:
        raise Unreadable("unknown_encoding") from None
    guessed = "" if is_sure else _words_to_check(text)
    return Content("text/plain", text.replace("\r\n", "\n").replace("\r", "\n"), guessed_words=guessed)


def _is_western(data: bytes) -> bool:
    """Whether the library's choice among the rivals reads as Windows-1252 does. ASCII lines would drown its evidence.

    It takes Turkish for Icelandic, so the few letters in which those two code pages differ stay unclear.
    """
    if not data.decode("utf-8", "ignore").isascii():  # partly UTF-8
        return False
    evidence = b"\n".join(line for line in data.splitlines() if not line.isascii())
    choice = chardet.detect(evidence, include_encodings=RIVALS, no_match_encoding=None, compat_names=False)["encoding"]
    return choice is not None and len({data.decode(each, "replace") for each in (choice, WESTERN, TURKISH)}) == 1


def _words_to_check(text: str) -> str:
    words = dict.fromkeys(word for word in re.findall(r'[^\s,;"]{1,30}', text) if not word.isascii())
    return ", ".join(list(words)[:3])
