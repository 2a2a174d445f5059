"""The images that a turn's model sees: converting those of tools, and reading the ones that a request carries."""

import asyncio
import logging
import uuid
from collections.abc import Collection, Iterator
from contextlib import suppress

from django.core.files.base import ContentFile
from django.db import DatabaseError

from agents.files.isolation import read_isolated, reading_threads
from agents.files.results import Content, Unreadable
from agents.runtime.images import NO_VISION, ModelCopy
from agents.runtime.parts import FileRef
from agents.runtime.spool import SpooledImage
from agents.runtime.tools import ResultFile
from chatproject.core.recent import Recent
from chatproject.core.storage import read_file, turn_files
from conversations.models import Attachment
from conversations.turns.job import Job

logger = logging.getLogger(__name__)

_UNREADABLE = "it is damaged, or in a format that cannot be read"
_REASONS = {
    "too_many_pixels": "it is too large",
    "too_complex": "it is too large",
    "several_images": "it has several pages",
    "busy": "the server was too busy to read it",
}

# The images of recent turns, by the names of their files. None can be stale, as a file never changes and its name
# is never used again. A turn asks only for names that it has just read from its own chat's rows.
# The size is on disk. Each counts as half a megabyte at least, which keeps the open files to a thousand.
_spooled: Recent[SpooledImage] = Recent(500 * 2**20, lambda image: max(image.chars, 2**19))


class TurnImages:
    """A tool's image is converted once and the copy is kept, so that every later request has the same bytes."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._one_at_a_time = asyncio.Lock()
        self._in_use: dict[str, SpooledImage] = {}

    async def copy_for_model(self, file: ResultFile) -> ModelCopy | str:
        if not self._job.agent.llm.any_vision:
            return NO_VISION
        if file.media_type == "image/svg+xml":
            return "models cannot see SVG"
        try:
            content = await self._converted(file)
            return ModelCopy(await self._keep(file.name, content), tuple(_differences(file.name, content)))
        except Unreadable as problem:
            return _REASONS.get(problem.cause, _UNREADABLE)
        except (OSError, DatabaseError):
            logger.exception("Turn %s could not keep a tool's image for the model", self._job.turn_id)
            return "it could not be stored"

    async def read(self, ids: Collection[str]) -> dict[str, SpooledImage]:
        job = self._job
        # An image that one request leaves out is in no later one.
        self._in_use = {each: self._in_use[each] for each in ids if each in self._in_use}
        for each in job.images.keys() - set(ids):
            del job.images[each]
        new = set(ids) - self._in_use.keys()
        if new and job.session_id:
            self._in_use |= await turn_files.query(_stored, job.session_id, new)
        for each in new & job.images.keys():
            self._in_use[each] = await asyncio.to_thread(SpooledImage, job.images[each])
        return self._in_use

    async def _converted(self, file: ResultFile) -> Content:
        original = ContentFile(file.data, "image.png")  # under this name, other bytes count as a damaged image
        async with self._one_at_a_time:
            loop = asyncio.get_running_loop()
            content = await loop.run_in_executor(reading_threads, read_isolated, self._job.user_id, original, True)
        if not content.image:
            raise Unreadable("unsupported")
        return content

    async def _keep(self, name: str, content: Content) -> FileRef:
        job, copy_id = self._job, uuid.uuid4()
        if job.session_id:
            fields = {"user_id": job.user_id, "session_id": job.session_id, "media_type": content.media_type}
            create = Attachment.objects.create_with_file
            await turn_files.query(create, content.image, id=copy_id, name=name[:255], **fields)
        else:
            job.images[str(copy_id)] = content.image
        return FileRef(str(copy_id), name, content.media_type)


def _differences(name: str, copy: Content) -> Iterator[str]:
    if copy.size != copy.original_size:  # a tool that clicks takes positions on the screen, not in the copy
        (width, height), (copy_width, copy_height) = copy.original_size, copy.size
        factor = max(width, height) / max(copy_width, copy_height)
        yield (
            f"[{name} is {width}x{height} pixels, and your copy is {copy_width}x{copy_height}. "
            f"Multiply positions in the copy by {factor:.4g} to get those in the original.]"
        )
    if copy.is_first_frame:
        yield f"[{name} is animated, and your copy is only its first frame.]"


def _stored(session_id: int, ids: Collection[str]) -> dict[str, SpooledImage]:
    found = {}
    for attachment in Attachment.objects.filter(session=session_id, pk__in=ids).only("file"):
        with suppress(FileNotFoundError):
            found[str(attachment.pk)] = _spooled_file(attachment.file.name)
    return found


def _spooled_file(name: str | None) -> SpooledImage:
    image = _spooled.get(name)
    if not image:
        image = SpooledImage(read_file(name))
        if image.is_on_disk:
            _spooled.keep(name, image)
    return image
