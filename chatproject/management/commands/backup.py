from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError

from chatproject.backups import BackupError, back_up


class Command(BaseCommand):
    help = "Write the database, the uploads and the keys to one ZIP file. Servers can keep running."
    requires_system_checks: list[str] = []  # it must also work between an upgrade and its migration

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **options: Any) -> None:
        try:
            back_up(file)
        except (BackupError, DatabaseError, OSError) as error:
            raise CommandError(str(error)) from None
        self.stdout.write(f"Wrote {file}. It holds the keys too, so keep it as safe as the server.")
