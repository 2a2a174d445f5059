"""What calamine does not tell of a workbook: hidden rows, formulas without a value, and formats that carry meaning."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache, partial
from posixpath import join, normpath
from typing import NamedTuple
from zipfile import ZipFile

from lxml import etree

from agents.files.results import OmissionKind
from agents.files.tables.cells import MAX_COLUMNS, Cell
from agents.files.tables.numbers import CURRENCY

Place = tuple[int, int]
Unread = Counter[OmissionKind]


class Look(NamedTuple):
    """What a cell shows beside its stored value."""

    unit: str = ""  # a currency, or "%"
    width: int = 0  # of a code that is filled up with zeros
    value: Cell | None = None  # where calamine does not give it


PERCENT_FORMATS = {"9": "0%", "10": "0.00%"}  # built into Excel
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_CALC = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"
_DRAW = "{urn:oasis:names:tc:opendocument:xmlns:drawing:1.0}"
_PARTS: dict[OmissionKind, str] = {
    "pictures": r"xl/media/.|Pictures/.",
    "charts": r"xl/charts/chart\w*\.xml|Object \d+/content\.xml",
}
_BINARY_COMMENT = b"\xfb\x04\x24"  # how the record BrtBeginComment starts
_DURATION = re.compile(r"(-?)PT(\d+)H(\d+)M([\d.]+)S")


@dataclass
class Marks:
    hidden_rows: set[int] = field(default_factory=set)
    uncomputed: list[Place] = field(default_factory=list)
    looks: list[tuple[int, int, Look]] = field(default_factory=list)
    merges: list[tuple[Place, Place]] | None = None  # None where calamine has them


def read_marks(archive: ZipFile) -> tuple[dict[str, Marks], Unread]:
    """The marks by the name of their sheet. An XLSB gives none."""
    names = archive.namelist()
    unread = Unread({kind: sum(bool(re.match(part, name)) for name in names) for kind, part in _PARTS.items()})
    for name in names:
        if re.fullmatch(r"xl/comments[^.]*\.xml", name):  # a thread of replies is also stored as one of these
            unread["comments"] += sum(1 for _ in _elements(archive, name, "{*}comment"))
        elif re.fullmatch(r"xl/comments[^.]*\.bin", name):
            unread["comments"] += archive.read(name).count(_BINARY_COMMENT)
        elif re.fullmatch(r"xl/drawings/[^./]*\.xml", name):
            unread["text_boxes"] += sum(bool(box.findtext(".//{*}t")) for box in _elements(archive, name, "{*}txBody"))
    if "xl/workbook.xml" in names:
        return _xlsx(archive), unread
    if "content.xml" in names:
        return _ods(archive, unread), unread
    return {}, unread


def _elements(archive: ZipFile, part: str, *tags: str) -> Iterator[etree._Element]:
    """Each is forgotten once the next is asked for, so that a sheet of any length takes little memory."""
    for _, element in etree.iterparse(archive.open(part), tag=tags, resolve_entities=False, recover=True):
        yield element
        element.clear()
        while element.getprevious() is not None:
            del element.getparent()[0]


def _xlsx(archive: ZipFile) -> dict[str, Marks]:
    parts = {name.lower(): name for name in archive.namelist()}
    links = _elements(archive, parts["xl/_rels/workbook.xml.rels"], "{*}Relationship")
    targets = {link.get("Id"): normpath(join("/xl", link.get("Target")))[1:].lower() for link in links}
    looks = _xlsx_looks(archive) if "xl/styles.xml" in archive.namelist() else {}
    # Libraries that cannot calculate store 0 for every formula, and ask Excel to calculate when it opens the file.
    is_stale = any(
        each.get("fullCalcOnLoad") in {"1", "true"} for each in _elements(archive, "xl/workbook.xml", "{*}calcPr")
    )
    marks = {}
    for sheet in _elements(archive, "xl/workbook.xml", "{*}sheet"):
        link = next((value for name, value in sheet.items() if name.endswith("}id")), None)
        if part := parts.get(targets.get(link, "")):
            marks[sheet.get("name")] = _xlsx_sheet(archive, part, looks, is_stale)
    return marks


def _xlsx_looks(archive: ZipFile) -> dict[str, Look]:
    """By the number of a cell's style."""
    formats = dict(PERCENT_FORMATS)
    looks: dict[str, Look] = {}
    for group in _elements(archive, "xl/styles.xml", "{*}numFmts", "{*}cellXfs"):
        formats |= {each.get("numFmtId"): each.get("formatCode", "") for each in group.iter("{*}numFmt")}
        for number, style in enumerate(group.iter("{*}xf")):
            if look := look_of(formats.get(style.get("numFmtId"), "")):
                looks[str(number)] = look
    return looks


def look_of(code: str) -> Look | None:
    if re.fullmatch("00+", code):
        return Look(width=len(code))
    if "%" in re.sub(r'"[^"]*"|\\.|_.', "", code):
        return Look("%")
    # A currency is written as it is, or as in [$€-407], where the number is a language.
    currency = re.search(CURRENCY, re.sub(r'\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|_.|["\\]', r"\1", code))
    return Look(currency[0]) if currency else None


