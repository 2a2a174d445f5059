import os
import sys
from typing import Any

from django.core.management import CommandError, CommandParser

from agents.management.base import DatabaseCommand
from conversations.audit.export import as_line
from conversations.audit.selection import Selection
from conversations.models.audit import Kind, Outcome


class Command(DatabaseCommand):
    help = "Print the audit record as JSON lines, oldest first."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--since", metavar="WHEN", help="a day or a time: 2027-01-31 or 2027-01-31T09:00:00Z")
        parser.add_argument("--until", metavar="WHEN", help="likewise. A day counts to its end")
        parser.add_argument("--person", metavar="USERNAME", help="what they did or decided, or what concerns them")
        parser.add_argument("--agent", metavar="SLUG")
        parser.add_argument("--service", metavar="NAME")
        parser.add_argument("--tool", metavar="NAME")
        parser.add_argument("--kind", choices=Kind.values)
        parser.add_argument("--outcome", choices=Outcome.values)
        parser.add_argument("--session", metavar="ID", help="the number of a chat")

    def handle(self, *args: Any, **options: Any) -> None:
        selection = Selection(options)
        if not selection.is_valid():
            raise CommandError("\n".join(f"--{name}: {errors[0]}" for name, errors in selection.errors.items()))
        try:
            for entry in selection.oldest_first():
                self.stdout.write(as_line(entry))
            self.stdout.flush()
        except BrokenPipeError:  # as under `| head`. Python would meet it again when it flushes at its exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(1)
