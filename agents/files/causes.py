"""Why a file is turned down, in the user's words."""

from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from agents.files.results import Cause, Unreadable
from chatproject.core.refusals import OverLimit, Refusal, TooLarge, Unavailable

_REFUSALS: dict[Cause, tuple[type[Refusal], Promise]] = {
    "empty": (Refusal, _("“%(name)s” is empty.")),
    "too_many_bytes": (TooLarge, _("“%(name)s” is too large. The limit is %(limit)s MB.")),
    "too_much_text": (TooLarge, _("“%(name)s” has too much text. The limit is %(limit)s characters.")),
    "too_many_pages": (TooLarge, _("“%(name)s” has too many pages. The limit is %(limit)s.")),
    "too_many_pixels": (TooLarge, _("“%(name)s” is too large an image. The limit is %(limit)s megapixels.")),
    "too_many_cells": (TooLarge, _("“%(name)s” has too many cells. The limit is %(limit)s, empty ones included.")),
    "too_many_columns": (TooLarge, _("“%(name)s” has too many columns. The limit is %(limit)s.")),
    "too_complex": (TooLarge, _("“%(name)s” is too large or complex to read. Attach a smaller part of it.")),
    "too_many_unsent": (
        OverLimit,
        _("“%(name)s” was not attached, because you have %(limit)s unsent files. Send or remove some."),
    ),
    "busy": (OverLimit, _("“%(name)s” was not attached, because other files are being read. Try again in a moment.")),
    "no_storage": (
        Unavailable,
        _("“%(name)s” was not attached, because the server cannot store files now. Tell an administrator."),
    ),
    "damaged": (Refusal, _("“%(name)s” cannot be read. It seems to be damaged or incomplete.")),
    "encrypted": (Refusal, _("“%(name)s” is encrypted. Attach a copy that opens without a password.")),
    "old_office": (
        Refusal,
        _("“%(name)s” is in an old Office format, such as .doc or .ppt. Save it as .docx, .pptx or PDF first."),
    ),
    "needs_heic_extra": (
        Refusal,
        _("“%(name)s” is a HEIC photo. Attach it as a JPEG, or ask an administrator to install the “heic” extra."),
    ),
    "unsupported": (
        Refusal,
        _(
            "“%(name)s” is not a kind of file that can be read. Attach an image, a PDF, a text, CSV, HTML or .eml "
            "file, or a document, workbook or presentation such as .docx, .xlsx or .pptx."
        ),
    ),
    "scan": (
        Refusal,
        _("“%(name)s” is a scan or a picture, with no text to read. Run text recognition (OCR) on it first."),
    ),
    "no_text": (Refusal, _("“%(name)s” has no text to read.")),
    "only_code": (
        Refusal,
        _("“%(name)s” is a web page with no text of its own. Print it as a PDF, or name it .txt for its code."),
    ),
    "needs_vision": (Refusal, _("“%(name)s” is an image, and this agent's model cannot see images.")),
    "several_images": (Refusal, _("“%(name)s” has several pages. Attach each as an image of its own.")),
}


def refusal(name: str, problem: Unreadable) -> Refusal:
    kind, message = _REFUSALS[problem.cause]
    return kind(str(message) % {"name": name, "limit": problem.limit})
