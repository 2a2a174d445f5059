"""One ZIP file with all that an installation needs: the database, the uploads, the tools' files and the keys."""

import logging
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import connection

from chatproject.core import machines
from chatproject.core.data_dir import TOOL_FOLDERS
from chatproject.core.encryption import key_texts
from chatproject.core.environment import child_environment
from chatproject.core.storage import MARKS, StoreError, all_names, is_store_working
from chatproject.core.text import storable
from chatproject.models import Machine

logger = logging.getLogger(__name__)

UPLOADS = "uploads"
DATABASE_FILES = {"sqlite": "database.sqlite3", "postgresql": "database.pgdump"}


class BackupError(Exception):
    pass


def back_up(target: Path) -> set[str]:
    """Safe while servers run. `target` appears only once it is whole, and only its owner can read it.

    Returns the names of the stored files that it holds.
    """
    if target.exists():
        raise BackupError(f"{target} exists already. Choose another name.")
    if Machine._meta.db_table in connection.introspection.table_names():
        machines.require_servers_files()
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        database, draft = Path(scratch, DATABASE_FILES[connection.vendor]), Path(scratch, "draft")
        _dump_database(database)
        draft.touch(mode=0o600)
        with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            archive.write(database, database.name)
            # After the database, so that every key and file that it refers to is here.
            archive.writestr("secret.key", settings.SECRET_KEY)
            archive.writestr("encryption.key", "".join(f"{key}\n" for key in reversed(key_texts())))
            names, failed = _add_stored_files(archive)
            _add_tool_folders(archive)
        draft.rename(target)
    if failed:
        raise BackupError(f"Wrote {target}, but without {len(failed)} of the files, which the bucket would not give.")
    return names


def _add_stored_files(archive: ZipFile) -> tuple[set[str], set[str]]:
    """By listing them, since the models may be newer than the database."""
    added, failed = set(), set()
    for name in all_names():
        if name.startswith(MARKS):
            continue
        try:
            with default_storage.open(name) as file, archive.open(f"{UPLOADS}/{name}", "w", force_zip64=True) as entry:
                shutil.copyfileobj(file, entry)
            added.add(name)
        except FileNotFoundError:
            pass  # its chat was deleted just now
        except StoreError as error:
            if not is_store_working():
                raise
            logger.error("%s could not be fetched: %s", name, error)
            failed.add(name)
    return added, failed


def _add_tool_folders(archive: ZipFile) -> None:
    """Plain files only: a link may lead anywhere, and a browser leaves sockets."""
    root = settings.DATA_DIR / TOOL_FOLDERS
    for folder, _folders, names in os.walk(root):
        for path in (Path(folder, name) for name in names):
            with suppress(FileNotFoundError):
                if path.is_file() and not path.is_symlink() and path.parent != root / MARKS:
                    archive.write(path, storable(str(path.relative_to(settings.DATA_DIR))))


def restore(source: Path) -> None:
    """Into an empty database only, so that it never overwrites anything. The database goes in last."""
    if connection.introspection.table_names():
        raise BackupError("This database is not empty. Restore into a new DATA_DIR, or a new database.")
    # Two installations with the same files would each delete what the other still needs.
    if settings.BUCKET and any(all_names(MARKS)):
        raise BackupError(f"{default_storage} has served an installation. Put another bucket or folder in STORAGE_URL.")
    if machines.is_data_dir_in_use():
        raise BackupError(
            f"A server is using {settings.DATA_DIR}. Restore into another DATA_DIR, or stop that server for good. "
            "If it has just been killed, try again in a minute."
        )
    with tempfile.TemporaryDirectory(dir=settings.DATA_DIR) as scratch:
        unpacked = Path(scratch)
        database = _unpack(source, unpacked)
        _check_keys((unpacked / "encryption.key").read_text().split())
        for name in ("secret.key", "encryption.key"):
            _replace_key(unpacked / name, settings.DATA_DIR / name)
        _restore_stored_files(unpacked / UPLOADS)
        _replace_tool_folders(unpacked / TOOL_FOLDERS, settings.DATA_DIR / TOOL_FOLDERS)
        _load_database(database)


def _unpack(source: Path, folder: Path) -> Path:
    try:
        with ZipFile(source) as archive:
            archive.extractall(folder)
    except BadZipFile as error:
        raise BackupError(f"{source} is damaged, or is not a backup: {error}.") from None
    for path in folder.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
    vendor = next((vendor for vendor, name in DATABASE_FILES.items() if (folder / name).exists()), None)
    if not vendor:
        raise BackupError(f"{source} is not a backup: it holds no database.")
    if vendor != connection.vendor:
        raise BackupError(f"{source} is a backup of {vendor}, but DATABASE_URL selects {connection.vendor}.")
    return folder / DATABASE_FILES[vendor]


def _restore_stored_files(folder: Path) -> None:
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        name = path.relative_to(folder).as_posix()
        default_storage.delete(name)  # that of an earlier try, beside which a disk would choose another name
        with path.open("rb") as file:
            default_storage.save(name, File(file))
        path.unlink()  # or the disk would need room for everything twice


def _check_keys(needed: list[str]) -> None:
    if settings.ENCRYPTION_KEYS and not set(needed) <= set(settings.ENCRYPTION_KEYS):
        raise BackupError("ENCRYPTION_KEYS lacks a key of this backup. Unset it, or add those in its encryption.key.")


def _replace_key(new: Path, current: Path) -> None:
    # The same DATA_DIR may have served another database, which still needs the key that is there now.
    if current.exists() and current.read_text().split() != new.read_text().split():
        handle, kept = tempfile.mkstemp(prefix=f"{current.name}.replaced-", dir=current.parent)
        os.close(handle)
        current.replace(kept)
    new.replace(current)


def _replace_tool_folders(new: Path, current: Path) -> None:
    # The folders there now may be those of later users, whose ids the restored database will give out again.
    if current.exists():
        current.replace(tempfile.mkdtemp(prefix=f"{current.name}.replaced-", dir=current.parent))
    if new.exists():
        new.replace(current)


def _dump_database(target: Path) -> None:
    if connection.vendor == "postgresql":
        _run_postgresql("pg_dump", "--format=custom", f"--file={target}")
    else:
        connection.ensure_connection()
        with closing(sqlite3.connect(target)) as copy:
            connection.connection.backup(copy)


def _load_database(source: Path) -> None:
    if connection.vendor == "postgresql":
        _run_postgresql("pg_restore", "--single-transaction", "--no-owner", "--no-privileges", str(source))
    else:
        with closing(sqlite3.connect(source)) as copy:
            copy.backup(connection.connection)


def _run_postgresql(program: str, *options: str) -> None:
    (_psql, *login, name), secrets = connection.client.settings_to_cmd_args_env(connection.settings_dict, [])
    command = [program, *login, f"--dbname={name}", *options]
    try:
        subprocess.run(command, env=child_environment() | (secrets or {}), capture_output=True, text=True, check=True)
    except FileNotFoundError:
        raise BackupError(f"{program} is not on the PATH. Install PostgreSQL's client programs.") from None
    except subprocess.CalledProcessError as error:
        raise BackupError(error.stderr.strip()) from None