def _xlsx_sheet(archive: ZipFile, part: str, looks: dict[str, Look], is_stale: bool) -> Marks:
    marks = Marks()
    signs = [rb'hidden="[1t]', rb"<f[ >/]", rb":f[ >/]", *(b' s="%s"' % style.encode() for style in looks)]
    if not _contains(archive, part, signs):  # parsing a million rows would double the time that they take
        return marks
    zeros: list[Place] = []
    has_results = False
    number = -1
    for row in _elements(archive, part, "{*}row"):
        number = int(row.get("r", number + 2)) - 1
        if row.get("hidden") in {"1", "true"}:
            marks.hidden_rows.add(number)
        for formula in row.iter("{*}f"):
            cell = formula.getparent()
            value = cell.findtext("{*}v")
            if value == "0":
                zeros.append((number, _column(cell)))
            elif value or (cell.get("t") == "str" and value is not None) or cell.get("t") == "inlineStr":
                has_results = True
            else:
                marks.uncomputed.append((number, _column(cell)))
        if looks:
            marks.looks += [(number, _column(cell), looks[cell.get("s")]) for cell in row if cell.get("s") in looks]
    if is_stale and not has_results:
        marks.uncomputed += zeros
    return marks


def _contains(archive: ZipFile, part: str, signs: list[bytes]) -> bool:
    with archive.open(part) as stream:
        end = b""
        for chunk in iter(partial(stream.read, 2**20), b""):
            text = end + chunk
            if any(re.search(sign, text) for sign in signs):
                return True
            end = chunk[-20:]
    return False


def _column(cell: etree._Element) -> int:
    if reference := cell.get("r"):
        return _column_number(reference.rstrip("0123456789"))
    return cell.getparent().index(cell)


@cache
def _column_number(letters: str) -> int:
    number = 0
    for letter in letters.upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1


def _ods(archive: ZipFile, unread: Unread) -> dict[str, Marks]:
    sheets, marks, number = {}, Marks(merges=[]), 0
    for element in _elements(archive, "content.xml", f"{_TABLE}table", f"{_TABLE}table-row", f"{_TABLE}shapes"):
        shapes = element.iter(f"{_DRAW}text-box", f"{_DRAW}custom-shape")
        unread["text_boxes"] += sum(any(text.strip() for text in shape.itertext()) for shape in shapes)
        if element.tag == f"{_TABLE}table":
            sheets[element.get(f"{_TABLE}name")], marks, number = marks, Marks(merges=[]), 0
        if element.tag != f"{_TABLE}table-row":
            continue
        unread["comments"] += sum(1 for _ in element.iter(f"{_OFFICE}annotation"))
        repeats = int(element.get(f"{_TABLE}number-rows-repeated", 1))
        numbers = range(number, number + repeats)
        if element.get(f"{_TABLE}visibility") in {"collapse", "filter"} and any(
            cell.get(f"{_OFFICE}value-type") for cell in element
        ):
            marks.hidden_rows.update(numbers)
        column = 0
        for cell in element:
            columns = range(column, column + int(cell.get(f"{_TABLE}number-columns-repeated", 1)))
            _mark_ods_cell(marks, cell, numbers, columns[:MAX_COLUMNS])
            column = columns.stop
        number = numbers.stop
    return sheets


def _mark_ods_cell(marks: Marks, cell: etree._Element, rows: range, columns: range) -> None:
    places = ((row, column) for row in rows for column in columns)
    kind = cell.get(f"{_OFFICE}value-type")
    look = None
    if cell.get(f"{_CALC}value-type") == "error":
        look = Look(value="".join(cell[-1].itertext()) if len(cell) else "#VALUE!")
    elif kind == "time" and (parts := _DURATION.fullmatch(cell.get(f"{_OFFICE}time-value", ""))):
        duration = timedelta(hours=int(parts[2]), minutes=int(parts[3]), seconds=float(parts[4]))
        if parts[1] or duration.days:  # calamine reads only times of day
            look = Look(value=-duration if parts[1] else duration)
    elif kind == "percentage":
        look = Look("%")
    elif kind == "currency" and cell.get(f"{_OFFICE}currency"):
        look = Look(cell.get(f"{_OFFICE}currency"))
    elif kind == "float" and len(cell) and re.fullmatch("0[0-9]+", cell[-1].text or ""):
        look = Look(width=len(cell[-1].text))
    elif not kind and not len(cell) and cell.get(f"{_TABLE}formula"):
        marks.uncomputed += places
    if look:
        marks.looks += [(row, column, look) for row, column in places]
    height, width = (int(cell.get(f"{_TABLE}number-{each}-spanned", 1)) for each in ("rows", "columns"))
    if height * width > 1 and marks.merges is not None:
        marks.merges.append(((rows[0], columns[0]), (rows[0] + height - 1, columns[0] + width - 1)))
