"""Moves stored files between this machine's disk and the bucket. Any step can be cut off and done again.

A file never changes, so one of the same size on both sides has been copied. Its bytes are compared when it is copied,
and again just before its original is deleted.
"""

import hashlib
import logging
from collections.abc import Iterator
from enum import Enum
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.files.storage import FileSystemStorage, Storage, default_storage
from django.db import connection
from django.db.models import FileField, QuerySet

from chatproject.core.storage import MARKS, require_own_bucket

logger = logging.getLogger(__name__)

SAMPLE = 5  # files of each kind that a start looks for


class Outcome(Enum):
    COPIED = "copied"
    THERE = "there already"
    MISSING = "in neither place"
    DIFFERENT = "different in the two places"


def named_files() -> set[str]:
    return {name for names in _name_columns() for name in names}


def _name_columns() -> Iterator[QuerySet]:
    for model in apps.get_models():
        for field in model._meta.local_fields:
            if isinstance(field, FileField):
                yield model._base_manager.filter(**{f"{field.name}__gt": ""}).values_list(field.name, flat=True)


def require_moved_files() -> None:
    """For a start with STORAGE_URL. The newest files are those that a copy beside running servers has missed."""
    disk = FileSystemStorage()
    if not any(path.is_file() for path in Path(settings.MEDIA_ROOT).rglob("*") if path.parent.name + "/" != MARKS):
        return  # finding the newest reads whole tables
    for names in _name_columns():
        if not hasattr(names.model, "created_at"):
            continue
        for name in names.order_by("-created_at")[:SAMPLE]:
            if disk.exists(name) and not default_storage.exists(name):
                raise ImproperlyConfigured(
                    f"Some files are in {settings.MEDIA_ROOT} and not yet in the bucket. Run `move_files to-bucket`."
                )


def warn_if_files_are_elsewhere() -> None:
    """No refusal, since they may be lost for good, and the chats are still of use."""
    sample = [name for names in _name_columns() for name in names.order_by()[:SAMPLE]]
    if sample and not any(map(default_storage.exists, sample)):
        place = default_storage if settings.BUCKET else settings.MEDIA_ROOT
        logger.warning("This database's files do not seem to be in %s. Check STORAGE_URL and DATA_DIR.", place)


class Move:
    def __init__(self, *, to_bucket: bool) -> None:
        disk = FileSystemStorage()
        self.source: Storage = disk if to_bucket else default_storage
        self.target: Storage = default_storage if to_bucket else disk
        # What has been copied, since nothing else would lead to the copy of a file whose chat is then deleted.
        # To another database, all these files would look deleted, so each has a list of its own.
        places = [str(default_storage), *(str(connection.settings_dict[part]) for part in ("HOST", "PORT", "NAME"))]
        key = hashlib.sha256(ascii(places).encode()).hexdigest()[:8]
        self._journal = Path(settings.DATA_DIR, f"moved-files-{key}.txt")

    def begin(self) -> list[str]:
        """Returns the files to move, and deletes from both places those that were deleted since an earlier run."""
        require_own_bucket()  # it also meets a missing bucket, which would otherwise look like an empty one
        earlier = set(self._journal.read_text().splitlines()) if self._journal.exists() else set()
        names = named_files()
        for name in earlier - names:
            self.source.delete(name)
            self.target.delete(name)
        draft = self._journal.with_suffix(".draft")
        draft.touch(mode=0o600)
        draft.write_text("".join(f"{name}\n" for name in names))
        draft.replace(self._journal)
        return sorted(names)

    def finish(self) -> None:
        """Once every original has been deleted."""
        self._journal.unlink(missing_ok=True)

    def copy(self, name: str) -> Outcome:
        size, size_there = _size(self.source, name), _size(self.target, name)
        if size is None:
            return Outcome.MISSING if size_there is None else Outcome.THERE
        if size == size_there:
            return Outcome.THERE
        if size_there is not None:
            if size_there > size:  # so it is no copy that was cut off, and it may be the only whole one
                return Outcome.DIFFERENT
            self.target.delete(name)
        try:
            with self.source.open(name) as original:
                self.target.save(name, original)
        except FileNotFoundError:  # its chat was deleted just now
            return Outcome.MISSING
        if not self._is_same(name):
            self.target.delete(name)
            return Outcome.DIFFERENT
        return Outcome.COPIED

    def delete_original(self, name: str) -> bool:
        """False if it is kept, since its copy differs."""
        if self.source.exists(name) and not self._is_same(name):
            return False
        self.source.delete(name)
        return True

    def _is_same(self, name: str) -> bool:
        try:
            return _digest(self.source, name) == _digest(self.target, name)
        except FileNotFoundError:
            return False


def _size(storage: Storage, name: str) -> int | None:
    try:
        return storage.size(name)
    except FileNotFoundError:
        return None


def _digest(storage: Storage, name: str) -> bytes:
    digest = hashlib.sha256()
    with storage.open(name) as file:
        for chunk in file.chunks():
            digest.update(chunk)
    return digest.digest()
