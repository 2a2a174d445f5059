"""The machines that serve one database must agree on their keys and see the same files. A start checks that.

Each server keeps its machine's row fresh, and leaves a mark wherever the machines should meet: in the storage, in the
cache and among the tools' folders. One that cannot find another's mark does not share that place with it.
A mark in a bucket also counts the beats, which tells whether that server has our database or a copy of it.
"""

import hashlib
import json
import logging
import socket
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.core.cache import cache
from django.core.exceptions import ImproperlyConfigured
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.db.models import F, QuerySet
from django.db.models.functions import Now
from django.utils.crypto import salted_hmac

from chatproject.core.data_dir import TOOL_FOLDERS
from chatproject.core.database import OUTAGES
from chatproject.core.storage import MARKS, StoreError, require_own_bucket
from chatproject.models import Machine

logger = logging.getLogger(__name__)

BEAT_SECONDS = 15
GONE_AFTER = timedelta(seconds=3 * BEAT_SECONDS)
FORGOTTEN_AFTER = timedelta(days=1)  # soon, since every mark in a bucket is read before files are deleted
STALE_MARK_SECONDS = 300  # a network disk may report a time that is a minute old
LOST_BEATS = 4  # a database that fails over to its replica may forget this many
# These may differ for a while, as when one is changed and the machines are restarted in turn.
ALIKE = ("PUBLIC_URL", "TIME_ZONE", "LOCAL_MODEL", "FILES_LANGUAGE")

_JUST_STOPPED = "If that server has just been killed, try again in a minute."

_with_own_tool_folders: list[str] = []  # other machines, as of the last beat


def this_machine() -> str:
    """Two data directories on one host count as two machines."""
    return f"{socket.gethostname()}:{settings.DATA_DIR}"


def running() -> QuerySet[Machine]:
    machines = Machine.objects.filter(seen_at__gt=Now() - GONE_AFTER).order_by("name")
    if connection.vendor == "sqlite":  # any other row came along when the file was copied
        return machines.filter(name=this_machine())
    return machines


def others() -> list[Machine]:
    return list(running().exclude(name=this_machine()))


def machines_with_own_tool_folders() -> list[str]:
    return _with_own_tool_folders


def join() -> None:
    """For a server that starts. Raises ImproperlyConfigured, or OSError if the storage cannot be used."""
    if settings.BUCKET:
        require_own_bucket(lost_beats=LOST_BEATS)
        _mark_bucket()  # which proves that we may write
    with suppress(*OUTAGES):  # a database whose disk is full must not keep a server from starting
        _forget_gone_machines()
        beat()  # before the look at the others, so that of two which start together one at least sees the other
    try:
        for other in others():
            _require_same_key(other)
            _require_same_files(other)
            _warn_of_differences(other)
    except (ImproperlyConfigured, OSError):
        leave()
        raise


def knows_bucket() -> bool:
    """Whether a server has used the bucket at this address, so that its silence is an outage and no typing mistake."""
    return Machine.objects.filter(bucket=_bucket()).exists()


def beat() -> None:
    _show_presence()
    _with_own_tool_folders[:] = [other.name for other in others() if not _is_marked(_tool_marks(), other)]


def renew_bucket_mark() -> None:
    """Apart from the beat, which a bucket that hangs must not delay."""
    with suppress(StoreError):  # whatever needs a file logs the cause
        _mark_bucket()


def leave() -> None:
    """If another process of this machine goes on, its next beat undoes this."""
    with suppress(*OUTAGES):
        Machine.objects.filter(name=this_machine()).update(seen_at=Now() - GONE_AFTER)
    with suppress(OSError):
        (_tool_marks() / _mark(this_machine())).unlink()


def is_data_dir_in_use() -> bool:
    """By a server on PostgreSQL, whichever database it has."""
    return any(time.time() - mark.stat().st_mtime < GONE_AFTER.total_seconds() for mark in _tool_marks().glob("*"))


def require_servers_files() -> None:
    """For a command that reads or writes stored files. Raises ImproperlyConfigured or OSError."""
    for machine in running():
        if machine.name != this_machine():
            _require_same_files(machine)
        elif bool(machine.bucket) != bool(settings.BUCKET):
            raise ImproperlyConfigured(
                f"STORAGE_URL is set for only one of this command and the running server. {_JUST_STOPPED}"
            )


