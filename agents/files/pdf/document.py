"""A PDF's text, page by page, with a note in place of each page that is only a picture."""

from collections import Counter
from dataclasses import dataclass, field, replace
from statistics import median

import pypdfium2 as pdfium
from pypdfium2 import raw

from agents.files import blocks
from agents.files.pdf.columns import carry_on
from agents.files.pdf.layout import Paragraph, blocks_of
from agents.files.pdf.marks import artwork_of, has_unnamed_shapes, pieces_of, turn_upright, upright_box
from agents.files.pdf.notes import notes_of
from agents.files.pdf.phrases import has_overlaps, is_bullet
from agents.files.pdf.spelling import hyphen_mender, plain
from agents.files.pdf.tables import Table
from agents.files.results import Content, Omission, Options, PagedText, Unreadable, as_ranges, check_length
from agents.files.unread import Unread

MAX_PAGES = 2000
STAMP_CHARS = 100  # scanners add a line of real text, such as their name or a page number
PICTURE_SHARE = 0.03  # of a page. A smaller picture is a logo or an icon
HEADING_CHARS = 150
MARGIN_BLOCKS = 2  # in a page's header or footer
NOT_READ = "[This page is a scan or a picture, and what it shows could not be read. Tell the user if that matters.]"


@dataclass
class _Page:
    paragraphs: list[Paragraph] = field(default_factory=list)
    is_scan: bool = False
    has_chart: bool = False
    is_doubtful: bool = False
    pictures: int = 0
    files: list[str] = field(default_factory=list)  # the names of those that are pinned to it

    @property
    def text(self) -> str:
        return "\n\n".join(paragraph.text for paragraph in self.paragraphs)


def read_pdf(data: bytes, options: Options) -> Content:
    document = _opened(data)
    if len(document) > MAX_PAGES:
        raise Unreadable("too_many_pages", f"{MAX_PAGES:,}")
    pages: list[_Page] = []
    length, last_table = 0, None
    for index in range(len(document)):
        page, last_table = _read_page(document, index, last_table)
        pages.append(page)
        length += len(pages[-1].text)
        check_length(length)
    if any(page.is_scan for page in pages) and all(page.is_scan for page in pages if page.paragraphs):
        raise Unreadable("scan")
    paged = _paged_text(document, pages)
    return Content("application/pdf", paged.text, paged.pages, _omissions(document, pages))


def _opened(data: bytes) -> pdfium.PdfDocument:
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in {raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY}
        raise Unreadable("encrypted" if is_locked else "damaged") from None
    document.init_forms()
    return document


def _read_page(document: pdfium.PdfDocument, index: int, open_table: Table | None) -> tuple[_Page, Table | None]:
    """The page, and the table with which it ends. `open_table` is that of the page before."""
    page = document[index]
    notes = notes_of(page)
    # What was typed into a form is no part of the page until it is flattened and loaded again.
    if raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY) == raw.FLATTEN_SUCCESS:
        page.close()
        page = document[index]
    text_page = turn_upright(page)
    pieces = pieces_of(page, text_page)
    is_doubtful = has_unnamed_shapes(text_page) or has_overlaps(pieces)
    artwork = artwork_of(page)
    fields = [upright_box(page, *each) for each in notes.fields]
    page.close()
    read = _Page(files=notes.files)
    found: list[Paragraph | Table] = []
    text = plain("".join(piece.text for piece in pieces))
    if not text or text.count("\ufffd") > len(text) / 4:  # or its fonts do not say which characters their shapes are
        read.is_scan = not artwork.is_blank
    else:
        found = blocks_of(pieces, artwork, fields)
        read.is_doubtful = is_doubtful
        if open_table and (first := _first_table(found)):
            carry_on(open_table, first)
        read.paragraphs = [_as_paragraph(block) for block in found]
        read.is_scan = len(text) < STAMP_CHARS and sum(artwork.pictures) > 0.5
    if not read.is_scan:
        read.has_chart = artwork.has_chart
        # One that fills the page is a background, or a scan whose text has been recognised.
        read.pictures = sum(PICTURE_SHARE < share < 0.9 for share in artwork.pictures)
    read.paragraphs += [Paragraph(f"[Comment] {comment}") for comment in notes.comments]
    return read, _first_table(found[::-1])


def _first_table(found: list[Paragraph | Table]) -> Table | None:
    """Unless a title, or more than a page's header or footer, comes before it."""
    largest = 0.0
    for block in found[: MARGIN_BLOCKS + 1]:
        if isinstance(block, Table):
            return block if largest <= 1.15 * max(phrase.size for phrase in block.phrases) else None
        largest = max(largest, block.size)
    return None


def _as_paragraph(block: Paragraph | Table) -> Paragraph:
    if isinstance(block, Table):
        return Paragraph(plain(block.markdown()), median(each.size for each in block.phrases), kind="table")
    return replace(block, text=plain(block.text))


def _paged_text(document: pdfium.PdfDocument, pages: list[_Page]) -> PagedText:
    mend_hyphens = hyphen_mender("\n".join(page.text for page in pages))
    levels = _heading_levels([paragraph for page in pages for paragraph in page.paragraphs])
    paged = PagedText()
    for number, page in enumerate(pages, 1):
        texts = [NOT_READ] if page.is_scan else []
        for paragraph in page.paragraphs:
            level = levels.get(round(paragraph.size), 0) if _may_be_heading(paragraph) else 0
            if paragraph.kind == "code":
                texts.append(blocks.markdown([blocks.Block(paragraph.text, "code")]))
            else:
                texts.append(blocks.markdown(blocks.paragraph(paragraph.text, heading=level)))
        label = document.get_page_label(number - 1)
        paged.add(number, mend_hyphens("\n\n".join(texts)), name="" if label == str(number) else label[:20])
    return paged


def _heading_levels(paragraphs: list[Paragraph]) -> dict[int, int]:
    """By the size of type, for each that is clearly larger than the body's."""
    lengths: Counter[int] = Counter()
    for paragraph in paragraphs:
        if paragraph.size:
            lengths[round(paragraph.size)] += len(paragraph.text)
    body = max(lengths, key=lengths.__getitem__, default=0)
    sizes = sorted((size for size in lengths if size > 1.15 * body), reverse=True)
    return {size: min(level, 4) for level, size in enumerate(sizes, 1)}


def _may_be_heading(paragraph: Paragraph) -> bool:
    text = paragraph.text
    is_short = len(text) <= HEADING_CHARS and text.count("\n") < 3
    return paragraph.kind == "paragraph" and is_short and not is_bullet(text[:1]) and sum(map(str.isalpha, text)) > 1


def _omissions(document: pdfium.PdfDocument, pages: list[_Page]) -> list[Omission]:
    unread = Unread()
    if scans := [number for number, page in enumerate(pages, 1) if page.is_scan]:
        unread.include([Omission("scanned_pages", as_ranges(scans))])
    if doubtful := [number for number, page in enumerate(pages, 1) if page.is_doubtful]:
        unread.include([Omission("doubtful_pages", as_ranges(doubtful))])
    for page in pages:
        unread.include([Omission("pictures", str(page.pictures)), Omission("charts", str(int(page.has_chart)))])
        unread.include([Omission("characters", str(page.text.count("\ufffd")))])
    attached = [document.get_attachment(index).get_name() for index in range(document.count_attachments())]
    for name in attached + [name for page in pages for name in page.files]:
        unread.file(name)
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
        unread.include([Omission("dynamic_form")])
    return unread.omissions
