"""Binary data that a server has put into text. A model cannot read it, and would be charged for all of it."""

import base64
import re
import string
from collections.abc import Callable, Collection
from contextlib import suppress

# Without a declared type or a known signature, less than this may be a key or a certificate that the model needs.
UNKNOWN_BYTES = 3000
UNKNOWN_TYPE = "application/octet-stream"

_SIGNATURES = {
    rb"\x89PNG\r\n": "image/png",
    rb"\xff\xd8\xff[\xdb\xe0-\xef]": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"RIFF....WEBP": "image/webp",
    rb"RIFF....WAVE": "audio/wav",
    rb"ID3[\x02-\x04]": "audio/mpeg",
    rb"%PDF-": "application/pdf",
    rb"PK\x03\x04": "application/zip",
}
_ESCAPES = {r"\/": "/", r"\u002B": "+", r"\u002b": "+", r"\r": "", r"\n": ""}  # as JSON writes them
_PLAIN = "[A-Za-z0-9+/_-]"
_CHAR = rf"(?:{_PLAIN}|\\/|\\u002[Bb])"
_BREAK = r"(?:\r?\n|(?:\\r)?\\n)"


def _wrapped(width: int) -> str:
    line = rf"(?>{_PLAIN}{{{width}}}|{_CHAR}{{{width}}})(?!{_CHAR})"
    return rf"{line}(?:{_BREAK}{line})++(?:{_BREAK}{_CHAR}{{1,{width}}}+(?=[=\"\r\n\\]|\Z))?"


# Lines belong together only at the widths that encoders use. A list of folders or ids has the same characters.
_WRAPPED = "|".join(_wrapped(width) for width in (60, 64, 72, 76, 80))
_ENCODED = re.compile(
    r"(?:data:(?P<type>[\w.+/-]{0,100})(?:;[\w.=-]{1,40}){0,4};base64,"
    r"|(?:(?<![\w+/\\-])|(?<=\\n))(?=[A-Za-z0-9+/_\\-]{40}))"
    rf"(?P<base64>{_WRAPPED}|(?:{_PLAIN}++|{_CHAR})++)={{0,2}}"
    r'|\{\s*"type":\s*"Buffer",\s*"data":\s*\[(?P<numbers>[\d,\s]++)\]\s*\}',  # how Node.js writes bytes
    re.ASCII,
)
_IN_BASE64 = bytes(b"01"[chr(byte) in string.ascii_letters + string.digits + "+/_\\-"] for byte in range(256))
_UTF_16 = re.compile(r"\ufffd{0,2}\x00?(?:[\t\n\r -~\ufffd]\x00){32}")
_CONTROLS = re.compile(r"[\x00-\x07\x0e-\x1a\x1c-\x1f]")


def decoded(encoded: str) -> bytes:
    """Takes a data: URL, either alphabet, and missing padding. Raises ValueError."""
    return base64.b64decode(encoded.rpartition(",")[2] + "==", altchars="-_")


def replace_encoded(text: str, keep: Callable[[bytes, str], str], known: Collection[bytes], least_bytes: int) -> str:
    """`text` with `keep(data, media_type)` in place of each encoded file that is `known`, or is not small."""

    def replace(found: re.Match[str]) -> str:
        with suppress(ValueError):
            data = _bytes_of(found)
            media_type = found["type"] or recognised_type(data)
            if data in known or (media_type and len(data) >= least_bytes):
                return keep(data, media_type)
            # Digests, DNA and rows of one letter are valid base64 too, but use few of its 64 characters.
            is_varied = found["numbers"] or len(set(found["base64"])) >= 50
            if len(data) >= UNKNOWN_BYTES and is_varied and is_unreadable(data.decode(errors="replace")):
                return keep(data, UNKNOWN_TYPE)
        return found[0]

    return _ENCODED.sub(replace, text) if _may_hold_encoded(text) else text


def _may_hold_encoded(text: str) -> bool:
    """Whether it has one of the three openings of _ENCODED, which takes thirty times as long to say no."""
    return ";base64," in text or '"Buffer"' in text or b"1" * 40 in text.encode(errors="replace").translate(_IN_BASE64)


def is_utf_16(text: str) -> bool:
    """Whether it is a text from Windows that was read as UTF-8, which leaves a NUL beside each letter."""
    return bool(_UTF_16.match(text))


def is_unreadable(text: str) -> bool:
    """Whether it is a binary file that was read as if it were text."""
    sample = text[:10_000]
    controls = len(_CONTROLS.findall(sample))
    return len(sample) >= 64 and controls > len(sample) * 0.02 and controls + sample.count("\ufffd") > len(sample) * 0.3


def _bytes_of(found: re.Match[str]) -> bytes:
    if found["numbers"]:
        return bytes(map(int, found["numbers"].split(",")))
    encoded = found["base64"]
    for escape, char in _ESCAPES.items():
        encoded = encoded.replace(escape, char)
    encoded = "".join(encoded.split())
    return decoded(encoded[:-1] if len(encoded) % 4 == 1 else encoded)  # a server may have cut it anywhere


def recognised_type(data: bytes) -> str:
    return next((kind for signature, kind in _SIGNATURES.items() if re.match(signature, data, re.DOTALL)), "")
