"""A Word document's text in reading order, with each table row on one line."""

import re
from collections.abc import Iterator
from io import BytesIO
from typing import Any
from zipfile import ZipFile

from docx2python import docx2python
from docx2python.depth_collector import Par
from lxml import etree

from agents.files.results import Content, Options, Unreadable

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
MAX_XML_BYTES = 40 * 2**20  # pictures are never unpacked, and do not count
MAX_TAGS = 1_000_000  # more could not be read within the time limit
PICTURE = "[picture, not read]"

_RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PICTURE_MARK = re.compile(r"----/?(?:word/)?media/[^\s]{1,200}?----")
# docx2python joins an equation's characters, which would make 12 of one half.
_EQUATION_MARKS = {
    "num": ("(", ")/"),
    "den": ("(", ")"),
    "sup": ("^(", ")"),
    "sub": ("_(", ")"),
    "rad": ("root(", ")"),
    "d": ("(", ")"),
}


def read_word(data: bytes, options: Options) -> Content:
    with docx2python(_repacked(_xml_parts(ZipFile(BytesIO(data))))) as document:
        text = "\n".join(line for table in document.document_pars for line in _lines(table))
    if _PICTURE_MARK.search(text) and not _PICTURE_MARK.sub("", text).strip():
        raise Unreadable("scan")
    return Content(MEDIA_TYPE, _PICTURE_MARK.sub(PICTURE, text).strip())


def _xml_parts(archive: ZipFile) -> dict[str, bytes]:
    parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".rels"))]
    if any(part.flag_bits & 1 for part in archive.infolist()):
        raise Unreadable("encrypted")
    if not any(part.filename.startswith("word/") for part in parts):
        raise Unreadable("unsupported")
    if sum(part.file_size for part in parts) > MAX_XML_BYTES:
        raise Unreadable("too_complex")
    unpacked = {part.filename: archive.read(part) for part in parts}
    if sum(xml.count(b"<") for xml in unpacked.values()) > MAX_TAGS:
        raise Unreadable("too_complex")
    return unpacked


def _repacked(parts: dict[str, bytes]) -> BytesIO:
    with ZipFile(packed := BytesIO(), "w") as archive:
        for name, xml in parts.items():
            root = etree.fromstring(xml)  # lxml loads no outside entity, and bounds the others
            _spell_out(root)
            # docx2python fails without this prefix, which programs other than Word leave out when it is unused.
            etree.cleanup_namespaces(root, top_nsmap={"r": _RELATIONSHIPS}, keep_ns_prefixes=["r", "w"])
            archive.writestr(name, etree.tostring(root, encoding="utf-8"))
    return packed


def _spell_out(root: Any) -> None:
    """Make the XML say in plain characters what a reader sees."""
    # Word stores a text box twice, and keeps tracked text where it was moved from.
    for unseen in list(root.iter("{*}Fallback", "{*}moveFrom")):
        unseen.getparent().remove(unseen)
    for picture in root.iter("{*}docPr"):
        picture.attrib.pop("descr", None)  # mostly written by Word itself, and it would pass for a scan's text
    for equation in root.iter("{*}oMath"):
        for name, marks in _EQUATION_MARKS.items():
            for element in equation.iter(f"{{*}}{name}"):
                element.text, element.tail = marks
    for alignment in root.iterfind(".//{*}r/{*}rPr/{*}vertAlign"):
        text = alignment.getparent().getparent().find("{*}t")
        if "superscript" in alignment.values() and text is not None and text.text:
            text.text = f"^{text.text}"


def _lines(table: list[list[list[Par]]]) -> Iterator[str]:
    """docx2python also gives the paragraphs between tables as a table, of one cell."""
    for row in table:
        cells = ["\n".join(filter(None, ("".join(each.run_strings) for each in cell))) for cell in row]
        if len(cells) > 1:
            yield "| " + " | ".join(cell.replace("|", "\\|").replace("\n", "<br>") for cell in cells) + " |"
        else:
            yield from filter(None, cells)
    yield ""
