"""Messages that the SDK cannot parse, though their meaning is plain. It would lose a whole result or tool list.

JavaScript servers cut text in the middle of an emoji, .NET ones write a byte order mark, and any stdio server may
print something without ending the line.
"""

import json
from contextlib import suppress
from typing import Any

from mcp_types import JSONRPCMessage, JSONRPCResponse, jsonrpc_message_adapter
from pydantic import ValidationError

from agents.text import storable_json

_parse_strictly = jsonrpc_message_adapter.validate_json


def read_leniently() -> None:
    """The SDK has no hook ahead of parsing, but all of its transports parse with this one object."""
    jsonrpc_message_adapter.validate_json = _parse  # type: ignore[assignment,method-assign]


def _parse(data: str | bytes, **options: Any) -> JSONRPCMessage:
    try:
        return _parse_strictly(data, **options)
    except ValidationError:
        junk, brace, rest = (data if isinstance(data, str) else data.decode(errors="replace")).partition("{")
        with suppress(ValueError, RecursionError):
            parsed = storable_json(json.loads(brace + rest, strict=False))
            message = jsonrpc_message_adapter.validate_python(parsed, **options)
            if not junk.strip("\ufeff \r\n") or _is_servers_answer(message):
                return message
        raise


def _is_servers_answer(message: JSONRPCMessage) -> bool:
    """A log line may also quote what we sent: a request, an error, or our answer to a ping or a question."""
    return isinstance(message, JSONRPCResponse) and bool(message.result) and "action" not in message.result
