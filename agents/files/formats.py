"""Which reader a document goes to. Its content decides where it can, because names are often wrong.

A reader is imported only when it is needed, since importing its library takes longer than most reading.
"""

import re
from collections.abc import Callable
from io import BytesIO
from pkgutil import resolve_name
from zipfile import ZipFile

from agents.files.results import Content, Options, Unreadable

# Zip files, by a folder in them or by the media type that an OpenDocument file states.
_IN_ZIP = {
    "word/": "office.word:read_word",
    "ppt/": "office.slides:read_slides",
    "application/vnd.oasis.opendocument.text": "office.open_text:read_open_text",
    "xl/": "tables.readers:read_workbook",
    "application/vnd.oasis.opendocument.spreadsheet": "tables.readers:read_workbook",
}
# The container of old Office formats, by the name of a stream in it.
_IN_OLD_OFFICE = {"Workbook": "tables.readers:read_workbook", "Book": "tables.readers:read_workbook"}
# Formats that are text, by the file's name.
_BY_SUFFIX = {
    ".html": "web_page:read_web_page",
    ".htm": "web_page:read_web_page",
    ".xhtml": "web_page:read_web_page",
    ".eml": "mail:read_mail",
    ".mht": "mail:read_mail",
    ".mhtml": "mail:read_mail",
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".xls"), "tables.readers:read_csv"),
}

_OLD_OFFICE_HEADER = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"  # new formats have it too, when they are encrypted
_NEVER_TEXT = {".pdf", ".docx", ".pptx", ".xlsx", ".odt", ".ods", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".heic"}


def reader_for(data: bytes, suffix: str) -> Callable[[bytes, Options], Content]:
    return resolve_name(f"agents.files.{_reader_name(data, suffix)}")


def _reader_name(data: bytes, suffix: str) -> str:
    if data.startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in data[:1024]):
        return "pdf.document:read_pdf"
    if data.startswith(b"PK\x03\x04"):
        return _zip_reader(ZipFile(BytesIO(data)))
    if data.startswith(_OLD_OFFICE_HEADER):
        return _old_office_reader(data, suffix)
    if suffix in {".doc", ".xls"}:  # what web sites export under these names is often a page, or a page packed as mail
        if b"MIME-Version:" in data[:1024]:
            return "mail:read_mail"
        if re.search(rb"<(?:html|HTML|table|TABLE)\b", data[:1024]):  # <Table> is Excel's own XML
            return "web_page:read_web_page"
    if suffix == ".doc" or data.startswith(b"{\\rtf"):
        raise Unreadable("old_office")
    if suffix in _NEVER_TEXT:
        raise Unreadable("damaged")  # such as an error page that was saved in its place
    if suffix == ".xls" and b"<table" in data[:100_000].lower():  # as many web applications export
        suffix = ".html"
    return _BY_SUFFIX.get(suffix, "plain_text:read_text")


def _zip_reader(archive: ZipFile) -> str:
    if any(part.flag_bits & 1 for part in archive.infolist()):
        raise Unreadable("encrypted")
    marks = archive.namelist()
    if "mimetype" in marks:
        marks = [archive.open("mimetype").read(100).decode("latin-1")]
    for start, reader in _IN_ZIP.items():
        if any(mark.startswith(start) for mark in marks):
            return reader
    raise Unreadable("unsupported")


def _old_office_reader(data: bytes, suffix: str) -> str:
    def has_stream(name: str) -> bool:
        return any(f"{each}\0".encode("utf-16-le") in data for each in (name, name.upper()))

    if has_stream("EncryptedPackage"):
        raise Unreadable("encrypted")
    # A document or a presentation can have a workbook inside it, and must not pass for that.
    if suffix == ".xls" or not (has_stream("WordDocument") or has_stream("PowerPoint Document")):
        for stream, reader in _IN_OLD_OFFICE.items():
            if has_stream(stream):
                return reader
    raise Unreadable("old_office")
