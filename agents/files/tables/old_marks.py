"""The marks of an XLS file, from the records that [MS-XLS] describes."""

from collections.abc import Iterator
from io import BytesIO
from struct import iter_unpack, unpack_from

from olefile import OleFileIO

from agents.files.results import OmissionKind
from agents.files.tables.marks import PERCENT_FORMATS, Look, Marks, Place, Unread, look_of

BOF, EOF, BOUND_SHEET, FORMAT, XF = 0x809, 0x0A, 0x85, 0x41E, 0xE0
ROW, NUMBER, RK, MUL_RK, FORMULA, NOTE, OBJ = 0x208, 0x203, 0x27E, 0xBD, 0x06, 0x1C, 0x5D
EXCEL_97 = 0x600
IS_HIDDEN = 0x20
CALCULATE_ON_LOAD = 0x02
_OBJECTS: dict[int, OmissionKind] = {0x05: "charts", 0x06: "text_boxes", 0x08: "pictures"}


def read_old_marks(data: bytes) -> tuple[list[Marks], Unread]:
    """The marks of each sheet, in the workbook's order."""
    with OleFileIO(BytesIO(data)) as container:
        stream = container.openstream("Workbook" if container.exists("Workbook") else "Book").read()
    is_unicode = unpack_from("<H", stream, 4)[0] == EXCEL_97
    formats, looks, starts = dict(PERCENT_FORMATS), list[Look | None](), []
    for kind, body in _records(stream, 0):
        if kind == FORMAT:
            formats[str(unpack_from("<H", body)[0])] = _format_code(body, is_unicode)
        elif kind == XF:
            looks.append(look_of(formats.get(str(unpack_from("<H", body, 2)[0]), "")))
        elif kind == BOUND_SHEET:
            starts.append(unpack_from("<I", body)[0])
    by_style, unread = {style: look for style, look in enumerate(looks) if look}, Unread()
    return [_sheet(_records(stream, start), by_style, unread) for start in starts], unread


def _records(stream: bytes, start: int) -> Iterator[tuple[int, bytes]]:
    """Those of one sheet, or of the workbook itself, without those of the charts inside it."""
    depth = 0
    while start + 4 <= len(stream):
        kind, size = unpack_from("<HH", stream, start)
        start += 4 + size
        depth += (kind == BOF) - (kind == EOF)
        if depth < 1:
            return
        if depth == 1:
            yield kind, stream[start - size : start]


def _format_code(body: bytes, is_unicode: bool) -> str:
    if not is_unicode:
        return body[3:].decode("ascii", "replace")  # the code page is unknown, so only $ and % are told
    return body[5:].decode("utf-16-le" if body[4] & 1 else "latin-1", "replace")


def _sheet(records: Iterator[tuple[int, bytes]], looks: dict[int, Look], unread: Unread) -> Marks:
    marks = Marks()
    blanks: list[Place] = []
    has_results = False
    for kind, body in records:
        if kind == ROW and body[12] & IS_HIDDEN:
            marks.hidden_rows.add(unpack_from("<H", body)[0])
        elif kind in {NUMBER, RK, MUL_RK, FORMULA}:
            row, first = unpack_from("<HH", body)
            styles = iter_unpack("<H4x", body[4:-2]) if kind == MUL_RK else [unpack_from("<H", body, 4)]
            marks.looks += [(row, first + place, looks[each]) for place, (each,) in enumerate(styles) if each in looks]
            if kind == FORMULA and _is_placeholder(body):
                blanks.append((row, first))
            elif kind == FORMULA:
                has_results = True
        elif kind == NOTE:
            unread["comments"] += 1
        elif kind == OBJ and (name := _OBJECTS.get(unpack_from("<H", body, 4)[0])):
            unread[name] += 1
    if not has_results:
        marks.uncomputed = blanks
    return marks


def _is_placeholder(formula: bytes) -> bool:
    """Libraries that cannot calculate store an empty text, or store 0 and ask Excel to calculate."""
    result = formula[6:14]
    is_empty = result[0] == 3 and result[6:] == b"\xff\xff"
    return is_empty or (not any(result) and bool(formula[14] & CALCULATE_ON_LOAD))
