"""A Word document's text in reading order, with each table row on one line."""

from io import BytesIO

from docx2python import docx2python

from conversations.attachments.results import Content

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"


def read_word(data: bytes) -> Content:
    with docx2python(BytesIO(data)) as document:
        return Content(MEDIA_TYPE, document.text)
