from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError

from agents.config.key_rotation import add_key_to_file, reencrypt_all
from agents.management.base import DatabaseCommand
from chatproject.core import machines


class Command(DatabaseCommand):
    help = "Encrypt every stored secret with a new key. It is safe to interrupt, and to run again."

    def handle(self, *args: Any, **options: Any) -> None:
        if len(settings.ENCRYPTION_KEYS) == 1:
            raise CommandError(
                "ENCRYPTION_KEYS holds one key. Put a new one (`openssl rand -base64 32`) and a comma before it, "
                "restart every server, and run this again."
            )
        if not settings.ENCRYPTION_KEYS and settings.BUCKET and (others := machines.others()):
            raise CommandError(
                f"The server at {others[0]} would not get a key that is added to this machine's encryption.key. "
                "List that file's keys in ENCRYPTION_KEYS on every machine, newest first, and run this again."
            )
        try:
            if not settings.ENCRYPTION_KEYS:
                add_key_to_file()
            moved = reencrypt_all()
        except (OSError, ImproperlyConfigured) as error:
            raise CommandError(str(error)) from error
        self.stdout.write(f"Values moved to the newest key: {moved}. {_next_step(moved)}")


def _next_step(moved: int) -> str:
    if not settings.ENCRYPTION_KEYS:
        return f"Back up {settings.ENCRYPTION_KEY_FILE} again. It keeps the older keys, which older backups need."
    if moved:
        return "Keep the older keys until every server has been restarted and another run moves nothing."
    return "The older keys can leave ENCRYPTION_KEYS. Older backups still need them."
