"""What a provider's API must supply, and what all of them share in turning a stream into events."""

import base64
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal, Protocol

from django.conf import settings
from django.utils.functional import Promise

from agents.llm.citations import Citations
from agents.llm.errors import Cause, Failure, stream_failure
from agents.llm.frames import DONE, FrameDecoder, has_words, reports_error
from agents.llm.presets import Quirks
from agents.llm.values import storable_echo
from agents.runtime.model import Completed, Image, Meter, ModelEvent, Prompt, RequestedCall
from agents.runtime.parts import Notice, Reasoning, SourcesAdded, Text, Usage
from chatproject.core.text import whole_text

MAX_CALLS = 10_000  # bounds memory only: the tool loop has its own, much lower limit
MAX_DRAWN = 16  # images of one round. Providers draw ten at most

_DATA_URL = re.compile(r"data:(image/[a-z0-9.+-]{1,30});base64,")
_WEB_ADDRESS = re.compile(r"https?://[^\s<>]{1,4000}")

# In usage or its details: OpenAI's and Kimi's name, DeepSeek's, and Anthropic's, which LiteLLM and Qwen use too.
_CACHED_NAMES = ("cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens")
_WRITTEN_NAMES = ("cache_write_tokens", "cache_creation_input_tokens")
_TAGS = {"<think>": "</think>", "<thought>": "</thought>"}
_LONGEST_WAIT_CHARS = 200  # for a first character that is not a space


@dataclass(frozen=True)
class Request:
    route: str  # below the base URL
    body: dict[str, Any]  # JSON, except for each ImageText. Its messages and tools should be Items (bodies.py)
    prefix: str = ""  # a digest of all that the model reads, for a wire whose signatures depend on that


@dataclass(frozen=True)
class SentView:
    """A body in the sections that staff are shown."""

    messages: list[dict[str, Any]]
    tools: list[tuple[str, dict[str, Any]]]  # each with its name
    parameters: dict[str, Any]
    results: list[dict[str, Any]]  # those of the messages, or of their parts, that hold what tools returned


class Wire(Protocol):
    """One value of an LLM config's `api`. registry.py lists them."""

    label: Promise  # its name in the admin
    messages_field: str  # the list in a body that grows with the chat
    version_path: str = ""  # ends the base URL, though this API's own clients take one without it
    takes_cache_control: bool = False
    takes_stop: bool = True
    sampling: tuple[str, ...] = ("temperature", "top_p")  # those of a calling program's parameters that it has

    def headers(self, api_key: str) -> dict[str, str]:
        """What each request needs beside the usual header for the key."""
        return {}

    def request(self, prompt: Prompt, parameters: dict[str, Any], quirks: Quirks) -> Request:
        """The route and the body. `prompt` has been through `prompts.tidy`."""

    def reader(self, request: Request) -> "WireReply": ...

    def describe(self, body: dict[str, Any]) -> SentView | None:
        """A stored body, as the admin shows what was sent. None for the body of another wire."""


