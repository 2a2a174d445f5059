"""Which of a chat's images a request carries. A note stands in for each of the others."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from agents.runtime.memos import memoized
from agents.runtime.model import Exchange, Image, Message, Prompt, UserMessage
from agents.runtime.parts import FileRef
from agents.runtime.spool import SpooledImage

# At a megabyte each, and in base64, these stay below the 32 MB that Anthropic takes in one request.
MAX_IMAGES = 20

NO_VISION = "this model cannot see images"
TOO_MANY = "a request can carry only so many"
REFUSED = "this model's provider refused it"
NO_ROOM = "the context has no room for it"
LOST = "it is no longer stored"
STOPPED = "the reply was stopped before it had been read"


@dataclass(frozen=True)
class ModelCopy:
    """A tool's image as a model gets it."""

    file: FileRef
    notes: tuple[str, ...] = ()  # how it differs from the tool's own


def note_for(name: str, reason: str) -> str:
    named = f" ({name})" if name else ""
    return f"[An image was left out of what you see{named}, because {reason}.]"


def images_in(prompt: Prompt) -> list[Image]:
    return [image for exchange in prompt.exchanges for image in _images_of(exchange)]


@memoized
def _images_of(exchange: Exchange) -> tuple[Image, ...]:
    return tuple(image for message in exchange for image in message.images)


def without_images(prompt: Prompt, reason: str, places: Collection[int] | None = None) -> Prompt:
    """Leave out all of them, or those at these places in `images_in`."""
    images = enumerate(images_in(prompt))
    return _replaced(prompt, [reason if places is None or place in places else image for place, image in images])


def with_image_data(prompt: Prompt, spooled: Mapping[str, SpooledImage]) -> Prompt:
    filled: list[Image | str] = []
    for image in images_in(prompt):
        if image.is_read:
            filled.append(image)
        else:
            filled.append(replace(image, spooled=spooled[image.id]) if image.id in spooled else LOST)
    return _replaced(prompt, filled)


def limit_images(prompt: Prompt, limit: int, reason: str = TOO_MANY) -> Prompt:
    """Keep at most `limit`, unless the user's last message alone has more.

    Leaving one out voids the provider's cache from there on. So the chat is replayed from its start, and whenever
    it passes the limit, half of the room is cleared at once. The images that a reply is about go last.
    """
    if len(images_in(prompt)) <= limit:
        return prompt
    kept: list[int] = []
    asked_about = newest = range(0)
    for exchange in prompt.exchanges:
        for position, message in enumerate(exchange):
            newest = range(newest.stop, newest.stop + len(message.images))
            if position == 0:
                asked_about = newest
            kept += newest
            if len(kept) > limit:
                kept = _cleared(kept, asked_about, newest, limit)
    if not any(place >= asked_about.stop for place in kept):  # no tool's image needs their room
        kept += asked_about
    return without_images(prompt, reason, set(range(newest.stop)) - set(kept))


def newest_images(prompt: Prompt, limit: int) -> Prompt:
    """For a server that takes only a few. With so little room, none of it is left empty for the sake of a cache."""
    return without_images(prompt, TOO_MANY, range(len(images_in(prompt)) - limit))


def _cleared(kept: list[int], asked_about: range, newest: range, limit: int) -> list[int]:
    by_worth = sorted(kept, key=lambda place: (place in newest, place in asked_about, place), reverse=True)
    needed = sum(place in newest or place in asked_about for place in kept)
    return by_worth[: min(max(needed, (limit + 1) // 2), limit)]


def _replaced(prompt: Prompt, replacements: list[Image | str]) -> Prompt:
    """Each image gives way to the next replacement: an image, or the reason why there is none."""
    if not replacements:
        return prompt
    remaining = iter(replacements)

    def changed(message: Message) -> Message:
        own = tuple(islice(remaining, len(message.images)))
        if own == message.images:
            return message
        if all(isinstance(each, str) for each in own):
            return _with_notes_only(message, own)
        return _message_with(message, iter(own))

    exchanges = [tuple(map(changed, exchange)) if _images_of(exchange) else exchange for exchange in prompt.exchanges]
    return replace(prompt, exchanges=tuple(exchanges))


@memoized
def _with_notes_only(message: Message, reasons: tuple[Image | str, ...]) -> Message:
    """A memo outlives the turn, so it must not hold a spooled image."""
    return _message_with(message, iter(reasons))


def _message_with(message: Message, replacements: Iterator[Image | str]) -> Message:
    if isinstance(message, UserMessage):
        text, images = _noted(message.text, message.images, replacements)
        return replace(message, text=text, images=images)
    text, drawn = _noted(message.text, message.drawn, replacements)
    calls = []
    for call in message.calls:
        result, images = _noted(call.result, call.images, replacements)
        calls.append(replace(call, result=result, images=images))
    return replace(message, text=text, drawn=drawn, calls=tuple(calls))


def _noted(text: str, images: Sequence[Image], replacements: Iterator[Image | str]) -> tuple[str, tuple[Image, ...]]:
    lines, kept = [text], []
    for image in images:
        replacement = next(replacements)
        if isinstance(replacement, Image):
            kept.append(replacement)
        else:
            lines.append(note_for(image.name, replacement))
    return "\n".join(filter(None, lines)), tuple(kept)
