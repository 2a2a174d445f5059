"""The base of the project's management commands."""

from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, CommandError
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from agents.models import KeyCheck
from chatproject.core.machines import require_servers_files


def require_ready_database() -> None:
    """Raise CommandError unless the database is reachable, migrated and encrypted with our key."""
    try:
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            raise CommandError("The database is not up to date. Run the `migrate` command first.")
        KeyCheck.verify()
    except OperationalError as error:
        raise CommandError(f"Cannot open the database: {error}") from error
    except ImproperlyConfigured as error:
        raise CommandError(str(error)) from error


class DatabaseCommand(BaseCommand):
    """A command that refuses to start, with the cause and no traceback, on a database it cannot use."""

    uses_files = False  # if so, it also refuses a storage other than that of the running servers

    def check(self, *args: Any, **kwargs: Any) -> None:
        # Django's own checks import every view and both SDKs, which would add seconds to each command.
        require_ready_database()
        if self.uses_files:
            try:
                require_servers_files()
            except (ImproperlyConfigured, OSError) as error:
                raise CommandError(str(error)) from None
