"""Stored files, which are on this machine's disk or in the bucket that STORAGE_URL names.

A bucket can be slow or down. So touch no stored file on the event loop, in a transaction, or in `query` or `transact`.
A file never changes, and its name is never used again.
"""

import json
import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.utils.translation import gettext as _

from chatproject.core.database import DatabaseThreads, query
from chatproject.core.refusals import Unavailable
from chatproject.models import DiscardedFile, Machine

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 5
_BATCH = 100
MARKS = "machines/"  # where servers show themselves. See chatproject/core/machines.py

# Apart from each other, so that downloads hold up no reply. They may also query the database.
turn_files = DatabaseThreads("turn-files", 16)
page_files = DatabaseThreads("page-files", 16)


class StoreError(OSError):
    """The bucket is down, or refuses us. Its message is for administrators."""


class StoreDown(StoreError):
    """It does not answer, or reports a fault of its own."""


class BucketTaken(StoreError):
    """Another database names the same files."""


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
    """Deletes a batch, and returns how many that was. Several processes may do it at once.

    Raises StoreError if it can delete none, so a file that always fails holds up no other.
    """
    names = list(DiscardedFile.objects.values_list("name", flat=True)[:_BATCH])
    if names:
        require_own_bucket()
    deleted, failure = [], None
    for name in names:
        try:
            default_storage.delete(name)
            deleted.append(name)
        except StoreError as error:
            failure = error
            if isinstance(error, StoreDown) and not is_store_working():
                break
    if failure and not deleted:
        raise failure
    DiscardedFile.objects.filter(name__in=deleted).delete()
    return len(deleted)


async def sweep_discarded() -> None:
    try:
        while await query(DiscardedFile.objects.exists):
            await page_files.query(delete_discarded)
    except StoreError as error:
        logger.error("Files wait to be deleted: %s", error)


def bucket_marks() -> dict[str, int]:
    """The machines that have used the bucket, each with its count of beats. Raises StoreError."""
    marks: dict[str, int] = {}
    for name in all_names(MARKS) if settings.BUCKET else ():
        with suppress(FileNotFoundError, ValueError), default_storage.open(name) as mark:
            marks |= json.load(mark)
    return marks


def require_own_bucket(*, lost_beats: int = 0) -> None:
    """Raises BucketTaken if a server has used the bucket with another database, such as the one that ours is a copy of.

    A beat is counted in the database first, so a mark that is ahead of ours was made for another.
    """
    marks = bucket_marks()
    counted = dict(Machine.objects.values_list("name", "beats"))
    for machine, beats in marks.items():
        if beats > counted.get(machine, 0) + lost_beats:
            raise BucketTaken(
                f"The server at {machine} has used {default_storage} with another database, or a newer copy of this "
                "one, and each would delete files that the other needs. Put another bucket or folder in STORAGE_URL. "
                "If that database is out of use for good, run `claim_bucket`."
            )


def is_store_working() -> bool:
    """After a StoreError, whether that was about one file only."""
    try:
        bucket_marks()
    except StoreError:
        return False
    return True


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
