"""Stored files, which are on this machine's disk or in the bucket that STORAGE_URL names.

A bucket can be slow or down. So touch no stored file on the event loop, in a transaction, or in `query` or `transact`.
A file never changes, and its name is never used again.
"""

import logging
from collections.abc import Iterator
from functools import partial

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.utils.translation import gettext as _

from chatproject.core.database import DatabaseThreads, query
from chatproject.core.refusals import Unavailable
from chatproject.models import DiscardedFile

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 5
_BATCH = 100

# Apart from each other, so that downloads hold up no reply. They may also query the database.
turn_files = DatabaseThreads("turn-files", 16)
page_files = DatabaseThreads("page-files", 16)


class StoreError(OSError):
    """The bucket is down, or refuses us. It says nothing about the file. Its message is for administrators."""


def open_file(name: str | None) -> File:
    """For somebody who is waiting. Raises FileNotFoundError, or Unavailable with the cause in the log."""
    if not name:
        raise FileNotFoundError
    try:
        return default_storage.open(name)
    except StoreError as error:
        logger.error("A file could not be read: %s", error)
        raise Unavailable(_("The server cannot reach its stored files now. Try again later.")) from None


def read_file(name: str | None) -> bytes:
    with open_file(name) as file:
        return file.read()


def discard(name: str | None) -> None:
    """Have a file deleted if the current transaction commits. For a bucket that is only noted, so it cannot fail."""
    if not name:
        return
    if settings.BUCKET:
        DiscardedFile.objects.bulk_create([DiscardedFile(name=name)], ignore_conflicts=True)
    else:
        transaction.on_commit(partial(default_storage.delete, name))


def delete_discarded() -> int:
    """Deletes a batch, and returns its size. Several processes may do it at once. Raises StoreError."""
    names = list(DiscardedFile.objects.values_list("name", flat=True)[:_BATCH])
    for name in names:
        default_storage.delete(name)
    DiscardedFile.objects.filter(name__in=names).delete()
    return len(names)


async def sweep_discarded() -> None:
    try:
        while await query(DiscardedFile.objects.exists):
            await page_files.query(delete_discarded)
    except StoreError as error:
        logger.error("Files wait to be deleted: %s", error)


def all_names(folder: str = "") -> Iterator[str]:
    """Of everything in the storage, whether or not a row names it."""
    try:
        folders, files = default_storage.listdir(folder)
    except FileNotFoundError:  # a disk on which nothing has been stored
        return
    for name in files:
        yield folder + name
    for name in folders:
        yield from all_names(f"{folder}{name}/")
