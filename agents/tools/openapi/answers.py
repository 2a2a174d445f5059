"""An API's answer as a tool's result."""

import json
import re
from dataclasses import dataclass, field
from email.message import Message
from pathlib import PurePosixPath

import httpx2

from agents.runtime.tools import ResultFile, ToolResult
from agents.tools import binary
from agents.tools.explanations import explanation
from agents.tools.openapi.plans import essence, is_json
from agents.tools.redaction import Redactor
from agents.tools.results import MAX_FILE_BYTES, result_of
from chatproject.core.text import shortened

MAX_TEXT_BYTES = 9 * 2**20  # a result keeps this much whole
MAX_ERROR_CHARS = 10_000
MAX_HEADER_CHARS = 2000

# What a model needs in order to go on: where a thing is, how to get the next page, and when to try again.
_TELLING_HEADERS = re.compile(
    r"location|operation-location|link|retry-after|content-range|(x-)?(total(-count|-pages)?|next-(page|cursor))"
)
_PRIVATE_HEADERS = re.compile(r".*(cookie|auth|token|key|secret|session).*")
_TEXT_TYPES = re.compile(r"text/.*|.*[/+](json|xml|yaml|x-yaml|x-ndjson|jsonl|javascript|x-www-form-urlencoded)")
_FILE_TYPES = re.compile(r"(image|audio|video|font)/.*|application/(pdf|zip|gzip|msword|vnd\.(openxml|ms-|oasis).*)")
_SIGNS_OF_A_FILE = re.compile(r"[\0\ufffd]|\A%PDF-")
_JSON_STRING_OR_INDENT = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\r\n]\s*+')


@dataclass
class Answer:
    response: httpx2.Response
    body: bytearray = field(default_factory=bytearray)
    is_whole: bool = False

    @property
    def media_type(self) -> str:
        return essence(self.response.headers.get("Content-Type", ""))

    @property
    def most_bytes(self) -> int:
        is_text = _TEXT_TYPES.fullmatch(self.media_type) and not self._is_download
        return MAX_TEXT_BYTES if is_text or not self.response.is_success else MAX_FILE_BYTES

    @property
    def _is_download(self) -> bool:
        return self.response.headers.get("Content-Disposition", "").lower().startswith("attachment")

    @property
    def status_line(self) -> str:
        status = self.response.status_code
        return f"HTTP {status} {httpx2.codes.get_reason_phrase(status)}".strip()

    def said(self, redactor: Redactor) -> str:
        """Why the API refused, in one line."""
        return explanation(self.response.headers.get("WWW-Authenticate", ""), self._text(), redactor)

    def result(self, redactor: Redactor, *, failed: bool, note: str = "") -> ToolResult:
        """A plain success is its body alone. Call it off the event loop."""
        is_plain = self.response.status_code in (200, 201) and self.body
        contents = self._contents() if self.response.is_success else [self._complaint(redactor)]
        pieces = ["" if is_plain else self.status_line, *contents, *self._headers(), note]
        return result_of(pieces, redactor, failed=failed)

    def _contents(self) -> list[str | ResultFile]:
        if not self.body:
            return []
        text = self._text()
        is_text = not (_FILE_TYPES.fullmatch(self.media_type) or binary.is_unreadable(text))
        if not _TEXT_TYPES.fullmatch(self.media_type) and _SIGNS_OF_A_FILE.search(text[:-1]):  # its end may be cut
            is_text = False
        # Spring names every download of JSON so, to keep browsers from running it.
        is_file = not is_text or (self._is_download and not is_json(self.media_type))
        contents: list[str | ResultFile] = []
        if is_text:
            contents.append(_compact(text) if is_json(self.media_type) else text)
            if len(self.body) > MAX_TEXT_BYTES:
                contents.append(f"[The answer goes on. Only its first {MAX_TEXT_BYTES // 2**20} MB were read.]")
        if is_file and self.is_whole:
            contents.append(ResultFile(self._filename(), self.media_type, bytes(self.body)))
        elif is_file and len(self.body) > MAX_FILE_BYTES:
            contents.append(f"[The answer is a file of more than {MAX_FILE_BYTES // 2**20} MB, and was left out]")
        return contents

    def _complaint(self, redactor: Redactor) -> str:
        """JSON stays whole, since it names the fields that the model has to correct."""
        if not is_json(self.media_type):
            return self.said(redactor)
        text = redactor.text(_compact(self._text()))  # before it is cut
        return shortened(text, MAX_ERROR_CHARS)

    def _text(self) -> str:
        data = self.body[:MAX_TEXT_BYTES]
        try:
            text = data.decode(self.response.charset_encoding or "utf-8", "replace")
        except (LookupError, ValueError):  # the answer names a charset that is none
            text = data.decode(errors="replace")
        return text.removeprefix("\ufeff")

    def _headers(self) -> list[str]:
        """The answer to HEAD or OPTIONS is its headers."""
        headers = self.response.headers.items()
        if self.response.request.method in ("HEAD", "OPTIONS"):
            told = [(name, value) for name, value in headers if not _PRIVATE_HEADERS.fullmatch(name)]
        else:
            told = [(name, value) for name, value in headers if _TELLING_HEADERS.fullmatch(name)]
        return [f"[{name}: {value[:MAX_HEADER_CHARS]}]" for name, value in told]

    def _filename(self) -> str:
        header = Message()
        header["Content-Disposition"] = self.response.headers.get("Content-Disposition", "")
        return PurePosixPath(header.get_filename() or self.response.url.path).name


def _compact(text: str) -> str:
    """Without indentation and \\u escapes, which cost tokens. Numbers keep their digits, as parsing would not."""

    def shorter(found: re.Match[str]) -> str:
        if not found[0].startswith('"'):
            return ""
        return json.dumps(json.loads(found[0]), ensure_ascii=False) if "\\u" in found[0] else found[0]

    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text
    return _JSON_STRING_OR_INDENT.sub(shorter, text)
