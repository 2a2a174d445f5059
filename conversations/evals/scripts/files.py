"""The files that a script attaches. They go the way of any upload."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from django.core.files import File
from django.core.files.base import ContentFile
from django.utils.translation import gettext as _

from agents.files.encodings import language_of
from chatproject.accounts.models import User
from chatproject.core.background import spawn, translated_in_thread
from chatproject.core.database import release_connection
from chatproject.core.refusals import NotFound
from conversations.chats.uploads import check_size, discard_unsent, store_upload
from conversations.evals.scripts.needs import ReadFile


def file_beside(script: Path, name: str) -> ReadFile:
    """Only for a script that is a file itself. Whoever runs one has a shell, unlike the author of a stored script."""
    path = script.parent / name
    try:
        if not path.is_file():
            raise NotFound(_("There is no file %s.") % path)
        path.open("rb").close()
        check_size(path.name, path.stat().st_size)
    except OSError as error:
        raise NotFound(f"{path}: {error.strerror}.") from None
    return partial(_read, path)


def _read(path: Path) -> File:
    try:
        return ContentFile(path.read_bytes(), path.name)
    except OSError as error:
        raise NotFound(f"{path}: {error.strerror}.") from None


@asynccontextmanager
async def uploaded(user: User, files: Sequence[ReadFile]) -> AsyncIterator[list[uuid.UUID]]:
    """Raises Refusal. Those that have not been sent by the end are deleted."""
    ids: list[uuid.UUID] = []
    try:
        for read in files:
            ids.append(await translated_in_thread(_upload, user, read))
        yield ids
    finally:
        await asyncio.shield(spawn(discard_unsent(ids)))


def _upload(user: User, read: ReadFile) -> uuid.UUID:
    try:
        # The turn refuses an image if the model that is to answer sees none.
        return store_upload(user, read(), llm_sees_images=True, language=language_of()).pk
    finally:
        release_connection()
