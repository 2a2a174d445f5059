"""Bodies of the JSON API."""

import uuid
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool, field_validator

from agents.llm.values import plain_json
from conversations.chats.sources import SourceList
from conversations.chats.uploads import MAX_ATTACHMENTS
from conversations.models import Message, Session, Status


class Error(BaseModel):
    error: str


REFUSALS = {frozenset({400, 401, 403, 404, 409, 413, 429, 503}): Error}
STREAM = {"responses": {200: {"description": "A stream of events", "content": {"text/event-stream": {}}}}}


class NewSession(BaseModel):
    agent: str = Field(min_length=1, description="The agent's slug")
    title: str | None = None


class SessionChange(BaseModel):
    title: str | None = None
    pinned: StrictBool | None = None
    unread: StrictBool | None = None


class SessionOut(BaseModel):
    id: int
    title: str
    agent: str
    pinned: bool
    unread: bool = Field(description="Whether a trigger's run has news that the user has not seen")
    created_at: datetime
    updated_at: datetime

    @classmethod
    def of(cls, session: Session) -> "SessionOut":
        return cls(
            id=session.pk,
            title=session.display_title,
            agent=session.agent.slug,
            pinned=session.is_pinned,
            unread=session.is_unread,
            created_at=session.created_at,
            updated_at=session.updated_at,
        )


class SessionList(BaseModel):
    items: list[SessionOut]
    has_more: bool


class MessageOut(BaseModel):
    id: int
    role: Message.Role
    content: str
    status: Status
    meta: dict[str, Any]
    created_at: datetime

    @classmethod
    def of(cls, message: Message) -> "MessageOut":
        meta = message.meta
        if message.is_reply and (sources := SourceList.of(message.reply).as_json()):
            meta["sources"] = sources
        return cls(
            id=message.pk,
            role=Message.Role(message.role),
            content=message.text,
            status=Status(message.status),
            meta=meta,
            created_at=message.created_at,
        )


class MessageList(BaseModel):
    items: list[MessageOut]
    has_more: bool = Field(description="Whether there are older messages")


class NewMessage(BaseModel):
    content: str
    attachments: list[uuid.UUID] = Field([], max_length=MAX_ATTACHMENTS, description="Ids of uploaded files")


class Decision(BaseModel):
    call_id: str
    approve: StrictBool
    remember: StrictBool | None = Field(None, description="With an approval: allow this tool for the whole session")
    reason: str | None = Field(None, description="With a denial: the model is told it")


class AllowanceOut(BaseModel):
    id: int
    service: str
    name: str


class AllowanceList(BaseModel):
    items: list[AllowanceOut]


class QuestionAnswer(BaseModel):
    question_id: str
    values: dict[str, Any] | None = Field(description="The filled-in form, or null to decline")

    @field_validator("values")
    @classmethod
    def _storable(cls, values: Any) -> Any:
        return plain_json(values)


class ChatRequest(BaseModel):
    model_config = ConfigDict(extra="allow")

    prompt: str | None = Field(None, description="Required")
    model: str | None = Field(None, description="An LLM config's name")
    systemMessage: str | None = None
    system_message: str | None = Field(None, description="Another name for `systemMessage`")


class ChatReply(BaseModel):
    content: str
    model: str
    files: list[dict[str, str]] = []  # images that the model drew; left out if there are none


class Health(BaseModel):
    status: str
    service: str
    availableModels: list[str]
