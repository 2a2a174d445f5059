"""A tool's result as text for the model and files for the user. It is read leniently: the tool has already run."""

import json
import mimetypes
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from agents.runtime.tools import ResultFile, ToolResult
from agents.tools import binary
from agents.tools.redaction import Redactor
from chatproject.core.text import storable

MAX_RESULT_CHARS = 10_000_000  # a model reads a long result in parts
MAX_FILES = 10
MAX_FILE_BYTES = 20 * 2**20  # for all files of one result
INLINE_BYTES = 750  # a smaller file inside a text, such as an icon in a stylesheet, is a part of that text
CHANGED = "its service has changed or withdrawn it"  # a reason for `skipped`
_RESULT_KEYS = ("content", "structuredContent", "isError", "resultType", "_meta")
_UNREADABLE = "[Binary data, which cannot be read as text, was left out]"


def read_result(raw: dict[str, Any], redactor: Redactor) -> ToolResult:
    content = raw.get("content") or []
    blocks = content if isinstance(content, list) else [content]
    files = _Files(redactor)
    texts = [text for block in blocks if (text := _read_block(block, files))]
    structured = raw.get("structuredContent")
    if _is_repeated(structured, blocks, texts):
        structured = None
    if structured is None and not texts:
        structured = {key: value for key, value in raw.items() if key not in _RESULT_KEYS} or None
    texts = [files.taken_from(redactor.text(_readable(text)), INLINE_BYTES) for text in texts]
    if structured is not None:
        written = json.dumps(_without_files(structured, files), ensure_ascii=False)
        texts.append(files.taken_from(redactor.text(written), least_bytes=1))
    return _result(texts, files, failed=bool(raw.get("isError")))


def result_of(pieces: Iterable[str | ResultFile], redactor: Redactor, *, failed: bool = False) -> ToolResult:
    """Texts and files, under the same limits as an MCP server's. Call it off the event loop if they may be large."""
    files, texts = _Files(redactor), []
    for piece in pieces:
        if isinstance(piece, ResultFile):
            kind = "image" if piece.media_type.startswith("image/") else "file"
            texts.append(files.keep(kind, piece.name, piece.media_type, piece.data))
        elif piece:
            texts.append(files.taken_from(redactor.text(_readable(piece)), INLINE_BYTES))
    return _result(texts, files, failed=failed)


def skipped(reason: str) -> ToolResult:
    """For a call that cannot have run."""
    return ToolResult(f"The tool was not run: {reason}.", "skipped")


SERVICE_DOWN = replace(skipped("its service is unavailable"), is_service_down=True)
NOT_CONNECTED = skipped("the user must first connect their account at its service")


def unknown(what_happened: str) -> ToolResult:
    advice = "The call may or may not have taken effect. Check before repeating it."
    return ToolResult(f"{what_happened}. {advice}", "unknown")


def timed_out(seconds: float) -> ToolResult:
    return unknown(f"The tool did not answer within {seconds:g} seconds")


def _result(texts: list[str], files: "_Files", *, failed: bool) -> ToolResult:
    text = "\n".join(texts) or ("The tool failed and gave no reason." if failed else "The tool returned nothing.")
    return ToolResult(storable(_shorten(text)), "error" if failed else "ok", tuple(files.kept))


