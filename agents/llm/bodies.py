"""A request's body as bytes. Its messages and tools are encoded once, and its images only pass through memory."""

import asyncio
import hashlib
import json
import secrets
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from agents.runtime.memos import memoized
from agents.runtime.model import Image
from agents.runtime.spool import SpooledImage

# Stands in the JSON where an image goes. It never leaves the process, so no text can hold it.
_GAP = secrets.token_hex(16)


@dataclass(frozen=True)
class ImageText:
    """Stands in a body for the string that holds an image."""

    image: Image
    is_url: bool = True  # otherwise it is the base64 alone

    @property
    def url_start(self) -> str:
        return f"data:{self.image.media_type};base64,"


class Encoded:
    """A value's JSON, with a gap for each of its images."""

    def __init__(self, value: Any) -> None:
        images: list[ImageText] = []

        def gap_for(text: ImageText) -> str:
            images.append(text)
            return text.url_start + _GAP if text.is_url else _GAP

        written = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=gap_for).encode(value)
        self.json = written.encode(errors="replace")
        self.images = tuple(images)

    def without_image_data(self) -> bytes:
        shown = self.json
        for each in self.images:
            note = f"{'' if each.is_url else each.url_start}[{each.image.base64_chars} characters]"
            shown = shown.replace(_GAP.encode(), note.encode(), 1)
        return shown

    @cached_property
    def digest(self) -> str:
        """The same in every process."""
        return hashlib.sha256(self.without_image_data()).hexdigest()[:24]


class Item(dict[str, Any]):
    """A message or a tool in a wire's terms. Later requests use it again, so it must not be changed."""

    __slots__ = ("encoded",)

    def __init__(self, fields: dict[str, Any]) -> None:
        super().__init__(fields)
        self.encoded = Encoded(fields)


class Run:
    """Neighbours in a list of a body, such as the messages of one exchange. Later requests use it again too."""

    def __init__(self, values: Iterable[Any]) -> None:
        self.values = list(values)
        self.encoded = [value.encoded if type(value) is Item else Encoded(value) for value in self.values]
        self.texts = [each.json for each in self.encoded]
        self.images = [text.image for each in self.encoded for text in each.images]
        self.memo: dict[object, Any] = {}


class Runs(list[Any]):
    """A list in a body that knows what it is made of."""

    def __init__(self, runs: list[Run]) -> None:
        super().__init__(chain.from_iterable(run.values for run in runs))
        self.runs = runs


def runs_of(values: list[Any]) -> list[Run]:
    return values.runs if isinstance(values, Runs) else [Run(values)]


class StreamedBody:
    """One with images. It can be sent more than once."""

    def __init__(self, json_with_gaps: bytes, images: list[Image]) -> None:
        self._texts, self._images = json_with_gaps.split(_GAP.encode()), images
        self.size_bytes = sum(map(len, self._texts)) + sum(image.base64_chars for image in images)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for text, image in zip(self._texts, self._images, strict=False):
            yield text
            spooled = image.spooled or await asyncio.to_thread(_spooled, image)
            async for chunk in spooled.chunks():
                yield chunk
        yield self._texts[-1]


@memoized
def _spooled(image: Image) -> SpooledImage:
    return SpooledImage(image.data)


def encoded_body(body: dict[str, Any]) -> bytes | StreamedBody:
    """Names and brackets go onto the texts beside them, so that one join with commas makes the whole."""
    texts: list[bytes] = []
    images: list[Image] = []
    for name, value in body.items():
        is_list = isinstance(value, list)
        start = len(texts)
        for run in runs_of(value if is_list else [value]):
            texts += run.texts
            images += run.images
        if len(texts) == start:
            texts.append(b"")
        texts[start] = Encoded(name).json + (b":[" if is_list else b":") + texts[start]
        if is_list:
            texts[-1] += b"]"
    texts[0] = b"{" + texts[0]
    texts[-1] += b"}"
    whole = b",".join(texts)
    return StreamedBody(whole, images) if images else whole
