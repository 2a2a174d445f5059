"""A service's own explanation of why it refused a request, as one line of text without secrets."""

import asyncio
import html
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import nh3
from django.db import Error as DatabaseError

from agents.runtime.snapshots import ServiceSnapshot
from agents.tools import binary
from agents.tools.pinning import record_refusal
from agents.tools.redaction import MIN_CHARS, Redactor
from chatproject.core.database import transact
from chatproject.core.masking import MASK, mask_parameters
from chatproject.core.text import shortened

MAX_BODY_BYTES = 64 * 1024  # an error page may begin with a long stylesheet
MAX_CHARS = 1000
RECOGNISED_CHARS = 20  # of an argument, which a service may quote only in part

_CHALLENGE_PARAMETER = re.compile(r'(?<![\w-])([\w-]++) *+= *(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))')
_BLOCK_TAG = re.compile(r"<(?!/?(?:a|b|i|em|strong|code|span)\b)", re.IGNORECASE)
_MESSAGE_FIELD = re.compile(r"|(error_?)?(messages?|msg|description|details?|reason|title)|errors?|data", re.IGNORECASE)
# The envelope, and the places where validators repeat the request.
_UNTELLING_FIELDS = ("jsonrpc", "id", "input", "request", "body", "stack", "traceback")


def explanation(challenge: str, body: str, redactor: Redactor) -> str:
    """What a refusal's WWW-Authenticate header and body say, or "". Call it off the event loop."""
    pieces = [*_in_challenge(challenge), *_in_body(body[:MAX_BODY_BYTES], redactor)]
    masked = redactor.text("\n".join(pieces))  # before anything is cut or respaced
    lines = dict.fromkeys(_printable(line) for line in masked.split("\n"))
    return shortened(" · ".join(line for line in lines if line), MAX_CHARS)


async def note_refused_call(service: ServiceSnapshot, tool: str, arguments: Any, status: int, said: str) -> None:
    """Keep it for the service's page. Staff who see that may not read chats, so quoted arguments are masked."""
    said = await asyncio.to_thread(_without_arguments, said, arguments)
    with suppress(DatabaseError):  # the call's result matters more
        await transact(record_refusal, service, f"{tool}: HTTP {status}\n{said}".strip())


def _in_challenge(header: str) -> list[str]:
    found = {name.lower(): quoted or bare for name, quoted, bare in _CHALLENGE_PARAMETER.findall(header)}
    pieces = [re.sub(r"\\(.)", r"\1", found.get(name, "")) for name in ("error", "error_description")]
    if found.get("error") == "insufficient_scope" and "scope" in found:
        pieces.append(f"scope: {found['scope']}")
    return pieces


def _in_body(body: str, redactor: Redactor) -> list[str]:
    body = body.lstrip("\ufeff \t\r\n")
    if binary.is_unreadable(body):
        return []
    if body.startswith("<"):
        # Masked first too, since a secret with a < in it would lose its end as a tag.
        marked_up = _BLOCK_TAG.sub("\n<", " ".join(redactor.text(body).split()))
        return [html.unescape(nh3.clean(marked_up, tags=set()))]
    try:
        fields = list(_fields(mask_parameters(json.loads(body)), skipped=_UNTELLING_FIELDS))
    except (ValueError, RecursionError):
        return [body]
    messages = [str(value) for name, value in fields if _MESSAGE_FIELD.fullmatch(name)]
    return messages + [f"{name}: {value}" for name, value in fields if not _MESSAGE_FIELD.fullmatch(name)]


def _fields(value: Any, skipped: tuple[str, ...], name: str = "") -> Iterator[tuple[str, Any]]:
    """Each text and number in a JSON value, with the name that it stands under."""
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in skipped:
                yield from _fields(item, skipped, key)
    elif isinstance(value, list):
        for item in value:
            yield from _fields(item, skipped, name)
    elif value not in (None, "") and not isinstance(value, bool):
        yield name, value


def _printable(line: str) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in line).split())


def _without_arguments(text: str, arguments: Any) -> str:
    lines = (line for _name, value in _fields(arguments, skipped=()) for line in str(value)[:MAX_CHARS].split("\n"))
    for line in lines:
        quoted = _printable(line)
        while len(quoted) >= MIN_CHARS and (start := text.find(quoted[:RECOGNISED_CHARS])) >= 0:
            length = len(os.path.commonprefix([quoted, text[start:]]))  # noqa: RUF071 (they are not paths)
            text = text[:start] + MASK + text[start + length :]
    return text