class WireReply(ABC):
    """One round as it arrives: `feed` each read, `take` the new text, and ask for `completed` at the end."""

    def __init__(self) -> None:
        self.meter = Meter()
        self.frames = 0
        self.has_spoken = False  # any text or reasoning has been taken
        self.finished = False  # the model said why it stopped; usage may still follow
        self.may_go_on = False  # it said so beside some output, as some servers do with every chunk
        self.closed = False  # nothing more follows
        self._cut_by: Literal["output_limit", "content_filter"] | None = None
        self._decoder = FrameDecoder()
        self._pieces: list[tuple[type[Text | Reasoning], str]] = []
        self._content = ThinkTags(self._pieces.append)
        self._half_pairs: dict[type[Text | Reasoning], str] = {}
        self._citations = Citations()
        self._has_text = False
        self._drawn: set[int] = set()  # their hashes, since a final message repeats them
        self._new_images: list[Image | Notice] = []
        self._kept_chars = 0
        self._last_words: dict[str, Any] | None = None  # a frame that we do not know, with no output after it

    @abstractmethod
    def _read(self, frame: dict[str, Any]) -> None: ...

    @abstractmethod
    def _calls(self) -> list[tuple[str, RequestedCall]]:
        """Each with the provider's id for it, which may be empty."""

    @abstractmethod
    def _echo(self) -> dict[str, Any]: ...

    def feed(self, data: bytes) -> None:
        """Take one network read, or b"" for the end. Text from before a Failure can still be taken."""
        if self.closed:
            return
        for frame in self._decoder.feed(data) if data else self._decoder.end():
            self.frames += 1
            if frame is DONE:
                self.closed = True
            elif frame.get("error") or frame.get("object") == "error" or frame.get("type") == "error":
                raise stream_failure(frame)
            else:
                try:
                    self._read(frame)
                except (AttributeError, TypeError, LookupError, RecursionError):
                    raise Failure(Cause.BROKEN, "An event in the stream has an unknown shape.") from None
            if self.closed:
                return

    def take(self, last: bool = False) -> list[ModelEvent]:
        if last:
            self._content.flush()
            self._pieces += [(kind, "") for kind in self._half_pairs]
        events: list[ModelEvent] = []
        for kind, pieces in groupby(self._pieces, itemgetter(0)):
            text = self._half_pairs.pop(kind, "") + "".join([piece for _, piece in pieces])
            if not last and "\ud800" <= text[-1:] <= "\udbff":
                text, self._half_pairs[kind] = text[:-1], text[-1]
            if text:
                events.append(kind(whole_text(text)))
                self.has_spoken = True
                self._has_text = self._has_text or (kind is Text and not text.isspace())
        self._pieces.clear()
        if self._new_images:
            events += self._new_images
            self._new_images.clear()
        # Not before the text, since a request is not tried again once something of it has gone out.
        if self._has_text and (sources := self._citations.take()):
            events.insert(0, SourcesAdded(sources))
        return events

    def completed(self, origin: str, may_be_empty: bool = False) -> Completed:
        """It may be empty if it can have begun with a stop sequence."""
        if not self.finished:
            self._check_unexplained_end()
        calls = () if self._cut_by else _without_repeats(self._calls())
        if not (self._has_text or self._drawn or calls or self._cut_by or may_be_empty):
            raise Failure(Cause.EMPTY, "The model finished with no text and no tool call.")
        echo = storable_echo(self._echo())
        return Completed(cut_by=self._cut_by, calls=calls, usage=self.meter.usage, origin=origin, echo=echo)

    def _read_side_frame(self, frame: dict[str, Any]) -> None:
        """Take a frame that carries none of the reply."""
        if reports_error(frame):
            raise stream_failure(frame)
        if has_words(frame):
            self._last_words = frame

    def _check_unexplained_end(self) -> None:
        """Some servers end with [DONE] alone. But so does a gateway, after saying that its upstream broke off."""
        last_words = self._last_words or self._decoder.unframed_text
        if last_words:
            raise stream_failure(last_words)
        if not self.closed:
            raise Failure(Cause.BROKEN, "The stream ended before the model had finished.")

    def _think(self, text: Any) -> None:
        if text and isinstance(text, str):
            self._pieces.append((Reasoning, text))

    def _draw(self, url: str) -> None:
        """Take an image that the model made. One that is elsewhere is never fetched, and becomes a link."""
        if hash(url) in self._drawn:
            return
        self._drawn.add(hash(url))
        if len(self._drawn) > MAX_DRAWN:
            raise Failure(Cause.OVERSIZED, f"More than {MAX_DRAWN} images in one round.")
        if _WEB_ADDRESS.fullmatch(url):
            self._content.add(f"\n\n<{url}>\n\n")
        else:
            self._new_images.append(_decoded(url) or Notice("image_lost"))

    def _keep(self, chars: int, calls: int = 0) -> None:
        """Account for what is held until the round ends. Text is not: it leaves at once."""
        self._kept_chars += chars
        if self._kept_chars > settings.MAX_REPLY_CHARS:
            raise Failure(Cause.OVERSIZED, "Tool calls and signatures are longer than MAX_REPLY_CHARS.")
        if calls > MAX_CALLS:
            raise Failure(Cause.OVERSIZED, f"More than {MAX_CALLS} tool calls in one round.")

    def _count(self, usage: Any, prompt_name: str, completion_name: str) -> None:
        """Figures are running totals, and some servers pad other chunks with zeros."""
        if not isinstance(usage, dict):
            return
        prompt, completion, total = (
            _tokens(usage.get(name)) for name in (prompt_name, completion_name, "total_tokens")
        )
        details = usage.get(f"{prompt_name}_details")
        if not isinstance(details, dict):
            details = {}
        figures, before = usage | details, self.meter.usage
        cached = max(_tokens(figures.get(name)) for name in _CACHED_NAMES) or before.cached_tokens
        written = max(_tokens(figures.get(name)) for name in _WRITTEN_NAMES) or before.written_tokens
        # A gateway may pass on Anthropic's count, which leaves these out.
        if prompt and (cached + written > prompt or total == prompt + cached + written + completion):
            prompt += cached + written
        if prompt and total > prompt + completion:  # Gemini counts thinking only in the total
            completion = total - prompt
        self.meter.usage = Usage(
            prompt_tokens=max(prompt or before.prompt_tokens, cached + written),
            cached_tokens=cached,
            written_tokens=written,
            completion_tokens=completion or before.completion_tokens,
        )


