from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError, call_command
from django.db import DatabaseError

from chatproject.backups import BackupError, restore
from chatproject.models import Machine
from conversations.models.trigger import Pause, Trigger, pause_triggers


class Command(BaseCommand):
    help = "Restore a backup into an empty installation, and migrate it to this version."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **options: Any) -> None:
        try:
            restore(file)
        except (BackupError, DatabaseError, OSError) as error:
            raise CommandError(str(error)) from None
        call_command("migrate", verbosity=0)
        Machine.objects.all().delete()  # they serve the database that was backed up
        self.stdout.write(f"Restored {file}.")
        # The backup knows nothing of the times that have fired since, and may be a copy beside the real installation.
        if paused := pause_triggers(Trigger.objects.all(), Pause.RESTORED):
            self.stdout.write(f"Triggers paused: {paused}. Resume them in the admin, under Triggers.")
