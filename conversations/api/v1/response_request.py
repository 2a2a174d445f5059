"""A request to OpenAI's Responses API, read as one to Chat Completions."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, Field, field_validator

from agents.runtime.client_options import ClientOptions
from conversations.api.v1.messages import (
    MAX_MESSAGES,
    ChatMessage,
    ContentPart,
    FileData,
    Function,
    ImageURL,
    ToolCall,
    Unsupported,
)
from conversations.api.v1.request import AgentRequest, PlainJSON, PlainText, ResponseFormat, TokenLimit

_SEND_IT_ALL = "No conversation is stored here, so send the whole of it in `input`."


class InputPart(FileData):
    type: Literal["input_text", "output_text", "text", "refusal", "input_image", "input_file"]
    text: str = ""
    image_url: str | None = None

    def as_chat_part(self) -> ContentPart:
        if self.type == "input_image":
            return ContentPart(type="image_url", image_url=ImageURL(url=self.image_url or ""))
        if self.type == "input_file":
            return ContentPart(type="file", file=self)
        return ContentPart(type="text", text=self.text)


def _as_parts(content: Any) -> Any:
    return [{"type": "input_text", "text": content or ""}] if isinstance(content, str | None) else content


Parts = Annotated[list[InputPart], BeforeValidator(_as_parts)]


class MessageItem(BaseModel):
    type: Literal["message"]
    role: Literal["system", "developer", "user", "assistant"]
    content: Parts = []


class CallItem(Function):
    type: Literal["function_call"]
    call_id: str


class OutputItem(BaseModel):
    type: Literal["function_call_output"]
    call_id: str
    output: Parts


class ReasoningItem(BaseModel):
    """Another model's, since none is handed out here. It is passed over."""

    type: Literal["reasoning"]


Item = Annotated[MessageItem | CallItem | OutputItem | ReasoningItem, Field(discriminator="type")]


class TextOptions(BaseModel):
    format: ResponseFormat | None = None

    @field_validator("format", mode="before")
    @classmethod
    def _nested(cls, wanted: Any) -> Any:
        if isinstance(wanted, dict) and wanted.get("type") == "json_schema":
            return {"type": "json_schema", "json_schema": wanted}
        return wanted


class ResponseRequest(AgentRequest):
    UNSUPPORTED: ClassVar[dict[str, str]] = {
        "previous_response_id": _SEND_IT_ALL,
        "conversation": _SEND_IT_ALL,
        "background": "Wait for the response, or stream it.",
        "prompt": "An agent has its own prompt. Add to it with `instructions`.",
    }

    input: list[Item] = Field(min_length=1, max_length=MAX_MESSAGES)
    instructions: PlainText | None = None
    text: TextOptions | None = None
    max_output_tokens: TokenLimit | None = None
    metadata: PlainJSON | None = None

    @field_validator("input", mode="before")
    @classmethod
    def _as_items(cls, items: Any) -> Any:
        if isinstance(items, str):
            items = [{"role": "user", "content": items}]
        if not isinstance(items, list):
            return items
        if any(isinstance(item, dict) and item.get("type") == "item_reference" for item in items):
            raise Unsupported(f"An `item_reference` is not supported. {_SEND_IT_ALL}")
        return [{"type": "message"} | item if isinstance(item, dict) else item for item in items]

    def options(self) -> ClientOptions:
        wanted = self.text.format.as_json() if self.text and self.text.format else None
        return replace(super().options(), response_format=wanted, max_tokens=self.max_output_tokens)

    def chat_messages(self) -> list[ChatMessage]:
        messages = [ChatMessage(role="system", content=[ContentPart(type="text", text=self.instructions or "")])]
        for item in self.input:
            last = messages[-1]
            match item:
                case MessageItem(role="assistant") if last.tool_calls:  # a round's text and calls come in any order
                    last.content += _chat_parts(item.content)
                case MessageItem():
                    messages.append(ChatMessage(role=item.role, content=_chat_parts(item.content)))
                case CallItem() if last.role == "assistant":
                    last.tool_calls = last.tool_calls or []
                    last.tool_calls.append(ToolCall(id=item.call_id, function=item))
                case CallItem():
                    messages.append(
                        ChatMessage(role="assistant", tool_calls=[ToolCall(id=item.call_id, function=item)])
                    )
                case OutputItem():
                    messages.append(
                        ChatMessage(role="tool", tool_call_id=item.call_id, content=_chat_parts(item.output))
                    )
        return messages if self.instructions else messages[1:]


def _chat_parts(parts: list[InputPart]) -> list[ContentPart]:
    return [part.as_chat_part() for part in parts]
