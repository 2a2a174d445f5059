"""A tool's result as text for the model and files for the user. It is read leniently: the tool has already run."""

import base64
import json
import mimetypes
import re
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from agents.text import storable
from agents.tools.types import ResultFile, ToolResult

MAX_RESULT_CHARS = 100_000  # about 25,000 tokens
MAX_FILES = 10
MAX_FILE_BYTES = 20 * 2**20  # for all files of one result
_RESULT_KEYS = ("content", "structuredContent", "isError", "resultType", "_meta")


def read_result(raw: dict[str, Any]) -> ToolResult:
    content = raw.get("content") or []
    blocks = content if isinstance(content, list) else [content]
    files: list[ResultFile] = []
    texts = [text for block in blocks if (text := _read_block(block, files))]
    structured = raw.get("structuredContent")
    if structured is not None and not _is_repeated(structured, texts):
        texts.append(json.dumps(structured, ensure_ascii=False))
    if not texts and (rest := {key: value for key, value in raw.items() if key not in _RESULT_KEYS}):
        texts.append(json.dumps(rest, ensure_ascii=False))
    failed = bool(raw.get("isError"))
    text = "\n".join(texts) or ("The tool failed and gave no reason." if failed else "The tool returned nothing.")
    return ToolResult(storable(_shorten(text)), "error" if failed else "ok", tuple(files))


def _read_block(block: Any, files: list[ResultFile]) -> str:
    match block:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case {"type": "image" | "audio" as kind, "data": str(data)}:
            return _keep_file(kind, "", block.get("mimeType"), data, files)
        case {"type": "resource", "resource": {"text": str(text)} as resource}:
            return f"[Resource {resource.get('uri', '')}]\n{text}"
        case {"type": "resource", "resource": {"blob": str(data)} as resource}:
            name = PurePosixPath(unquote(str(resource.get("uri", "")).partition("?")[0])).name
            return _keep_file("file", name, resource.get("mimeType"), data, files)
        case {"type": "resource_link", "uri": str(uri)}:
            about = [str(block[key]) for key in ("name", "description") if block.get(key)]
            return f"[Link: {', '.join([uri, *about])}]"
    return "[Content of a kind that cannot be shown]"


def _keep_file(kind: str, name: str, declared_type: Any, encoded: str, files: list[ResultFile]) -> str:
    try:
        data = base64.b64decode(encoded.rpartition(",")[2] + "==")  # some send a data: URL, or no padding
    except ValueError:
        return f"[The {kind} is damaged and was left out]"
    if len(files) == MAX_FILES or len(data) + sum(len(file.data) for file in files) > MAX_FILE_BYTES:
        return f"[The {kind} was left out: a result may hold {MAX_FILES} files and {MAX_FILE_BYTES // 2**20} MB]"
    declared = re.match(r"[\w.+-]{1,30}/[\w.+-]{1,69}", str(declared_type).lower(), re.ASCII)
    media_type = declared[0] if declared else "application/octet-stream"
    name = re.sub(r"[^\w. -]", "_", name).strip(". ")[-100:] or f"{kind}-{len(files) + 1}"
    if "." not in name:
        name += mimetypes.guess_extension(media_type) or ""
    files.append(ResultFile(name, media_type, data))
    return f"[The {kind} {name} ({media_type}, {len(data)} bytes) is shown to the user]"


def _is_repeated(structured: Any, texts: list[str]) -> bool:
    """Servers are asked to repeat structured content as text, and SDKs wrap a plain value in an object."""
    forms = (
        [structured, *structured.values()] if isinstance(structured, dict) and len(structured) == 1 else [structured]
    )
    parsed = [_parsed(text) for text in texts]
    return any(form in texts or form in parsed or form in (texts, parsed) for form in forms)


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
    notice = f"[Shortened: {len(text) - MAX_RESULT_CHARS} of {len(text)} characters are left out here. Ask for less.]"
    return f"{text[: MAX_RESULT_CHARS - tail]}\n{notice}\n{text[-tail:]}"
