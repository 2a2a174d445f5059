"""A saved mail: who wrote to whom and when, its text, and the mails and files that are attached to it."""

import re
from base64 import b64decode
from binascii import a2b_qp
from codecs import BOM_UTF8
from contextlib import suppress
from dataclasses import replace
from email import message_from_bytes
from email.errors import CloseBoundaryNotFoundDefect, HeaderParseError
from email.header import decode_header
from email.message import Message
from email.policy import Compat32
from mimetypes import MimeTypes
from typing import Any, cast

from agents.files.blocks import Block, markdown, one_line, paragraph
from agents.files.charsets import decode_declared
from agents.files.inner_files import read_inner
from agents.files.plain_text import read_text
from agents.files.results import Content, Omission, Options, Unreadable
from agents.files.unread import Unread, has_words
from agents.files.web_page import declared_charset, page_blocks, parsed

MAX_READ_FILES = 50  # the rest are named

_HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date")
_SIGNATURES = {"application/pgp-signature", "application/pkcs7-signature", "application/x-pkcs7-signature"}
_SEALED = {"multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"}
# Up to the last header that matters. A text can follow the headers without an empty line.
_HEAD = re.compile(rb"(?:[^\r\n]+\r?\n){0,1000}(?:From|To|Cc|Subject|Date|Content-[\w-]+)[ \t]*:", re.IGNORECASE)
_ENCODED_WORDS = re.compile(r"=\?[^?\s]+\?[bq]\?[^?]*\?=(?:\s*=\?[^?\s]+\?[bq]\?[^?]*\?=)*", re.IGNORECASE)


class _RawHeaders(Compat32):
    """Leaves decoding to us. Python takes a charset's label literally, and mail programs mean it as browsers do."""

    def header_fetch_parse(self, name: str, value: str) -> Any:
        return value.strip()


def read_mail(data: bytes, options: Options) -> Content:
    message = _parsed(data)
    if not any(name in message for name in (*_HEADERS, "Subject", "Content-Type")):
        return read_text(data, options)
    if message.get_content_type() in _SEALED and message.get_param("smime-type") != "signed-data":
        raise Unreadable("encrypted")
    reader = _Reader(options)
    if any(isinstance(defect, CloseBoundaryNotFoundDefect) for defect in message.defects):
        reader.unread.include([Omission("missing_end")])
    content = reader.unread.content("message/rfc822", markdown(reader.mail(message)))
    return replace(content, encoding=reader.encoding)


def _parsed(data: bytes) -> Message:
    data = data.removeprefix(BOM_UTF8).lstrip()
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    message = message_from_bytes(data, policy=_RawHeaders())
    if "From" in message or not (found := _HEAD.match(data)):
        return message
    # Python ends the headers at a space before a colon, or at a line that was folded without its indent.
    head = re.sub(rb"(?m)^([\w-]+)[ \t]+:", rb"\1:", found[0])
    head = re.sub(rb"\n(?![!-9;-~]+:|[ \t])", b"\n ", head)
    return message_from_bytes(head + data[found.end() :], policy=_RawHeaders())


