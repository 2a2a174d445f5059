from typing import Any

from django.conf import settings
from django.core.files.storage import default_storage
from django.core.management import CommandError

from agents.management.base import DatabaseCommand
from chatproject.core.storage import MARKS, StoreError, all_names


class Command(DatabaseCommand):
    help = "Make the bucket forget the servers of another database, which must be out of use for good."

    def handle(self, **options: Any) -> None:
        if not settings.BUCKET:
            raise CommandError("STORAGE_URL is not set.")
        try:
            for mark in all_names(MARKS):
                default_storage.delete(mark)
        except StoreError as error:
            raise CommandError(str(error)) from None
        self.stdout.write(f"{default_storage} now belongs to this database. No stored file was changed.")
