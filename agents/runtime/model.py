"""What goes into and comes out of a model, in no provider's terms."""

import json
from collections.abc import AsyncGenerator, Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from agents.runtime.client_options import NO_OPTIONS, ClientOptions
from agents.runtime.memos import HasMemo
from agents.runtime.parts import Notice, Reasoning, SourcesAdded, Text, Usage
from agents.runtime.snapshots import LLMSnapshot
from agents.runtime.spool import SpooledImage, base64_chars
from agents.runtime.windows import Window


@dataclass(frozen=True)
class Image(HasMemo):
    """A stored one has an `id` and no `data`. It is `spooled` only once a request is to carry it."""

    media_type: str
    data: bytes = field(default=b"", repr=False)
    name: str = ""
    id: str = ""
    spooled: SpooledImage | None = field(default=None, repr=False)

    @property
    def is_read(self) -> bool:
        return bool(self.spooled or self.data)

    @property
    def base64_chars(self) -> int:
        return self.spooled.chars if self.spooled else base64_chars(len(self.data))


@dataclass(frozen=True)
class UserMessage(HasMemo):
    text: str
    images: tuple[Image, ...] = ()
    id: int = 0  # of a stored message
    is_copied: bool = False  # from a shared chat, so it and its reply come from another person
    own_text: str | None = None  # the part that the user gave, where `text` also holds a stranger's data

    @property
    def given_text(self) -> str:
        return self.text if self.own_text is None else self.own_text

    @property
    def data_text(self) -> str:
        """The stranger's data with its tags and note, which come before the user's part."""
        return self.text.removesuffix(self.given_text)


@dataclass(frozen=True, kw_only=True)
class AnsweredCall:
    """A past call with its result. Holding both in one object keeps them paired in every request."""

    call_id: str
    name: str
    arguments: dict[str, Any]
    result: str
    is_error: bool = False
    images: tuple[Image, ...] = ()  # of the result
    echo: dict[str, Any] = field(default_factory=dict)
    whole_chars: int = 0  # these two as in ToolEnded
    whole_file: str = ""

    @property
    def size(self) -> int:
        return self.whole_chars or len(self.result)


@dataclass(frozen=True, kw_only=True)
class AssistantMessage(HasMemo):
    """One past round. Any field may be empty, since rounds get stopped and fail."""

    text: str = ""
    reasoning: str = ""
    calls: tuple[AnsweredCall, ...] = ()
    drawn: tuple[Image, ...] = ()
    origin: str = ""
    echo: dict[str, Any] = field(default_factory=dict)
    is_cache_stop: bool = field(default=False, compare=False)  # what precedes it is worth its own entry in a cache

    @cached_property
    def images(self) -> tuple[Image, ...]:
        return (*self.drawn, *(image for call in self.calls for image in call.images))


Message = UserMessage | AssistantMessage
# A user's message and all that came of it. Long chats lose their oldest exchanges.
Exchange = tuple[Message, ...]


def calls_in(exchange: Exchange) -> list[AnsweredCall]:
    return [call for message in exchange if isinstance(message, AssistantMessage) for call in message.calls]


class Settled(tuple[Message, ...]):
    """An exchange with a memo, so that a round can take one step for it in place of one for each of its messages."""

    def __init__(self, _messages: Iterable[Message]) -> None:
        self.memo: dict[object, Any] = {}


@dataclass(frozen=True)
class History:
    exchanges: tuple[Exchange, ...]
    windows: tuple[Window, ...] = ()  # those of earlier turns, newest first
    has_unread: bool = False  # the chat has older exchanges, for which no model has room
    has_copied_files: bool = False  # from a shared chat. Tools still reach them once their message is unread


@dataclass(frozen=True)
class ToolSpec(HasMemo):
    name: str
    description: str
    parameters: dict[str, Any]
    is_strict: bool = False  # the provider is to hold the model to the schema

    def as_json(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "parameters": self.parameters} | self.strictness

    @property
    def strictness(self) -> dict[str, bool]:
        return {"strict": True} if self.is_strict else {}

    @property
    def text(self) -> str:
        """All of it, for counting tokens."""
        return self.name + self.description + json.dumps(self.parameters, ensure_ascii=False)


@dataclass(frozen=True, kw_only=True)
class Prompt(HasMemo):
    system: str = ""
    exchanges: tuple[Exchange, ...]
    tools: tuple[ToolSpec, ...] = ()
    spare_tools: tuple[ToolSpec, ...] = ()  # sent only once messages are left out, to an agent with no others
    tools_serve_files: bool = False  # the agent has no tools of its own, so its model may take none
    options: ClientOptions = NO_OPTIONS
    forced_tool: str = ""  # the one that the model must call in this round
    has_unread: bool = False  # these two as in History
    has_copied_files: bool = False
    windows: tuple[Window, ...] = ()  # those of the chat's earlier rounds, newest first
    window: Window = field(default=Window(), compare=False)  # that of the model which is being asked

    @property
    def messages(self) -> list[Message]:
        return [message for exchange in self.exchanges for message in exchange]


@dataclass(frozen=True, kw_only=True)
class RequestedCall:
    name: str
    arguments: dict[str, Any]
    problem: str = ""  # why the arguments are unusable, in words for the model
    echo: dict[str, Any] = field(default_factory=dict)


@dataclass
class Meter:
    """What a request has used so far, apart from its text. It can be read however the request ends."""

    usage: Usage = field(default_factory=Usage)  # as the provider reports it
    call_chars: int = 0  # of tool calls, whole or not
    fingerprint: object = None  # what the server calls itself


@dataclass(frozen=True)
class Sending:
    """The first event of each request. Without a body, the request could not even be made."""

    llm: LLMSnapshot
    body: dict[str, Any] = field(default_factory=dict, repr=False)
    estimated_prompt_tokens: int = 0
    meter: Meter = field(default_factory=Meter)
    window: Window = field(default_factory=Window)


@dataclass(frozen=True, kw_only=True)
class Failed:
    """The last event of a request that failed."""

    cause: str
    detail: str
    was_refused: bool  # if nothing came before this, the model never set to work
    will_retry: bool = False
    wait_seconds: int = 0  # before that


@dataclass(frozen=True, kw_only=True)
class Completed:
    """The last event of a round that the provider finished. A cut round has no calls."""

    cut_by: Literal["output_limit", "content_filter"] | None = None
    calls: tuple[RequestedCall, ...] = ()
    usage: Usage = field(default_factory=Usage)
    origin: str = ""
    echo: dict[str, Any] = field(default_factory=dict)
    lacks_format: bool = False  # the calling program's, which this server does not take beside tools
    window: Window | None = None  # in place of the one that was sent, if the usage has taught something


ModelEvent = Text | Reasoning | Image | Notice | SourcesAdded | Sending | Failed | Completed
# One round: yields its events, or raises LLMError.
AskModel = Callable[[LLMSnapshot, Prompt], AsyncGenerator[ModelEvent, None]]


class LLMError(Exception):
    """A round failed. `message` tells the user what to do, `detail` tells staff what happened; neither has secrets."""

    def __init__(self, message: str, detail: str = "", is_too_long: bool = False) -> None:
        super().__init__(message)
        self.message = message
        self.detail = detail
        self.is_too_long = is_too_long
