"""What could not be read of a file, in words for the user and for the model."""

from collections.abc import Iterable

from django.utils import translation
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from agents.files.results import Omission, OmissionKind

_WORDS: dict[OmissionKind, Promise] = {
    "scanned_pages": _("Pages that are scans or pictures were not read: %(detail)s."),
    "doubtful_pages": _("Pages with overlapping figures or a faulty font may have been misread: %(detail)s."),
    "pictures": _("Pictures were not read: %(detail)s in all."),
    "charts": _("Charts or drawings were not read: %(detail)s in all."),
    "embedded_files": _("Files inside it were not read: %(detail)s."),
    "formulas": _("Formulas that were saved without their results have no value: %(detail)s."),
    "comments": _("Comments on cells were not read: %(detail)s in all."),
    "text_boxes": _("Text boxes were not read: %(detail)s in all."),
    "tables": _("It has too many tables. Some on these sheets were not read: %(detail)s."),
    "characters": _("Some characters could not be read, and are shown as �: %(detail)s in all."),
    "hidden_text": _("Hidden text was left out: %(detail)s characters."),
    "missing_end": _("The file seems to be cut short, so its end may be missing."),
    "menus": _("Menus were left out: %(detail)s in all."),
    "page_code": _("The page's code was left out. To send that, name the file .txt."),
    "guessed_encodings": _("The encoding of files inside it was guessed, so letters may be wrong: %(detail)s."),
    "dynamic_form": _("Its form opens only in Adobe Reader, and was not read. Print it to a new PDF there."),
}


def for_user(omissions: Iterable[Omission]) -> str:
    return " ".join(str(_WORDS[each.kind]) % {"detail": each.detail} for each in omissions)


def for_model(omissions: Iterable[Omission]) -> str:
    """The same bytes whatever the user's language is, and none if all was read."""
    with translation.override(None):
        words = for_user(omissions)
    return words and f"[{words} Tell the user if that matters.]"
