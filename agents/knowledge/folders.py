"""Makes a knowledge base match a folder. Only files whose bytes have changed are queued."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from django.conf import settings
from django.core.files import File
from django.utils.translation import gettext as _

from agents.knowledge import contents
from agents.knowledge.contents import NewFile
from agents.knowledge.titles import ending_of, is_junk, title_of
from agents.models import Document, KnowledgeBase
from chatproject.core.refusals import Conflict, TooLarge
from chatproject.core.text import storable
from chatproject.core.updates import announced_update

FEW_FILES = 10  # so few can leave the usual folder without a question, even if they are most of the base
_NOT_DECODED = re.compile("[\udc80-\udcff]+")  # how Python keeps the bytes of a name that is not UTF-8

Advance = Callable[[], object]  # is called for each file, to move a progress bar


@dataclass
class Listing:
    folder: Path
    paths: dict[str, Path] = field(default_factory=dict)  # by title
    left_out: dict[str, str] = field(default_factory=dict)  # why, by the title of a file or a folder
    unopened: set[str] = field(default_factory=set)  # those of them that may well be as they were

    @property
    def name(self) -> str:
        return storable(str(self.folder))

    def note_unopened(self, path: Path, error: OSError) -> None:
        title = self.title(path)
        self.left_out[title] = _("It cannot be opened: %s.") % error.strerror
        self.unopened.add(title)

    def title(self, path: Path) -> str:
        """A name in an older encoding keeps its bytes, as %E9, or all Chinese names of one length would be one."""
        name = str(path.relative_to(self.folder))
        return title_of(_NOT_DECODED.sub(lambda found: quote(os.fsencode(found[0])), name))

    def may_hold(self, title: str) -> bool:
        return title in self.paths or any(f"{title}/".startswith(f"{each}/") for each in self.unopened)


@dataclass
class Plan:
    listing: Listing
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    renamed: list[tuple[Document, str]] = field(default_factory=list)
    removed: dict[str, list[Document]] = field(default_factory=dict)
    unchanged: int = 0

    @property
    def new_count(self) -> int:
        return len(self.added) + len(self.changed)


def list_folder(folder: Path) -> Listing:
    """Raises OSError if the folder itself cannot be listed."""
    listing = Listing(folder.resolve())
    waiting = sorted(listing.folder.iterdir(), reverse=True)
    while waiting:
        path = waiting.pop()
        try:
            if not is_junk(path.name):
                waiting += _visit(listing, path)
        except OSError as error:
            listing.note_unopened(path, error)
        if len(listing.paths) > contents.MAX_FILES:
            raise TooLarge(_("A knowledge base holds at most %s files.") % f"{contents.MAX_FILES:,}")
    return listing


def _visit(listing: Listing, path: Path) -> list[Path]:
    """Note a file, or return what a folder holds."""
    title, target = listing.title(path), Path(os.path.realpath(path))
    if not target.is_relative_to(listing.folder):
        listing.left_out[title] = _("It is a link that leads out of the folder.")
    elif target.is_relative_to(settings.DATA_DIR) and not _is_own_subfolder(listing.folder):
        listing.left_out[title] = _("It is Agent Chat's own data, with its keys.")
    elif path.is_dir():
        # A linked folder's files are listed under their own names.
        return [] if path.is_symlink() else sorted(path.iterdir(), reverse=True)
    elif not path.is_file():
        listing.left_out[title] = _("It is not a plain file.")
    elif title in listing.paths:
        listing.left_out[title] = _("Two files have this name, but for spaces or punctuation. One of them was read.")
    else:
        listing.paths[title] = path
    return []


def _is_own_subfolder(folder: Path) -> bool:
    """A container's only volume is often the data directory, so a folder of documents may well be inside it."""
    return settings.DATA_DIR in folder.parents


def stored_documents(base: KnowledgeBase) -> dict[str, list[Document]]:
    """By title, oldest first. Call it before `list_folder`, so that a sync never removes what a later one added."""
    by_title = defaultdict(list)
    for document in base.documents.present().order_by("pk"):
        by_title[document.title].append(document)
    return dict(by_title)


def compare(stored: dict[str, list[Document]], listing: Listing, advance: Advance = lambda: None) -> Plan:
    """By content, since a copy or a checkout changes times, and some editors keep them."""
    plan = Plan(listing, removed={title: rows for title, rows in stored.items() if not listing.may_hold(title)})
    movable = defaultdict(list)  # another ending can mean another reader
    for title, rows in plan.removed.items():
        if [row.status for row in rows] == [Document.Status.READY]:
            movable[rows[0].digest, ending_of(title)].append(rows[0])
    for new in _opened(listing, list(listing.paths), advance):
        digest = contents.digest_of(new.file)
        if new.title in stored and contents.is_same(stored[new.title][-1], digest, new.file.size):
            plan.unchanged += 1
        elif new.title in stored:
            plan.changed.append(new.title)
        elif twins := movable.get((digest, ending_of(new.title))):
            del plan.removed[twins[-1].title]
            plan.renamed.append((twins.pop(), new.title))
        else:
            plan.added.append(new.title)
    return plan


def check_folder(base: KnowledgeBase, plan: Plan, stored_count: int) -> None:
    """A mistyped folder, or one whose drive is not mounted, looks like one from which most files were deleted.

    A path that has lost its end removes none, but gives the base's readers all that lies beside the usual folder.
    """
    if plan.listing.folder in Path(base.folder).parents:
        cause = _("“%(base)s” was last made to match %(folder)s, and this is a folder above that.")
        raise Conflict(cause % {"base": base, "folder": base.folder})
    is_usual_folder = base.folder == plan.listing.name
    is_small_change = is_usual_folder and plan.listing.paths and len(plan.removed) < FEW_FILES
    if len(plan.removed) > stored_count / 2 and not is_small_change:
        cause = _("This would remove %(removed)s of the %(stored)s files in “%(base)s”, such as “%(title)s”.")
        cause %= {"removed": len(plan.removed), "stored": stored_count, "base": base, "title": min(plan.removed)}
        if base.folder and not is_usual_folder:
            cause += " " + _("It was last made to match %s.") % base.folder
        raise Conflict(cause)


def carry_out(base: KnowledgeBase, plan: Plan, advance: Advance) -> None:
    announced_update(KnowledgeBase.objects.filter(pk=base.pk), folder=plan.listing.name)
    queue_changes(base, plan, advance)


def queue_changes(base: KnowledgeBase, plan: Plan, advance: Advance = lambda: None) -> None:
    """Removals come first, since a file that has been withdrawn must not go on answering."""
    removed = [row.pk for rows in plan.removed.values() for row in rows]
    contents.remove(base, removed)
    for document, title in plan.renamed:
        contents.rename(base, document, title)
    contents.add_files(base, _opened(plan.listing, plan.added + plan.changed, advance))


def remove_outdated(base: KnowledgeBase) -> None:
    """When the folder's file cannot be read, what an earlier file of that name said no longer counts."""
    outdated = []
    for *earlier, newest in stored_documents(base).values():
        if newest.status == Document.Status.FAILED:
            outdated += [each.pk for each in earlier if each.digest != newest.digest]
    contents.remove(base, outdated)


def _opened(listing: Listing, titles: list[str], advance: Advance) -> Iterator[NewFile]:
    for title in titles:
        try:
            file = File(listing.paths[title].open("rb"))
        except OSError as error:
            listing.note_unopened(listing.paths[title], error)
        else:
            with file:
                yield NewFile(title, file)
        advance()
