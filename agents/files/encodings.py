"""Older text encodings as people meet them: which language to expect, what to call each, and how to choose another."""

import re
import unicodedata

from django import forms
from django.conf import settings
from django.core.files import File
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.utils.translation.trans_real import parse_accept_lang_header

from chatproject.core.refusals import Refusal

SAMPLE_BYTES = 120
_NOT_ASCII = re.compile(rb"[\x80-\xff]|\x1b\$")  # ISO-2022-JP begins Japanese text with an escape

_WESTERN, _CENTRAL, _CYRILLIC = _("Western European"), _("Central European"), _("Cyrillic")
_JAPANESE = _("Japanese")
# By Python's name: whose text it holds, and its usual name.
ENCODINGS = {
    "cp1252": (_WESTERN, "Windows-1252"),
    "cp1250": (_CENTRAL, "Windows-1250"),
    "cp1251": (_CYRILLIC, "Windows-1251"),
    "cp1253": (_("Greek"), "Windows-1253"),
    "cp1254": (_("Turkish"), "Windows-1254"),
    "cp1255": (_("Hebrew"), "Windows-1255"),
    "cp1256": (_("Arabic"), "Windows-1256"),
    "cp1257": (_("Baltic"), "Windows-1257"),
    "cp1258": (_("Vietnamese"), "Windows-1258"),
    "cp874": (_("Thai"), "Windows-874"),
    "gb18030": (_("Simplified Chinese"), "GBK"),
    "big5hkscs": (_("Traditional Chinese"), "Big5"),
    "cp932": (_JAPANESE, "Shift JIS"),
    "euc_jis_2004": (_JAPANESE, "EUC-JP"),
    "iso2022_jp_2": (_JAPANESE, "ISO-2022-JP"),
    "cp949": (_("Korean"), "EUC-KR"),
    "mac-roman": (_WESTERN, "Macintosh"),
    "cp850": (_WESTERN, "DOS 850"),
    "cp852": (_CENTRAL, "DOS 852"),
    "iso8859-2": (_CENTRAL, "ISO-8859-2"),
    "cp866": (_CYRILLIC, "DOS 866"),
    "koi8-r": (_CYRILLIC, "KOI8-R"),
    "utf-8": (_("Unicode"), "UTF-8"),
}


def language_of(request: HttpRequest | None = None) -> str:
    """The language whose older encoding is expected, whether or not our pages are translated into it.

    Browsers are set to English in every country, so that says less than the site's own setting.
    """
    accepted = parse_accept_lang_header(request.headers.get("Accept-Language", "")) if request else ()
    language = accepted[0][0][:35] if accepted else "*"
    return settings.FILES_LANGUAGE if language.partition("-")[0] in {"en", "*"} else language


def label(encoding: str) -> str:
    if encoding not in ENCODINGS:
        return encoding
    script, name = ENCODINGS[encoding]
    return f"{script} ({name})"


def check_encoding(encoding: str) -> None:
    if encoding not in ENCODINGS:
        raise Refusal(_("The encoding must be one of these: %(names)s.") % {"names": ", ".join(ENCODINGS)})


def sample_of(file: File) -> bytes:
    """The file's first line. If that reads the same in every encoding, the first line that does not follows it."""
    first = b""
    for chunk in file.chunks():
        first = first or _line_at(chunk.lstrip(), 0)
        if found := _NOT_ASCII.search(chunk):
            telling = _line_at(chunk, found.start())
            return first if _NOT_ASCII.search(first) else first[: SAMPLE_BYTES // 2] + b" ... " + telling
    return first


def _line_at(data: bytes, position: int) -> bytes:
    line_start = max(data.rfind(b"\n", 0, position), data.rfind(b"\r", 0, position)) + 1
    start = max(line_start, position - SAMPLE_BYTES // 4)
    return b"".join(data[start : start + SAMPLE_BYTES].splitlines()[:1])


def shown(sample: bytes, encoding: str) -> str:
    text = unicodedata.normalize("NFC", sample.decode(encoding, "replace"))
    if len(sample) >= SAMPLE_BYTES:
        text = text.removesuffix("\ufffd")  # half of a character
    return "".join(each if each.isprintable() else " " for each in text)


class EncodingForm(forms.Form):
    """Each encoding with the file's first line as it reads in that one, since few people know an encoding's name."""

    encoding = forms.ChoiceField(widget=forms.RadioSelect)

    def __init__(self, file: File, current: str) -> None:
        super().__init__(initial={"encoding": current})
        sample = sample_of(file)
        lines = {each: shown(sample, each) for each in ENCODINGS}
        # The one in use comes first, and those that cannot hold these bytes come last.
        order = sorted(lines, key=lambda each: (each != current, "\ufffd" in lines[each]))
        self.fields["encoding"].choices = [  # type: ignore[attr-defined]
            (each, format_html("<bdi>{}</bdi> <small>{}</small>", lines[each], label(each))) for each in order
        ]
