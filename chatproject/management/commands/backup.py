from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError

from chatproject.backups import BackupError, back_up
from chatproject.file_moves import named_files


class Command(BaseCommand):
    help = "Write the database, the uploads and the keys to one ZIP file. Servers can keep running."
    requires_system_checks: list[str] = []  # it must also work between an upgrade and its migration

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **options: Any) -> None:
        try:
            named = _named_files()
            missing = (named - back_up(file)) & _named_files()  # not those that were deleted meanwhile
        except (BackupError, DatabaseError, ImproperlyConfigured, OSError) as error:
            raise CommandError(str(error)) from None
        self.stdout.write(f"Wrote {file}. It holds the keys too, so keep it as safe as the server.")
        if missing:
            self.stderr.write(
                f"Files that it lacks, since they are not in the storage: {len(missing)} of {len(named)}, "
                f"such as {min(missing)}. Check that DATA_DIR and STORAGE_URL are those of the servers."
            )


def _named_files() -> set[str]:
    try:
        return named_files()
    except DatabaseError:  # it is not migrated yet
        return set()