class _Reader:
    def __init__(self, options: Options) -> None:
        self.options, self.unread = options, Unread()
        self.encoding = ""  # the older one, if any text had to be read without a fitting label
        self._read_files = 0
        self._pages: list[str] = []  # the HTML so far, which shows pictures by their ids

    def mail(self, message: Message, is_attached: bool = False) -> list[Block]:
        charset = next(filter(None, message.get_charsets()), "")
        subject = self._header(message.get("Subject", ""), charset)
        title = f"Attached mail: {subject}" if is_attached else subject
        lines = [f"{name}: {self._header(text, charset)}" for name in _HEADERS for text in message.get_all(name, [])]
        return paragraph(title, heading=1) + paragraph("\n".join(lines)) + self._part(message)

    def _part(self, part: Message) -> list[Block]:
        kind = part.get_content_type()
        if part.is_multipart():
            return self._container(part)
        data = _unpacked(part)
        if kind in _SIGNATURES or not data.strip():
            return []
        name = self._header(part.get_filename(""), "")
        is_text = kind in {"text/plain", "text/html"} or kind.startswith("multipart/")  # whose boundary is missing
        if is_text and not name and part.get_content_disposition() != "attachment":
            return self._body(part, data)
        if self._is_marked(part):
            return []
        name = name or f"unnamed{MimeTypes().guess_extension(kind) or ''}"
        self._read_files += 1
        if self._read_files > MAX_READ_FILES or part.get_content_maintype() in {"image", "audio", "video"}:
            return [Block(self.unread.file(name))]
        if part.get_content_maintype() == "text" and (charset := part.get_content_charset()):
            with suppress(Unreadable):  # it is no text after all
                data = self._decoded(data, charset).encode()
        blocks = read_inner(data, name, self.options, self.unread)
        return paragraph(f"Attached file: {name}", heading=1) + blocks if blocks[0].kind == "markdown" else blocks

    def _container(self, container: Message) -> list[Block]:
        kind, parts = container.get_content_type(), cast(list[Message], container.get_payload())
        if kind in {"message/rfc822", "message/global"}:
            if container.get("Content-Transfer-Encoding", "").lower() == "base64":  # Python leaves that packed
                parts = [_parsed(b64decode(f"{part.get_payload()}==")) for part in parts]
            return [block for part in parts for block in self.mail(part, is_attached=True)]
        if kind.startswith("message/"):  # a report of delivery, which is all headers
            lines = [f"{name}: {self._header(text, '')}" for part in parts for name, text in part.items()]
            return paragraph("\n".join(lines + [str(part.get_payload()) for part in parts]))
        if kind == "multipart/alternative":
            return self._best(parts)
        if kind == "multipart/related":  # a saved web page, whose pictures and styles are found by their addresses
            parts = parts[:1] + [part for part in parts[1:] if "Content-Location" not in part or part.get_filename()]
        return [block for part in parts for block in self._part(part)]

    def _best(self, parts: list[Message]) -> list[Block]:
        """The text once, in its richest form: the plain one lacks tables, or only says to see the other.

        An invitation has its time and place in a further form, which is added.
        """
        plain = [part for part in parts if part.get_content_type() == "text/plain"]
        rich = [part for part in parts if part.get_content_type() == "text/html" or part.is_multipart()]
        blocks = []
        for part in [*reversed(rich), *plain]:
            blocks += self._part(part)
            if has_words(markdown(blocks)):
                break
        others = [part for part in parts if part.get_content_type() == "text/calendar" or part.get_filename()]
        return blocks + [block for part in others if part not in plain + rich for block in self._part(part)]

    def _is_marked(self, part: Message) -> bool:
        """Whether it is a picture that the text has a mark for already."""
        content_id = part.get("Content-ID", "").strip("<> ")
        is_picture = part.get_content_maintype() == "image"
        return is_picture and bool(content_id) and any(f"cid:{content_id}" in page for page in self._pages)

    def _body(self, part: Message, data: bytes) -> list[Block]:
        if part.get_content_type() == "text/html":
            self._pages.append(self._decoded(data, part.get_content_charset() or declared_charset(data)))
            return page_blocks(parsed(self._pages[-1]), self.unread)
        text = self._decoded(data, part.get_content_charset("")).replace("\r\n", "\n")
        if str(part.get_param("format")).lower() == "flowed":
            text = _unwrapped(text, joint="" if str(part.get_param("delsp")).lower() == "yes" else " ")
        return paragraph(text)

    def _header(self, raw: str, charset: str) -> str:
        """Older programs write a header in the charset of the text, without saying so."""
        if not raw.isascii():
            raw = self._decoded(raw.encode("utf-8", "surrogateescape"), charset)
        return one_line(_ENCODED_WORDS.sub(self._words, raw))

    def _words(self, encoded: re.Match[str]) -> str:
        try:
            words = decode_header(encoded[0])
        except HeaderParseError:
            return encoded[0]
        return "".join(self._decoded(data, label or "") if isinstance(data, bytes) else data for data, label in words)

    def _decoded(self, data: bytes, charset: str) -> str:
        if charset.lower().endswith("utf-7"):  # Exchange writes it, and browsers no longer know it
            return data.decode("utf-7", "replace")
        decoded = decode_declared(data, charset, self.options)
        self.unread.include(decoded.omissions)
        self.encoding = self.encoding or decoded.encoding
        return decoded.text


def _unpacked(part: Message) -> bytes:
    if part.get("Content-Transfer-Encoding", "").lower() != "quoted-printable":
        return cast(bytes, part.get_payload(decode=True))
    # RFC 2045 lets a server pad lines with spaces, and Python then keeps the "=" that joins two of them.
    del part["Content-Transfer-Encoding"]
    return a2b_qp(re.sub(rb"=[ \t]+(?=\r?\n)", b"=", cast(bytes, part.get_payload(decode=True))))


def _unwrapped(text: str, joint: str) -> str:
    """RFC 3676: a line that ends in a space goes on in the next, if that is quoted as deeply."""
    pieces: list[str] = []
    open_quote = None
    for line in text.split("\n"):
        words = line.lstrip(">")
        quote = line[: len(line) - len(words)]
        words = words.removeprefix(" ")
        pieces.append(joint if quote == open_quote else f"\n{quote}{quote and ' '}")
        open_quote = quote if words.endswith(" ") and words != "-- " else None
        pieces.append(words.removesuffix(" "))
    return "".join(pieces)
