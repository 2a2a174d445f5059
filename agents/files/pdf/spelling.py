"""A PDF's characters as people would type them, so that its words can be searched for."""

import re
import unicodedata
from collections.abc import Callable

from agents.files.pdf.phrases import LINE_END_HYPHEN

# Ligatures, the joined forms of Arabic and Hebrew, and the radicals that many fonts give for Chinese characters.
_SHAPES = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fdf]+")
# Symbol fonts have private codes. These are Word's bullets, and its boxes with and without a tick.
_SYMBOLS = str.maketrans("\uf0b7\uf0a7\uf0d8\uf076\uf06e\uf0fc\uf0a8\uf06f\uf0fe\uf0fd\uf078", "•••••✓☐☐☑☒☒")
_JUNK = re.compile("[\x00\x01\x03-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffe\uffff]")
_WORD = re.compile(r"\w+(?:-\w+)*")
_CUT_WORD = re.compile(rf"\b(\w+){LINE_END_HYPHEN}(?:\n\n)?(\w+)")  # also at the foot of a column


def plain(text: str) -> str:
    """What stands for no character becomes U+FFFD."""
    text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")  # PDFium gives pairs in halves
    text = _SHAPES.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return _JUNK.sub("\ufffd", text.translate(_SYMBOLS))


def hyphen_mender(whole: str) -> Callable[[str], str]:
    """Joins the words that a line's end has cut, in any part of the `whole` text.

    A hyphen there may belong to the word, as in "well-known". The text's other uses of the word decide, and failing
    those, whether it is a text that cuts words at all.
    """
    cut = [(start.lower(), end.lower()) for start, end in _CUT_WORD.findall(whole)]
    words = set(_WORD.findall(_CUT_WORD.sub("", whole).lower())) if cut else set()
    joined = sum(start + end in words for start, end in cut)
    kept = sum(f"{start}-{end}" in words for start, end in cut)
    # Few of a text's own hyphens happen to fall at the end of a line.
    cuts_words = joined > kept or (joined == kept and len(cut) > max(1, sum("-" in word for word in words) / 3))

    def mended(match: re.Match[str]) -> str:
        start, end = match.groups()
        if f"{start}-{end}".lower() in words or not (start + end).isalpha():
            return f"{start}-{end}"
        are_words = start.lower() in words and end.lower() in words
        if (start + end).lower() in words or (cuts_words and end.islower() and not are_words):
            return start + end
        return f"{start}-{end}"

    return lambda text: _CUT_WORD.sub(mended, text).replace(LINE_END_HYPHEN, "-")
