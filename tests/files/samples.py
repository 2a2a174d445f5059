"""Small files of each kind, made on the spot."""

import zipfile
from io import BytesIO
from zlib import compress

import pytest
from docx import Document
from PIL import Image

from agents.files import reader
from agents.files.results import Options, Unreadable

PICTURE = b"q 600 0 0 800 0 0 cm /Scan Do Q "
LOGO = b"q 40 0 0 40 0 0 cm /Scan Do Q "


def read(data, suffix="", **options):
    return reader.read(data, Options(suffix, sees_images=True, **options))


def cause(data, suffix="", **options):
    with pytest.raises(Unreadable) as raised:
        read(data, suffix, **options)
    return raised.value.cause


def saved(image, format, **options):
    image.save(buffer := BytesIO(), format, **options)
    return buffer.getvalue()


def png():
    return saved(Image.new("RGB", (40, 20), "red"), "PNG")


def words(text):
    return b"BT /Font 12 Tf 20 700 Td (%s) Tj ET " % text.encode("cp1252")


def at(x, y, text, size=10):
    """From the page's top left."""
    escaped = text.encode("cp1252").replace(b"(", b"\\(").replace(b")", b"\\)")
    return b"BT /Font %g Tf %g %g Td (%s) Tj ET " % (size, x, 800 - y, escaped)


def rule(x1, y1, x2, y2):
    return b"%g %g m %g %g l S " % (x1, 800 - y1, x2, 800 - y2)


def stream(data, entries=b""):
    packed = compress(data)
    return b"<<%s /Filter /FlateDecode /Length %d>>\nstream\n%s\nendstream" % (entries, len(packed), packed)


def pdf(*pages, catalog=b"", page_entries=b"", trailer=b"", extra=b"null", font_entries=b""):
    """Each page is a content stream. `extra` is object 5."""
    resources = b"/Resources <</Font <</Font 3 0 R>> /XObject <</Scan 4 0 R>>>>"
    kids = b" ".join(b"%d 0 R" % (6 + 2 * index) for index in range(len(pages)))
    objects = [
        b"<</Type /Catalog /Pages 2 0 R %s>>" % catalog,
        b"<</Type /Pages /Count %d /Kids [%s]>>" % (len(pages), kids),
        b"<</Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding %s>>" % font_entries,
        stream(b"\x80", b"/Subtype /Image /Width 1 /Height 1 /ColorSpace /DeviceGray /BitsPerComponent 8"),
        extra,
    ]
    for content in pages:
        page = b"<</Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Contents %d 0 R %s %s>>"
        objects += [page % (len(objects) + 2, resources, page_entries), stream(content)]
    body, table = b"%PDF-1.7\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, each in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, each)
    end = b"trailer\n<</Root 1 0 R /Size %d %s>>\nstartxref\n%d\n%%%%EOF" % (len(objects) + 1, trailer, len(body))
    return body + table + end


def docx(document):
    document.save(buffer := BytesIO())
    return buffer.getvalue()


def docx_saying(text):
    document = Document()
    document.add_paragraph(text)
    return docx(document)


def zipped(parts):
    with zipfile.ZipFile(buffer := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return buffer.getvalue()