def _decoded(url: str) -> Image | None:
    if not (header := _DATA_URL.match(url)):
        return None
    try:
        data = base64.b64decode(url[header.end() :])
    except ValueError:
        return None
    return Image(header[1], data) if data else None


def _without_repeats(calls: list[tuple[str, RequestedCall]]) -> tuple[RequestedCall, ...]:
    """Some servers send their calls again at the end. Others give all calls one id, so that alone proves nothing."""
    distinct: dict[object, RequestedCall] = {}
    for position, (call_id, call) in enumerate(calls):
        distinct.setdefault((call_id or position, call.name, json.dumps(call.arguments, sort_keys=True)), call)
    return tuple(distinct.values())


def _tokens(value: Any) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < 10**8 else 0


class ThinkTags:
    """Only a tag that opens the reply counts; a later one is the model writing about tags."""

    def __init__(self, emit: Callable[[tuple[type[Text | Reasoning], str]], None]) -> None:
        self._emit = emit
        self._held = ""
        self._closing_tag = ""
        self._step: Callable[[str], None] = self._opening

    def add(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError
        self._step(text)

    def flush(self) -> None:
        held, self._held = self._held, ""
        if held.strip():
            self._emit((Reasoning if self._closing_tag else Text, held))

    def _opening(self, text: str) -> None:
        text, self._held = self._held + text, ""
        start = text.lstrip()
        if tag := next(filter(start.startswith, _TAGS), None):
            self._closing_tag, self._step = _TAGS[tag], self._thinking
            self._thinking(start.removeprefix(tag))
        elif len(text) < _LONGEST_WAIT_CHARS and any(tag.startswith(start) for tag in _TAGS):
            self._held = text
        else:
            self._step = self._answering
            self._answering(text)

    def _thinking(self, text: str) -> None:
        thought, closed, rest = (self._held + text).partition(self._closing_tag)
        self._held = ""
        if not closed and (at := thought.rfind("<")) >= 0 and self._closing_tag.startswith(thought[at:]):
            thought, self._held = thought[:at], thought[at:]
        self._emit((Reasoning, thought))
        if closed:
            self._step = self._after_thinking
            self._after_thinking(rest)

    def _after_thinking(self, text: str) -> None:
        """Drop the blank line that follows the tag. Other space is the model's, and a continued reply needs it."""
        text, self._held = self._held + text, ""
        if text in ("", "\n"):
            self._held = text
            return
        self._step = self._answering
        self._answering(text.removeprefix("\n").removeprefix("\n"))

    def _answering(self, text: str) -> None:
        self._emit((Text, text))