class _Files:
    """The files of one result. Each method gives the text that takes a file's place."""

    def __init__(self, redactor: Redactor) -> None:
        self.kept: list[ResultFile] = []
        self._redactor = redactor
        self._notes: dict[bytes, str] = {}

    def of_block(self, block: Any, *, is_copy: bool = False) -> str | None:
        """None if the block is not a file."""
        match block:
            case {"type": "image" | "audio" as kind, "data": str(encoded)}:
                name, declared_type = "", block.get("mimeType")
            case {"type": "resource", "resource": {"blob": str(encoded)} as resource}:
                kind, declared_type = "file", resource.get("mimeType")
                name = PurePosixPath(unquote(str(resource.get("uri", "")).partition("?")[0])).name
            case _:
                return None
        try:
            data = binary.decoded(encoded)
        except ValueError:
            return f"[The {kind} is damaged and was left out]"
        if not (is_copy and data in self._notes):
            self._notes[data] = self.keep(kind, name, declared_type, data)
        return self._notes[data]

    def taken_from(self, text: str, least_bytes: int) -> str:
        return binary.replace_encoded(text, self._keep_once, self._notes, least_bytes)

    def _keep_once(self, data: bytes, media_type: str) -> str:
        if data not in self._notes:
            self._notes[data] = self.keep("file", "", media_type, data)
        return self._notes[data]

    def keep(self, kind: str, name: str, declared_type: Any, data: bytes) -> str:
        if len(self.kept) == MAX_FILES or len(data) + sum(len(file.data) for file in self.kept) > MAX_FILE_BYTES:
            return f"[The {kind} was left out: a result may hold {MAX_FILES} files and {MAX_FILE_BYTES // 2**20} MB]"
        declared = re.match(r"[\w.+-]{1,30}/[\w.+-]{1,69}", str(declared_type).lower(), re.ASCII)
        media_type = declared[0] if declared else binary.UNKNOWN_TYPE
        if media_type == binary.UNKNOWN_TYPE:
            media_type = binary.recognised_type(data) or media_type
        name = re.sub(r"[^\w. -]", "_", self._redactor.text(name)).strip(". ")[-100:] or f"{kind}-{len(self.kept) + 1}"
        if "." not in name:
            name += mimetypes.guess_extension(media_type) or ""
        data = self._redactor.file(data, media_type)
        self.kept.append(ResultFile(name, media_type, data))
        return f"[The {kind} {name} ({media_type}, {len(data)} bytes)]"


def _read_block(block: Any, files: _Files) -> str:
    match block:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case {"type": "resource", "resource": {"text": str(text)} as resource}:
            return f"[Resource {resource.get('uri', '')}]\n{text}"
        case {"type": "resource_link", "uri": str(uri)}:
            about = [str(block[key]) for key in ("name", "description") if block.get(key)]
            return f"[Link: {', '.join([uri, *about])}]"
    return files.of_block(block) or "[Content of a kind that cannot be shown]"


def _without_files(value: Any, files: _Files) -> Any:
    """Structured content may hold blocks too, most often as a copy of the result's own."""
    if isinstance(value, list):
        return [_without_files(item, files) for item in value]
    if isinstance(value, dict):
        if _is_file_block(value) and (note := files.of_block(value, is_copy=True)):
            return note
        return {key: _without_files(item, files) for key, item in value.items()}
    return _readable(value) if isinstance(value, str) else value


def _is_file_block(value: dict[str, Any]) -> bool:
    """A record of the server's own may have a `type` and `data` too, beside other things that must stay."""
    return ("mimeType" in value or "resource" in value) and value.keys() <= {"type", "data", "mimeType", "resource"}


def _readable(text: str) -> str:
    if binary.is_utf_16(text):
        text = text.lstrip("\ufffd").replace("\0", "")
    return _UNREADABLE if binary.is_unreadable(text) else text


def _is_repeated(structured: Any, blocks: list[Any], texts: list[str]) -> bool:
    """Servers are asked to repeat structured content as text, and SDKs wrap a plain value in an object."""
    forms = (
        [structured, *structured.values()] if isinstance(structured, dict) and len(structured) == 1 else [structured]
    )
    parsed = [_parsed(text) for text in texts]
    return any(form in texts or form in parsed or form in (blocks, texts, parsed) for form in forms)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _shorten(text: str) -> str:
    """The end stays too, since logs and tracebacks put their conclusion there."""
    if len(text) <= MAX_RESULT_CHARS:
        return text
    tail = MAX_RESULT_CHARS // 10
    notice = f"[{len(text) - MAX_RESULT_CHARS} of {len(text)} characters were too many to keep. Ask for less.]"
    return f"{text[: MAX_RESULT_CHARS - tail]}\n{notice}\n{text[-tail:]}"
