from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.utils import timezone

from agents.management.base import DatabaseCommand
from chatproject.core.deletion import delete_in_batches
from chatproject.core.storage import StoreError, delete_discarded
from conversations.audit.retention import delete_records, expired_records
from conversations.chats import retention
from conversations.chats.deletion import closed_chats

MAX_DAYS = 36_500


class Command(DatabaseCommand):
    help = (
        "Delete chats unused for RETENTION_DAYS, audit records older than AUDIT_RETENTION_DAYS, "
        "uploads that were never sent, and expired logins. Usage stays."
    )
    uses_files = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="Count what would go, and delete nothing.")

    def handle(self, *args: Any, dry_run: bool, **options: Any) -> None:
        days, audit_days = _days("RETENTION_DAYS", "chat"), _days("AUDIT_RETENTION_DAYS", "record")
        cutoff = timezone.now() - timedelta(days)
        if not days:
            self.stdout.write("RETENTION_DAYS is 0, so every chat is kept.")
        elif dry_run:
            chats = retention.expired_chats(cutoff)
            self.stdout.write(f"Chats to delete: {chats.count()} ({chats.filter(is_pinned=True).count()} pinned)")
        else:
            self.stdout.write(f"Chats deleted: {retention.delete_chats(cutoff)}")
            retention.forget_errors(cutoff)
        for name, rows in ("Unsent uploads", retention.stale_uploads()), ("Expired logins", retention.expired_logins()):
            total = rows.count()
            if dry_run:
                self.stdout.write(f"{name} to delete: {total}")
            else:
                delete_in_batches(rows)
                self.stdout.write(f"{name} deleted: {total}")
        if not dry_run:
            delete_in_batches(closed_chats())  # those whose deletion was interrupted
        self.apply_to_audit(audit_days, dry_run)
        try:
            while not dry_run and delete_discarded():
                pass
        except StoreError as error:
            raise CommandError(f"{error} A server, or the next run, deletes the files that are left.") from None

    def apply_to_audit(self, days: int, dry_run: bool) -> None:
        cutoff = timezone.now() - timedelta(days)
        if not days:
            self.stdout.write("AUDIT_RETENTION_DAYS is 0, so every audit record is kept.")
        elif dry_run:
            self.stdout.write(f"Audit records to delete: {expired_records(cutoff).count()}")
        else:
            self.stdout.write(f"Audit records deleted: {delete_records(cutoff)}")


def _days(setting: str, what: str) -> int:
    days: int = getattr(settings, setting)
    if not 0 <= days <= MAX_DAYS:
        raise CommandError(f"{setting} is {days}. Set it from 1 to {MAX_DAYS}, or to 0 to keep every {what}.")
    return days
