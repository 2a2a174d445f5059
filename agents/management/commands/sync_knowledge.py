import signal
import time
from argparse import ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from agents.knowledge import embedding, folders, ingestion
from agents.knowledge.failures import PASSING_CAUSES, why_failed
from agents.management.base import DatabaseCommand
from agents.models import Document, KnowledgeBase
from chatproject.core.database import OUTAGES
from chatproject.core.refusals import Conflict, Refusal

POLL_SECONDS = 0.25


class Command(DatabaseCommand):
    help = "Make a knowledge base match a folder, and return when it can be searched. Safe while servers run."
    uses_files = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME", help="a knowledge base, from the admin or a config file")
        parser.add_argument("folder", metavar="FOLDER", type=_folder)
        parser.add_argument("--force", action="store_true", help="go on even if the folder looks like a mistake")
        parser.add_argument("--dry-run", action="store_true", help="print what would change, and change nothing")

    def handle(self, *args: Any, name: str, folder: Path, **options: Any) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        console = Console(stderr=True)
        columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
        self.progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        base = _base_named(name)
        try:
            with self.progress:
                plan = self.plan(base, folder, is_folder_trusted=options["force"] or options["dry_run"])
                if not options["dry_run"]:
                    folders.carry_out(base, plan, self.stage("Copying", plan.new_count))
                    self.read(base)
        except KeyboardInterrupt:
            stopped = "Stopped. Run it again to carry on. A running server reads the files that were copied."
            raise CommandError(stopped, returncode=130) from None
        except (Refusal, OSError, *OUTAGES) as error:
            raise CommandError(str(error)) from None
        self.report(base, plan, options["dry_run"])
        if not options["dry_run"]:
            _require_match(base, plan)

    def stage(self, description: str, total: int) -> Callable[[], None]:
        task = self.progress.add_task(description, total=total, visible=bool(total))
        return lambda: self.progress.advance(task)

    def plan(self, base: KnowledgeBase, folder: Path, is_folder_trusted: bool) -> folders.Plan:
        stored = folders.stored_documents(base)
        try:
            listing = folders.list_folder(folder)
        except OSError as error:
            raise CommandError(f"Cannot open the folder {folder}: {error.strerror}. Nothing was changed.") from None
        plan = folders.compare(stored, listing, self.stage("Comparing", len(listing.paths)))
        try:
            if not is_folder_trusted:
                folders.check_folder(base, plan, len(stored))
        except Conflict as error:
            raise CommandError(f"{error}\nNothing was changed. If the folder is right, add --force.") from None
        return plan

    def read(self, base: KnowledgeBase) -> None:
        """A server or another sync may take some of the files. This waits for those too."""
        documents = Document.objects.filter(base=base)
        total, counted_at = documents.pending().count(), 0.0
        task = self.progress.add_task("Reading", total=total, visible=bool(total))

        def show_progress() -> None:
            nonlocal counted_at
            if time.monotonic() > counted_at + POLL_SECONDS:
                self.progress.update(task, completed=max(0, total - documents.pending().count()))
                counted_at = time.monotonic()

        ingestion.read_waiting(documents, show_progress)
        while documents.pending().exists():
            show_progress()
            time.sleep(POLL_SECONDS)
            ingestion.read_waiting(documents, show_progress)
        folders.remove_outdated(base)
        ingestion.delete_removed(documents)

    def report(self, base: KnowledgeBase, plan: folders.Plan, dry_run: bool) -> None:
        lines = [f"Removed: {title}" for title in plan.removed]
        lines += [f"Renamed: {document.title} -> {title}" for document, title in plan.renamed]
        if dry_run:
            lines += [f"Changed: {title}" for title in plan.changed] + [f"Added: {title}" for title in plan.added]
        for line in lines:
            self.stdout.write(line)
        for title, cause in plan.listing.left_out.items():
            self.stderr.write(f"Left out: {title}: {cause}", self.style.WARNING)
        counts = f"{len(plan.added)} added, {len(plan.changed)} changed, {len(plan.renamed)} renamed"
        counts += f", {len(plan.removed)} removed, {plan.unchanged} unchanged"
        if dry_run:
            self.stdout.write(f"{base}: {counts}. This was a dry run, so nothing was changed.")
            return
        ready, failed = base.documents.present().ready(), base.documents.present().filter(status=Document.Status.FAILED)
        new = {*plan.added, *plan.changed}
        for document in ready.exclude(omissions=[]).order_by("title"):
            if document.title in new:
                unread = "".join(filter(str.isprintable, document.unread))  # it can quote names from the file
                self.stderr.write(f"In part: {document.title}: {unread}", self.style.WARNING)
        for document in failed.order_by("title"):
            self.stderr.write(f"Failed: {document.title}: {why_failed(document)}")
        self.stdout.write(f"{base}: {counts}. Files that can be searched: {ready.count()}. Failed: {failed.count()}.")
        if base.embedder and (done := embedding.progress(base.embedder, base)).embedded < done.passages:
            self.stdout.write("Keywords find them now. A running server adds search by meaning in the background.")


def _require_match(base: KnowledgeBase, plan: folders.Plan) -> None:
    """A picture or a damaged file fails on every run, and an exit code that always says so would tell cron nothing."""
    failed = base.documents.filter(status=Document.Status.FAILED, cause__in=PASSING_CAUSES)
    if missing := [*plan.listing.unopened, *failed.values_list("title", flat=True)]:
        raise CommandError(f"{base} does not match the folder yet, because of “{min(missing)}”.")


def _folder(text: str) -> Path:
    if not text:  # as from a variable that is not set. It would mean the current folder
        raise ArgumentTypeError("it is empty")
    return Path(text).expanduser()


def _base_named(name: str) -> KnowledgeBase:
    if base := KnowledgeBase.objects.filter(name=name).first():
        return base
    names = ", ".join(KnowledgeBase.objects.values_list("name", flat=True)) or "none"
    raise CommandError(f"There is no knowledge base {name!r}. Add it in the admin or a config file. Known: {names}.")
