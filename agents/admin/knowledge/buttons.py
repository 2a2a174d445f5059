"""What staff do to the files of a base. Doing any of it twice changes nothing more, so none needs a receipt."""

import logging
from collections import Counter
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
from agents.knowledge.contents import NewFile, Outcome
from agents.knowledge.titles import is_junk, title_of
from agents.knowledge.zips import files_in_zip
from agents.models import Document, KnowledgeBase
from chatproject.core.refusals import Refusal

logger = logging.getLogger(__name__)


def upload(request: HttpRequest, base: KnowledgeBase) -> HttpResponse:
    """The page's script sends a few files at a time, with their paths in a dropped folder, and asks for JSON."""
    language = encodings.language_of(request)
    outcomes: Counter[Outcome] = Counter()
    problems: list[str] = []
    try:
        files = _noting_namesakes(base, _new_files(request, language, problems), problems)
        outcomes = contents.add_files(base, files, language)
    except Refusal as refusal:
        problems.append(str(refusal))
    except OSError as error:
        logger.error("Files for a knowledge base could not be stored: %s", error)
        problems.append(_("The server cannot store files now, so not all were added. Its disk may be full."))
    counts = {name: outcomes[name] for name in ("added", "replaced", "unchanged")}
    summary = _("Added: %(added)s. Replaced: %(replaced)s. Unchanged: %(unchanged)s.") % counts
    if outcomes["added"] or outcomes["replaced"]:
        _log(request, base, summary)
    if not request.accepts("text/html"):
        return JsonResponse(counts | {"problems": problems})
    for problem in problems:
        messages.error(request, problem)
    if outcomes:
        messages.success(request, summary)
    elif not problems:
        messages.warning(request, _("Choose some files first. Hidden files and lock files are left out."))
    return pages.to_files(base)


def _new_files(request: HttpRequest, language: str, problems: list[str]) -> Iterator[NewFile]:
    uploads: list[UploadedFile] = request.FILES.getlist("files")
    for file, given_path in zip_longest(uploads, request.POST.getlist("paths")[: len(uploads)]):
        path = given_path or file.name or ""
        if is_junk(path):
            continue
        if not path.lower().endswith(".zip"):
            yield NewFile(title_of(path), file)
            continue
        try:
            yield from files_in_zip(file, title_of(path), language)
        except Refusal as refusal:
            problems.append(str(refusal))


def _noting_namesakes(base: KnowledgeBase, files: Iterator[NewFile], problems: list[str]) -> Iterator[NewFile]:
    """A new version that is dropped without its folder replaces nothing, and the old one would go on answering."""
    titles = set(base.documents.present().values_list("title", flat=True))
    in_folders = {title.rpartition("/")[2]: title for title in titles if "/" in title}
    for new in files:
        if new.title in in_folders and new.title not in titles:
            warning = _("“%(name)s” was added beside “%(other)s”. If it is a newer version of that, delete the older.")
            problems.append(warning % {"name": new.title, "other": in_folders[new.title]})
        yield new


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