def _require_same_key(other: Machine) -> None:
    """A key that somebody has set may differ while it is changed. One that a machine made for itself is a mistake."""
    if other.secret_key_digest == _secret_key_digest():
        return
    problem = f"The server at {other} uses this database with another SECRET_KEY, so logins would not hold at both."
    if settings.IS_SECRET_KEY_GENERATED and settings.BUCKET:
        raise ImproperlyConfigured(
            f"{problem} Set the same SECRET_KEY on every machine. "
            f"A generated one is in DATA_DIR/secret.key. {_JUST_STOPPED}"
        )
    logger.warning("%s Restart every server with the same one.", problem)


def _require_same_files(other: Machine) -> None:
    if settings.BUCKET:
        is_shared = default_storage.exists(MARKS + _mark(other.name))
    else:
        is_shared = _is_marked(_disk_marks(), other)
    if not is_shared:
        raise ImproperlyConfigured(
            f"The server at {other} uses this database, but keeps its files in another place than this machine. "
            "Give every machine the same STORAGE_URL, or share DATA_DIR between them. "
            f"If you are moving the files, stop every server first. {_JUST_STOPPED}"
        )


def _warn_of_differences(other: Machine) -> None:
    # No refusal, since Redis may just be down, and chats go on without it. Its names depend on the key.
    if other.secret_key_digest == _secret_key_digest() and not cache.get(_mark(other.name)):
        logger.warning("The server at %s does not share a Redis with this one. Give both the same REDIS_URL.", other)
    for name, value in _alike().items():
        if (theirs := other.settings.get(name, value)) != value:
            logger.warning("%s is %r here, but %r at %s. Give both the same.", name, value, theirs, other)
    if not _is_marked(_tool_marks(), other):
        logger.warning(
            "The server at %s has its own DATA_DIR/%s. What a stdio service saves stays on the machine that ran it, "
            "and services that use {{user.folder}} will not start. To use those, share that folder.",
            other,
            TOOL_FOLDERS,
        )


def _forget_gone_machines() -> None:
    """Each new container has a new name. One whose mark is in another bucket stays, since we may go back there."""
    old = Machine.objects.filter(seen_at__lt=Now() - FORGOTTEN_AFTER, bucket__in=["", _bucket()])
    for gone in old.exclude(name=this_machine()):
        default_storage.delete(MARKS + _mark(gone.name))  # first, since a mark without a row is a stranger's
        gone.delete()


def _show_presence() -> None:
    """The marks come first, since others look for them as soon as they see the row."""
    if connection.vendor != "sqlite":
        cache.set(_mark(this_machine()), True, GONE_AFTER.total_seconds())
        for folder in [_tool_marks()] if settings.BUCKET else [_tool_marks(), _disk_marks()]:
            with suppress(OSError):  # the data directory may be read-only on purpose, or full
                folder.parent.mkdir(mode=0o700, exist_ok=True)
                folder.mkdir(mode=0o700, exist_ok=True)
                (folder / _mark(this_machine())).touch(mode=0o600)
    own = {"secret_key_digest": _secret_key_digest(), "bucket": _bucket(), "settings": _alike(), "seen_at": Now()}
    Machine.objects.update_or_create(own | {"beats": F("beats") + 1}, own | {"beats": 1}, name=this_machine())


def _mark_bucket() -> None:
    beats = Machine.objects.filter(name=this_machine()).values_list("beats", flat=True).first() or 0
    default_storage.save(MARKS + _mark(this_machine()), ContentFile(json.dumps({this_machine(): beats}).encode()))


def _bucket() -> str:
    return str(default_storage) if settings.BUCKET else ""


def _is_marked(folder: Path, machine: Machine) -> bool:
    """An old mark is one that came along when the folder was copied."""
    try:
        return time.time() - (folder / _mark(machine.name)).stat().st_mtime < STALE_MARK_SECONDS
    except OSError:
        return False


def _tool_marks() -> Path:
    return Path(settings.DATA_DIR, TOOL_FOLDERS, MARKS)


def _disk_marks() -> Path:
    return Path(settings.MEDIA_ROOT, MARKS)


def _mark(machine: str) -> str:
    return f"machine-{hashlib.sha256(ascii(machine).encode()).hexdigest()[:16]}"


def _secret_key_digest() -> str:
    return salted_hmac(__name__, "", algorithm="sha256").hexdigest()[:16]


def _alike() -> dict[str, str]:
    return {name: getattr(settings, name) for name in ALIKE}
