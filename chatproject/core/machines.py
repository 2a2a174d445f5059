"""The machines that serve one database must agree on their keys and see the same files. A start checks that.

Each server keeps its machine's row fresh, and leaves a mark wherever the machines should meet: in the storage, in the
cache and among the tools' folders. One that cannot find another's mark does not share that place with it.
"""

import hashlib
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
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils.crypto import salted_hmac

from chatproject.core.data_dir import TOOL_FOLDERS
from chatproject.core.database import OUTAGES
from chatproject.core.storage import discard
from chatproject.models import Machine

logger = logging.getLogger(__name__)

BEAT_SECONDS = 15
GONE_AFTER = timedelta(seconds=3 * BEAT_SECONDS)
FORGOTTEN_AFTER = timedelta(days=30)
STALE_MARK_SECONDS = 300  # a network disk may report a time that is a minute old
MARKS = "machines/"  # in the storage, and among the tools' folders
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
        default_storage.listdir(MARKS)  # without the right to list, a missing file would look like a refusal
        default_storage.save(MARKS + _mark(this_machine()), ContentFile(b"mark"))  # which proves that we may write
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


def beat() -> None:
    _show_presence()
    _with_own_tool_folders[:] = [other.name for other in others() if not _is_marked(_tool_marks(), other)]


def leave() -> None:
    """If another process of this machine goes on, its next beat undoes this."""
    with suppress(*OUTAGES):
        Machine.objects.filter(name=this_machine()).update(seen_at=Now() - GONE_AFTER)


def require_servers_files() -> None:
    """For a command that reads or writes stored files. Raises ImproperlyConfigured or OSError."""
    for machine in running():
        if machine.name != this_machine():
            _require_same_files(machine)
        elif machine.uses_bucket != bool(settings.BUCKET):
            raise ImproperlyConfigured(
                f"STORAGE_URL is set for only one of this command and the running server. {_JUST_STOPPED}"
            )


def _require_same_key(other: Machine) -> None:
    if other.secret_key_digest != _secret_key_digest():
        raise ImproperlyConfigured(
            f"The server at {other} uses this database with another SECRET_KEY, so logins would not hold here. "
            f"Give every machine the same SECRET_KEY. A generated one is in DATA_DIR/secret.key. {_JUST_STOPPED}"
        )


def _require_same_files(other: Machine) -> None:
    if settings.BUCKET:
        is_shared = default_storage.exists(MARKS + _mark(other.name))
    else:
        is_shared = _is_marked(_disk_marks(), other)
    if not is_shared:
        raise ImproperlyConfigured(
            f"The server at {other} uses this database, but keeps its files in another place than this machine. "
            f"Give every machine the same STORAGE_URL, or share DATA_DIR between them. {_JUST_STOPPED}"
        )


def _warn_of_differences(other: Machine) -> None:
    if not cache.get(_mark(other.name)):  # no refusal, since Redis may just be down, and chats go on without it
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
    """Each new container has a new name."""
    for gone in Machine.objects.filter(seen_at__lt=Now() - FORGOTTEN_AFTER).exclude(name=this_machine()):
        discard(MARKS + _mark(gone.name))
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
    own = {"secret_key_digest": _secret_key_digest(), "uses_bucket": bool(settings.BUCKET), "settings": _alike()}
    Machine.objects.update_or_create(name=this_machine(), defaults=own | {"seen_at": Now()})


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
