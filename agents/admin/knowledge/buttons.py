"""What staff do to the files of a base. Doing any of it twice changes nothing more, so none needs a receipt."""

import logging
from collections.abc import Iterator
from itertools import zip_longest

from django.contrib import admin, messages
from django.core.files.uploadedfile import UploadedFile
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from agents.admin.knowledge import pages
from agents.files import encodings
from agents.knowledge import contents
from agents.knowledge.contents import NewFile, Outcomes
from agents.knowledge.titles import ending_of, is_junk, namesakes, title_of
from agents.knowledge.zips import files_in_zip
from agents.models import Document, KnowledgeBase
from chatproject.core.refusals import Refusal

logger = logging.getLogger(__name__)

MAX_NOTES = 20  # on the files of one request


def upload(request: HttpRequest, base: KnowledgeBase) -> HttpResponse:
    """The page's script sends a few files at a time, with their paths in a dropped folder, and asks for JSON."""
    language = encodings.language_of(request)
    earlier = list(base.documents.present().values_list("title", flat=True))
    outcomes: Outcomes = {}
    problems: list[str] = []
    try:
        files = _without_repeats(_new_files(request, language, problems), problems)
        outcomes = contents.add_files(base, files, language)
    except Refusal as refusal:
        problems.append(str(refusal))
    except OSError as error:
        logger.error("Files for a knowledge base could not be stored: %s", error)
        problems.append(_("The server cannot store files now, so not all were added. Its log has the cause."))
    added, replaced = outcomes.get("added", []), outcomes.get("replaced", [])
    counts = {"added": len(added), "replaced": len(replaced), "unchanged": len(outcomes.get("unchanged", []))}
    summary = _("Added: %(added)s. Replaced: %(replaced)s. Unchanged: %(unchanged)s.") % counts
    notes = _notes(namesakes(added, earlier), replaced)
    if added or replaced:
        _log(request, base, summary)
    if not request.accepts("text/html"):
        return JsonResponse(counts | {"problems": problems, "notes": notes})
    for problem in problems:
        messages.error(request, problem)
    if outcomes:
        messages.success(request, summary)
    elif not problems:
        messages.warning(request, _("Choose some files first. Hidden files and lock files are left out."))
    for note in notes:
        messages.warning(request, note)
    return pages.to_files(base)


def _new_files(request: HttpRequest, language: str, problems: list[str]) -> Iterator[NewFile]:
    uploads: list[UploadedFile] = request.FILES.getlist("files")
    for file, given_path in zip_longest(uploads, request.POST.getlist("paths")[: len(uploads)]):
        try:
            yield from _files_in(file, given_path or file.name or "", language)
        except Refusal as refusal:
            problems.append(str(refusal))


def _files_in(file: UploadedFile, path: str, language: str) -> Iterator[NewFile]:
    if is_junk(path):
        return
    title, own_name = title_of(path), title_of(file.name or "")
    # A file's ending tells how it is read, and which program opens it once it is downloaded.
    if ending_of(title) != ending_of(own_name):
        cause = _("“%(name)s” cannot replace “%(other)s”, as it is another kind of file. Add it, and delete the older.")
        raise Refusal(cause % {"name": own_name, "other": title})
    if ending_of(title) == ".zip" and "/" not in title:
        yield from files_in_zip(file, title, language)
    else:
        yield NewFile(title, file)


def _without_repeats(files: Iterator[NewFile], problems: list[str]) -> Iterator[NewFile]:
    """Two zips can hold different files of one name."""
    titles = set()
    for new in files:
        if new.title in titles:
            problems.append(_("Two files are named “%s”, and only the first was added. Rename the other.") % new.title)
        else:
            titles.add(new.title)
            yield new


def _notes(added_beside: dict[str, str], replaced: list[str]) -> list[str]:
    beside = _("“%(name)s” was added beside “%(other)s”. If it is a newer version of that, delete the older.")
    notes = [beside % {"name": title, "other": other} for title, other in added_beside.items()]
    notes += [_("“%s” replaces the earlier file of that name.") % title for title in replaced]
    if len(notes) > MAX_NOTES:
        notes[MAX_NOTES:] = [_("and %(number)s more") % {"number": len(notes) - MAX_NOTES}]
    return notes


def retry(request: HttpRequest, base: KnowledgeBase) -> HttpResponse:
    chosen = base.documents.all() if "all" in request.POST else _ticked(request, base)
    if count := contents.retry(chosen):
        messages.success(request, _("Files that will be read again: %s.") % count)
    else:
        messages.info(request, _("There is nothing to try again. A file that was too large has to be added again."))
    return pages.to_files(base)


def remove(request: HttpRequest, base: KnowledgeBase) -> HttpResponse:
    """By key, so that a file which has replaced one of them since the page was shown is spared."""
    chosen = list(_ticked(request, base).order_by("title"))
    if not chosen:
        messages.info(request, _("No files were ticked, or they have been deleted already."))
        return pages.to_files(base)
    if "confirmed" not in request.POST:
        return TemplateResponse(request, f"{pages.TEMPLATES}/remove.html", {"title": _("Delete"), "chosen": chosen})
    contents.remove(base, [document.pk for document in chosen])
    _log(request, base, _("Deleted: %s.") % ", ".join(document.title for document in chosen))
    messages.success(request, _("Files that were deleted: %s.") % len(chosen))
    return pages.to_files(base)


def choose_encoding(request: HttpRequest, base: KnowledgeBase, document_id: int) -> HttpResponse:
    document, encoding = pages.find_document(base, document_id), request.POST.get("encoding", "")
    encodings.check_encoding(encoding)
    return pages.to_document(contents.read_again(document, encoding))


def _ticked(request: HttpRequest, base: KnowledgeBase) -> QuerySet[Document]:
    keys = [key for key in request.POST.getlist("documents") if key.isdecimal() and len(key) < 19]
    return base.documents.present().filter(pk__in=keys)


def _log(request: HttpRequest, base: KnowledgeBase, message: str) -> None:
    admin.site.get_model_admin(KnowledgeBase).log_change(request, base, message)
