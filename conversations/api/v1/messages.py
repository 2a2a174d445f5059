"""A conversation as Chat Completions writes it. A request to the Responses API is turned into this too."""

import base64
import mimetypes
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any, Literal

from django.core.files.base import ContentFile
from pydantic import BaseModel, field_validator

from agents.files.names import safe_name
from agents.llm.values import requested_call
from agents.runtime.model import Image, UserMessage
from chatproject.core.refusals import Refusal
from conversations.turns.clients.history import ClientCall, ClientRound
from conversations.turns.start import checked_text

MAX_MESSAGES = 10_000

_IMAGE_URL = re.compile(r"data:(image/(?:png|jpeg|gif|webp));base64,(.+)", re.DOTALL)
_FILE_HEADER = re.compile(r"data:([^;,]*)[^,]*;base64,")


class Unsupported(Refusal):
    code = "unsupported_parameter"


class ImageURL(BaseModel):
    url: str

    def image(self) -> Image:
        try:
            if match := _IMAGE_URL.fullmatch(self.url):
                return Image(match[1], base64.b64decode(match[2], validate=True))
        except ValueError:
            pass
        raise Refusal("An image must be a base64 `data:` URL of a PNG, JPEG, GIF or WebP file. Nothing is fetched.")


class FileData(BaseModel):
    filename: str | None = None
    file_data: str | None = None

    def file(self) -> ContentFile:
        written, name = self.file_data or "", safe_name(self.filename or "")
        if header := _FILE_HEADER.match(written[:300]):
            written = written[header.end() :]
            if not PurePosixPath(name).suffix:  # the readers tell a table from other text by it
                name += mimetypes.guess_extension(header[1]) or ""
        try:
            if self.file_data:
                return ContentFile(base64.b64decode("".join(written.split()), validate=True), name)
        except ValueError:
            pass
        raise Refusal(
            f"Send “{name}” in `file_data`, as base64 or a base64 `data:` URL. "
            "No address is fetched, and there is no store of files for a `file_id` to name."
        )


class ContentPart(BaseModel):
    type: Literal["text", "image_url", "file", "refusal"]
    text: str = ""
    image_url: ImageURL | None = None
    file: FileData | None = None


class Function(BaseModel):
    name: str
    arguments: str = ""


class ToolCall(BaseModel):
    id: str
    function: Function


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: list[ContentPart] = []
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None

    @field_validator("content", mode="before")
    @classmethod
    def _as_parts(cls, content: Any) -> Any:
        return [{"type": "text", "text": content or ""}] if isinstance(content, str | None) else content

    def text(self) -> str:
        return checked_text("\n".join(part.text for part in self.content if part.text))

    def images(self) -> tuple[Image, ...]:
        return tuple(part.image_url.image() for part in self.content if part.image_url)

    def files(self) -> list[ContentFile]:
        return [(part.file or FileData()).file() for part in self.content if part.type == "file"]


@dataclass
class Conversation:
    instructions: str
    exchanges: list[list[UserMessage | ClientRound]] = field(default_factory=list)
    files: dict[int, list[ContentFile]] = field(default_factory=dict)  # by the position of their exchange

    @classmethod
    def of(cls, messages: Sequence[ChatMessage]) -> "Conversation":
        if any(part.type == "file" for each in messages if each.role != "user" for part in each.content):
            raise Refusal("Only a `user` message can have a file.")
        conversation = cls("\n\n".join(each.text() for each in messages if each.role in ("system", "developer")))
        for message, results in _with_results(messages):
            conversation._add(message, results)
        conversation._check_end()
        return conversation

    def add_images(self, at: int, images: Sequence[Image]) -> None:
        question = self.exchanges[at][0]
        assert isinstance(question, UserMessage)
        self.exchanges[at][0] = replace(question, images=(*question.images, *images))

    def _add(self, message: ChatMessage, results: list[ChatMessage]) -> None:
        calls = _answered_calls(message, results)
        if message.role == "user":
            if files := message.files():
                self.files[len(self.exchanges)] = files
            self.exchanges.append([UserMessage(message.text(), message.images())])
            return
        if not self.exchanges:  # some clients open with a greeting
            self.exchanges.append([])
        self.exchanges[-1].append(ClientRound(message.text(), calls))

    def _check_end(self) -> None:
        match self.exchanges[-1][-1] if self.exchanges else None:
            case UserMessage(text, images) if text or images or len(self.exchanges) - 1 in self.files:
                return
            case ClientRound(calls=calls) if calls:
                return
        raise Refusal("The conversation must end with a `user` message that is not empty, or with a tool's result.")


def _with_results(messages: Sequence[ChatMessage]) -> list[tuple[ChatMessage, list[ChatMessage]]]:
    """Each message of the user or the assistant, with the tool messages that follow it."""
    groups: list[tuple[ChatMessage, list[ChatMessage]]] = []
    for message in messages:
        if message.role in ("user", "assistant"):
            groups.append((message, []))
        elif message.role == "tool" and groups:
            groups[-1][1].append(message)
        elif message.role == "tool":
            raise _without_call(message)
    return groups


def _answered_calls(message: ChatMessage, results: list[ChatMessage]) -> tuple[ClientCall, ...]:
    unused = {result.tool_call_id: result for result in results}
    calls = []
    for call in (message.tool_calls if message.role == "assistant" else None) or ():
        result = unused.pop(call.id, None)
        if not result:
            raise Refusal(f"The tool call {call.id[:100]!a} has no result. Each call must be followed by its own.")
        parsed = requested_call(call.function.name, call.function.arguments, {})
        calls.append(
            ClientCall(
                id=call.id, name=parsed.name, arguments=parsed.arguments, result=result.text(), images=result.images()
            )
        )
    if unused:
        raise _without_call(unused.popitem()[1])
    return tuple(calls)


def _without_call(result: ChatMessage) -> Refusal:
    return Refusal(f"The result for {(result.tool_call_id or '')[:100]!a} follows no tool call with that id.")
