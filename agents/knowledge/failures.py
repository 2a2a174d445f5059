"""Why a file of a knowledge base cannot be searched, in the viewer's language."""

from typing import cast

from django.utils.translation import gettext_lazy as _

from agents.files.causes import refusal
from agents.files.results import Cause, Unreadable
from agents.models import Document

# These say nothing about the file itself, so a sync tries it again.
INTERRUPTED, NOT_STORED, OUR_FAULT = PASSING_CAUSES = ("interrupted", "not_stored", "our_fault")

# The other causes are worded as they are for an attachment.
_WORDS = {
    INTERRUPTED: _("The server stopped each time that it was reading “%(name)s”."),
    NOT_STORED: _("The stored copy of “%(name)s” cannot be opened. Add the file again."),
    OUR_FAULT: _("Something went wrong while “%(name)s” was being read. The server's log has the cause."),
    "needs_vision": _("“%(name)s” is a picture, with no text to search."),
    "needs_heic_extra": _("“%(name)s” is a picture, with no text to search."),
    "unsupported": _("“%(name)s” is not a kind of file that can be read."),
    "too_complex": _("“%(name)s” is too large or complex to read. Split it into smaller files."),
    "encrypted": _("“%(name)s” is encrypted. Add a copy that opens without a password."),
    "old_office": _("“%(name)s” is in an old Office format. Save it as .docx, .pptx or PDF and add that."),
}


def why_failed(document: Document) -> str:
    if document.cause == "unsupported" and document.title.lower().endswith(".zip"):
        return _("“%(name)s” is a zip in a folder or in another zip. Unpack it.") % {"name": document.file_name}
    if document.cause in _WORDS:
        return str(_WORDS[document.cause]) % {"name": document.file_name}
    return str(refusal(document.file_name, Unreadable(cast(Cause, document.cause), document.limit)))
