"""Network reads in, JSON frames out, however the bytes are split and however loosely a server frames them.

Some frames carry none of the reply. Most of those are harmless, but gateways also report errors in them, in any shape.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from django.conf import settings
from pydantic_core import from_json

from agents.llm.errors import ERROR_FIELD, STATUS_FIELDS, Cause, Failure, plain_name

DONE: dict[str, Any] = {}  # stands for `data: [DONE]`; compare by identity

_KEEP_ALIVES = {b"", b"ping", b"keep-alive", b"keepalive", b"heartbeat", b"null"}
_parse_loosely = json.JSONDecoder(strict=False).decode

# Never looked into: Azure's annotations hold an `error` when its filter did not run, and the reply is whole.
_BOOKKEEPING = re.compile(
    r"id|created|model|provider|choices|servicetier|obfuscation|timings|stats|sources|searchresults|timestamp|time"
    r"|.*(usage|cost|filter|annotation|citation|fingerprint|metadata|requestid|traceid|tokenids|logprobs|warning).*"
)
_KIND_FIELDS = {"type", "object", "event", "status", "state", "level", "code"}
_FAILED_KIND = re.compile(r"error|exception|fail|abort|time(d_)?out", re.IGNORECASE)
_HARMLESS_KIND = re.compile(r"ping|pong|keep.?alive|heartbeat|usage|chat\.completion.*|ok|success|done", re.IGNORECASE)
_MAX_DEPTH = 3


class FrameDecoder:
    def __init__(self) -> None:
        self._line = bytearray()  # not yet ended
        self._data = bytearray()  # of an event whose JSON spans lines
        self._unframed = bytearray()  # a reply that is no stream, or an error written straight into one
        self._after_cr = False
        self._event = b""  # its name
        self._any_frame = False
        # One frame can hold a whole reply, with each character as a six-byte escape, or an image of 4K.
        self._max_bytes = settings.MAX_REPLY_CHARS * 16 + 2**20

    @property
    def unframed_text(self) -> str:
        return self._unframed.decode(errors="replace").strip()

    def feed(self, data: bytes) -> Iterable[dict[str, Any]]:
        is_between_events = not (self._line or self._data or self._event or self._after_cr)
        if is_between_events and (frames := _plain_events(data)):
            self._any_frame = True
            return frames
        return self._read_lines(data)

    def _read_lines(self, data: bytes) -> Iterator[dict[str, Any]]:
        if self._after_cr:
            data = data.removeprefix(b"\n")
        self._after_cr = data.endswith(b"\r")
        lines = data.splitlines()  # unlike str.splitlines, this leaves U+2028 alone
        rest = lines.pop() if lines and not data.endswith((b"\n", b"\r")) else b""
        if lines and self._line:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        self._line += rest
        for line in lines:
            if (frame := self._read_line(line)) is not None:
                self._any_frame = True
                yield frame
        if len(self._line) + len(self._data) + len(self._unframed) > self._max_bytes:
            raise Failure(Cause.OVERSIZED, f"One event is longer than {self._max_bytes} bytes.")

    def end(self) -> Iterator[dict[str, Any]]:
        yield from self.feed(b"\n\n\n")
        if (frame := _json(self._unframed)) is not None:
            yield frame
        elif self._unframed and not self._any_frame:
            raise Failure(Cause.ADDRESS, "The reply is a web page or other text, not a model's stream.")

    def _read_line(self, line: bytes) -> dict[str, Any] | None:
        if not line:
            return self._end_event()
        name, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
        if name == b"data":
            return self._read_data(value.strip())
        if name == b"error":  # older llama.cpp
            return {"error": _json(value) or value.decode(errors="replace")}
        if name == b"event":
            self._event = value.strip()
            if self._event.lower().endswith((b"error", b"exception")):
                self._event = b"error"
        elif name not in (b"", b"id", b"retry"):
            if not self._unframed and (frame := _json(line)) is not None:
                return frame
            self._unframed += line
        return None

    def _read_data(self, value: bytes) -> dict[str, Any] | None:
        """A line that is whole JSON counts at once, because some servers leave out the blank line after it."""
        if not self._data and self._event != b"error":
            if value == b"[DONE]":
                return DONE
            if value in _KEEP_ALIVES or (self._event and self._event in _KEEP_ALIVES and value[:1] != b"{"):
                return None
            if (frame := _json(value)) is not None:
                return frame
        self._data += value + b"\n"
        return None

    def _end_event(self) -> dict[str, Any] | None:
        is_error, self._event = self._event == b"error", b""
        if not self._data and not is_error:
            return None
        data, self._data = self._data, bytearray()
        frame = _json(data)
        if is_error:
            return {"error": frame or data.decode(errors="replace") or "no reason given"}
        if frame is None:
            raise Failure(Cause.BROKEN, "An event in the stream is not a JSON object.")
        return frame


def _plain_events(data: bytes) -> list[dict[str, Any]]:
    """The frames of a read that is nothing but whole `data: {…}` events, as nearly all are. Empty for any other.

    This takes half the time of reading their lines.
    """
    if not (data.startswith(b"data: {") and data.endswith(b"}\n\n")):
        return []
    events = data[6:-2].split(b"\n\ndata: ")
    if data.count(b"\n") != 2 * len(events) or b"\r" in data:
        return []
    try:
        frames = list(map(from_json, events))
    except ValueError:
        return []
    return frames if set(map(type, frames)) == {dict} else []


def _json(data: bytes | bytearray) -> dict[str, Any] | None:
    try:
        value = from_json(data)
    except ValueError:
        # The slower parser also takes raw control characters, bytes that are not UTF-8, and half a surrogate pair.
        try:
            value = _parse_loosely(data.decode(errors="replace"))
        except (ValueError, RecursionError):
            return None
    if isinstance(value, list) and len(value) == 1:  # Gemini wraps its errors in a list
        value = value[0]
    return value if isinstance(value, dict) else None


def reports_error(frame: dict[str, Any], depth: int = 1) -> bool:
    """Whether any field plainly says that something failed."""
    for name, value in _telling_fields(frame):
        if _says_failed(name, value):
            return True
        if isinstance(value, dict) and depth < _MAX_DEPTH and reports_error(value, depth + 1):
            return True
    return False


def has_words(value: Any, depth: int = 0) -> bool:
    """Whether the frame says anything beyond usage, annotations or a ping. It may be an error in an unknown shape."""
    if isinstance(value, str):
        return any(char.isalpha() for char in value) and not _HARMLESS_KIND.fullmatch(value)
    if depth > _MAX_DEPTH:
        return False
    if isinstance(value, list):
        return any(has_words(item, depth + 1) for item in value)
    if isinstance(value, dict):
        return any(has_words(item, depth + 1) for _name, item in _telling_fields(value))
    return False


def _telling_fields(frame: dict[str, Any]) -> list[tuple[str, Any]]:
    fields = [(plain_name(name), value) for name, value in frame.items()]
    return [(name, value) for name, value in fields if not _BOOKKEEPING.fullmatch(name)]


def _says_failed(name: str, value: Any) -> bool:
    if name in ("success", "ok"):
        return value is False
    if not value or (isinstance(value, str) and _HARMLESS_KIND.fullmatch(value)):
        return False
    if name in STATUS_FIELDS and re.fullmatch(r"-?\d{1,12}", str(value)):
        return int(value) != 0 and not 200 <= int(value) < 300  # gateways with codes of their own use 0 for success
    if name in _KIND_FIELDS:
        return isinstance(value, str) and bool(_FAILED_KIND.search(value))
    return bool(ERROR_FIELD.fullmatch(name))
