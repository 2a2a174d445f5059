import os
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from django.conf import settings
from django.core.management import CommandError
from rich.console import Console
from rich.progress import track

from agents.management.base import DatabaseCommand
from chatproject.core import machines
from chatproject.core.database import OUTAGES
from chatproject.core.storage import BucketTaken
from chatproject.file_moves import Move, Outcome, named_files

T = TypeVar("T")

AT_ONCE = 8  # most files are small, and their time is the round trip


class Command(DatabaseCommand):
    help = "Copy the stored files between DATA_DIR and the bucket that STORAGE_URL names. Safe to stop and to repeat."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("direction", choices=["to-bucket", "to-disk"])
        parser.add_argument("--delete", action="store_true", help="also delete each original whose copy is the same")

    def handle(self, *, direction: str, delete: bool, **options: Any) -> None:
        to_bucket = direction == "to-bucket"
        if not settings.BUCKET:
            raise CommandError("Set STORAGE_URL for this command, whichever way the files go.")
        servers = machines.running()
        users_of_originals = servers.filter(bucket="") if to_bucket else servers.exclude(bucket="")
        if delete and (machine := users_of_originals.first()):
            raise CommandError(
                f"The server at {machine} still uses the originals, so nothing was done. "
                f"Restart it {'with' if to_bucket else 'without'} STORAGE_URL first."
            )
        try:
            move = Move(to_bucket=to_bucket)
            outcomes = self.work(move, delete)
        except KeyboardInterrupt:
            raise CommandError("Stopped. Run it again to carry on.", returncode=130) from None
        except BucketTaken as error:
            raise CommandError(str(error)) from None
        except (OSError, *OUTAGES) as error:
            raise CommandError(f"{error}\nNothing is lost. Run it again to carry on.") from None
        self.report(outcomes)
        if delete:
            move.finish()
            self.stdout.write("The originals are deleted.")
        else:
            self.stdout.write("The originals are kept. Once the servers use the copies, run this again with --delete.")

    def work(self, move: Move, delete: bool) -> dict[str, Outcome]:
        outcomes = _for_each(move.begin(), move.copy, "Copying")
        if delete:
            if hasattr(os, "sync"):
                os.sync()  # a copy on the disk may be only in memory yet
            copied = [name for name, outcome in outcomes.items() if outcome in (Outcome.COPIED, Outcome.THERE)]
            for name, is_deleted in _for_each(copied, move.delete_original, "Comparing and deleting").items():
                if not is_deleted:
                    outcomes[name] = Outcome.DIFFERENT
        remaining = named_files()
        return {name: outcome for name, outcome in outcomes.items() if name in remaining}

    def report(self, outcomes: dict[str, Outcome]) -> None:
        for name, outcome in outcomes.items():
            if outcome in (Outcome.MISSING, Outcome.DIFFERENT):
                self.stderr.write(f"{name} is {outcome.value}.")
        counts = Counter(outcomes.values())
        self.stdout.write(f"Files: {', '.join(f'{counts[each]} {each.value}' for each in Outcome)}.")
        if counts[Outcome.DIFFERENT]:
            raise CommandError("The originals of those that differ are kept. Delete any bad copy, and run this again.")
        if counts[Outcome.MISSING] == len(outcomes) > 0:
            raise CommandError("No file was found. Check DATA_DIR and STORAGE_URL.")


def _for_each(names: list[str], step: Callable[[str], T], description: str) -> dict[str, T]:
    console, threads = Console(stderr=True), ThreadPoolExecutor(AT_ONCE)
    try:
        results = threads.map(step, names)
        shown = track(results, description, len(names), console=console, disable=not console.is_terminal)
        return dict(zip(names, shown, strict=True))
    finally:
        threads.shutdown(cancel_futures=True)
