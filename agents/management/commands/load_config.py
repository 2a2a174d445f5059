from typing import Any

from django.core.management import CommandError, CommandParser

from agents.config.loader import load_config
from agents.management.base import DatabaseCommand
from chatproject.core.yaml_files.reading import DocumentError


class Command(DatabaseCommand):
    help = "Create or update the LLM configs, services, knowledge, agents and triggers of a YAML file, all or nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE")
        parser.add_argument(
            "--override",
            metavar="REASON",
            default="",
            help="publish agents whose scripts have not passed, and record this reason",
        )
        parser.add_argument(
            "--dry-run",
            action="store_true",
            help="print the file's mistakes and what it would break, and change nothing",
        )

    def handle(self, *args: Any, file: str, override: str, dry_run: bool, **options: Any) -> None:
        try:
            report = load_config(file, override.strip(), dry_run)
        except DocumentError as error:
            raise CommandError(f"{error}\nNothing was changed.") from None
        for warning in report.warnings:
            self.stderr.write(warning, self.style.WARNING)
        if dry_run:
            self.stdout.write("The file can be loaded. Nothing was changed.")
            return
        for instance in report.loaded:
            self.stdout.write(f"Loaded {instance._meta.verbose_name} {str(instance)!r}")
