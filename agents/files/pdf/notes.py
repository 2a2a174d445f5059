"""What is laid over a page: comments, files and a form's fields."""

from collections.abc import Callable
from ctypes import c_ushort, sizeof
from dataclasses import dataclass, field
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from agents.files.blocks import one_line

# The words of these are on the page, or are another note's.
_NOT_COMMENTS = {raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP, raw.FPDF_ANNOT_FREETEXT}


@dataclass
class Notes:
    comments: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    fields: list[tuple[float, float, float, float]] = field(default_factory=list)  # left, bottom, right and top


def notes_of(page: pdfium.PdfPage) -> Notes:
    notes = Notes()
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(note)
        if kind == raw.FPDF_ANNOT_FILEATTACHMENT:
            notes.files.append(_string(raw.FPDFAttachment_GetName, raw.FPDFAnnot_GetFileAttachment(note)) or "?")
        elif kind == raw.FPDF_ANNOT_WIDGET:
            raw.FPDFAnnot_GetRect(note, box := raw.FS_RECTF())
            (left, right), (bottom, top) = sorted([box.left, box.right]), sorted([box.bottom, box.top])
            notes.fields.append((left, bottom, right, top))
        elif kind not in _NOT_COMMENTS and (comment := _string(raw.FPDFAnnot_GetStringValue, note, b"Contents")):
            notes.comments.append(comment)
        raw.FPDFPage_CloseAnnot(note)
    return notes


def _string(getter: Callable[..., int], *arguments: Any) -> str:
    buffer = (c_ushort * (getter(*arguments, None, 0) // 2))()
    getter(*arguments, buffer, sizeof(buffer))
    return one_line(bytes(buffer).decode("utf-16-le", "replace").rstrip("\0"))
