import os
import signal
import sys
import threading
from contextlib import suppress
from typing import Any

from django.core.management import CommandError, CommandParser

from agents.knowledge import ingestion
from agents.management.base import DatabaseCommand
from agents.models import Document
from chatproject.core.storage import StoreError

# Its reader has the lowest priority. This process takes SQLite's lock, which a starved one would keep from chats.
NICENESS = 5


class Command(DatabaseCommand):
    help = "Read the files that wait in knowledge bases, and end. A server runs this by itself."
    uses_files = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--for-server", action="store_true", help="give way to chats, and end when stdin does")

    def handle(self, *args: Any, for_server: bool, **options: Any) -> None:
        if for_server:
            _serve_the_server()
        with suppress(KeyboardInterrupt):
            try:
                ingestion.read_waiting(Document.objects.all())
            except StoreError as error:
                raise CommandError(f"{error} The files of knowledge bases wait.") from None
            ingestion.delete_removed(Document.objects.all())


def _serve_the_server() -> None:
    def end_with_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    if sys.platform != "win32":
        os.nice(NICENESS)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=end_with_input, daemon=True).start()
