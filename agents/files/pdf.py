"""A PDF's text, page by page, with a note in place of each page that is only a picture."""

import unicodedata

import pypdfium2 as pdfium
from pypdfium2 import raw

from agents.files.results import Content, Omission, Options, PagedText, Unreadable, as_ranges

MAX_PAGES = 2000
STAMP_CHARS = 100  # scanners add a line of real text, such as their name or a page number
NOT_READ = "[This page is a scan or a picture, and what it shows could not be read. Tell the user if that matters.]"


def read_pdf(data: bytes, options: Options) -> Content:
    document = _opened(data)
    if len(document) > MAX_PAGES:
        raise Unreadable("too_many_pages", f"{MAX_PAGES:,}")
    paged, unread = PagedText(), []
    for number in range(1, len(document) + 1):
        text, is_picture = _read_page(document, number - 1)
        if is_picture:
            unread.append(number)
            text = f"{NOT_READ}\n{text}".strip()
        paged.add(number, text)
    if unread and len(unread) == len(paged.pages):
        raise Unreadable("scan")
    omissions = [Omission("scanned_pages", as_ranges(unread))] if unread else []
    return Content("application/pdf", paged.text, paged.pages, omissions)


def _opened(data: bytes) -> pdfium.PdfDocument:
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in {raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY}
        raise Unreadable("encrypted" if is_locked else "damaged") from None
    document.init_forms()
    return document


def _read_page(document: pdfium.PdfDocument, index: int) -> tuple[str, bool]:
    """The page's text, and whether the page shows something that the text does not stand for."""
    page = document[index]
    # What was typed into a form is no part of the page until it is flattened and loaded again.
    if raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY) == raw.FLATTEN_SUCCESS:
        page.close()
        page = document[index]
    # PDFium marks a hyphen at the end of a line with \x02.
    text = page.get_textpage().get_text_bounded().replace("\r\n", "\n").replace("\x02", "-\n").strip()
    if _is_garbled(text):
        text = ""
    is_picture = (len(text) < STAMP_CHARS and _image_share(page) > 0.5) if text else any(page.get_objects())
    page.close()
    return text, is_picture


def _is_garbled(text: str) -> bool:
    """A font that does not say which characters its shapes are yields control and private codes."""
    junk = sum(unicodedata.category(each) in {"Cc", "Co", "Cn"} and not each.isspace() for each in text)
    return junk > len(text) / 5


def _image_share(page: pdfium.PdfPage) -> float:
    boxes = [image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return area / (page.get_width() * page.get_height())
