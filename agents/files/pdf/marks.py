"""What is drawn on a page, and where. Positions are in points on the upright page, and grow rightward and downward."""

import math
import re
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from ctypes import addressof, c_double, c_float, c_int
from dataclasses import dataclass, field
from itertools import islice, pairwise, repeat
from typing import Any, NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
MAX_PATH_POINTS = 50_000  # more is a map or a plan, in which no table is looked for
CHART_POINTS = 200  # of slanted lines on a page. Icons and logos have less
OVERPRINTS = 10  # on a page. Fewer are whole phrases, or parts of a formula
TOUCH_GAP = 0.1  # in ems. Less is kerning
CELL_GAP = 0.35  # just more than a space
RULE_POINTS = 3  # the thickest bar that counts as a line

# Measuring each character would triple the time. Digits are measured singly, because any of them may be raised.
_PIECE = re.compile(rf"[^\W\d{RIGHT_TO_LEFT}]+|\S")
# The scripts of India and South-East Asia, whose syllables are drawn as several shapes in an order of their own.
_CLUSTERED = re.compile("[\u0900-\u109f\u1780-\u17ff]+")
_NOTHING = "\x1f"  # holds the place of a character that is not on the page


@dataclass(slots=True)
class Piece:
    """A run of letters, or one other character."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    is_upright: bool
    word: int = 0  # pieces with no space between them share this number, which grows in the order of the file
    may_start_cell: bool = False  # it stands apart from the piece before it, and no ordinary space accounts for that


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


class Rule(NamedTuple):
    """A line across or down."""

    position: float
    start: float
    end: float


@dataclass
class Artwork:
    across: list[Rule] = field(default_factory=list)
    down: list[Rule] = field(default_factory=list)
    pictures: list[float] = field(default_factory=list)  # the share of the page that each covers
    slant_points: float = 0  # the length of the lines that run neither across nor down
    bars: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))  # filled boxes' tops, by their bottom
    is_blank: bool = True

    @property
    def has_chart(self) -> bool:
        return self.slant_points > CHART_POINTS or any(len(tops) >= 4 for tops in self.bars.values())


def turn_upright(page: pdfium.PdfPage) -> pdfium.PdfTextPage:
    """Turn the page to suit most of its text, since PDFium finds words and lines only in text that is upright."""
    text_page, matrix = page.get_textpage(), raw.FS_MATRIX()
    count = text_page.count_chars()
    turns: Counter[int] = Counter()
    for index in range(0, count, count // 100 + 1):
        if not raw.FPDFText_IsGenerated(text_page, index) and raw.FPDFText_GetMatrix(text_page, index, matrix):
            turns[_degrees(matrix)] += 1
    degrees = max((0, 90, 180, 270), key=turns.__getitem__)
    if degrees == page.get_rotation():
        return text_page
    text_page.close()
    page.set_rotation(degrees)
    return page.get_textpage()


def _degrees(matrix: raw.FS_MATRIX) -> int:
    """To the nearest ten, since the lines of a scan are never quite level."""
    return round(math.degrees(math.atan2(matrix.b, matrix.a)) / 10) * 10 % 360


def _to_upright(page: pdfium.PdfPage) -> pdfium.PdfMatrix:
    return pdfium.PdfMatrix().rotate(page.get_rotation()).scale(1, -1)


def upright_box(page: pdfium.PdfPage, left: float, bottom: float, right: float, top: float) -> Box:
    return _turned(page.get_rotation(), left, bottom, right, top)


def _turned(degrees: int, left: float, bottom: float, right: float, top: float) -> Box:
    """What `_to_upright` makes of a box, at a fraction of the cost."""
    match degrees:
        case 0:
            return Box(left, -top, right, -bottom)
        case 90:
            return Box(bottom, left, top, right)
        case 180:
            return Box(-right, bottom, -left, top)
    return Box(-top, -right, -bottom, -left)


def pieces_of(page: pdfium.PdfPage, text_page: pdfium.PdfTextPage) -> list[Piece]:
    """In the order of the file, without what lies off the page."""
    ruler = _Ruler(page, text_page)
    # Unlike the page's text in one call, this keeps each character at the index by which it is measured.
    codes = map(raw.FPDFText_GetUnicode, repeat(text_page.raw), range(text_page.count_chars()))
    text = "".join([chr(code) if code <= sys.maxunicode else "\ufffd" for code in codes])
    types_spaces = ruler.types_spaces(text)
    if _CLUSTERED.search(text):
        text = ruler.without_phantoms(text, page)
    pieces = _measured(ruler, text, _PIECE, types_spaces)
    if len(pieces) - len(_once_each(pieces)) < OVERPRINTS:
        return pieces
    # Each printing may be cut into other strings, so only single characters can be compared.
    return _once_each(_measured(ruler, text, re.compile(r"\S"), types_spaces))


def _once_each(pieces: list[Piece]) -> list[Piece]:
    """Text is drawn again to make it bold or give it a shadow, and by printer drivers for each strip of the page."""
    kept: list[Piece] = []
    places: dict[tuple[str, int], list[Piece]] = defaultdict(list)
    for piece in pieces:
        others = places[piece.text, round(piece.baseline / 4)]
        near = min(piece.size / 6, (piece.right - piece.left) / 2)
        twins = [
            each for each in others if max(abs(each.left - piece.left), abs(each.baseline - piece.baseline)) < near
        ]
        if not twins or (
            twins[-1] is kept[-1] and piece.text.islower()
        ):  # both letters of the ligature ff have one place
            others.append(piece)
            kept.append(piece)
    return kept


def _measured(ruler: "_Ruler", text: str, pattern: re.Pattern[str], types_spaces: bool) -> list[Piece]:
    pieces: list[Piece] = []
    word = end = 0
    for match in pattern.finditer(text):
        start = match.start()
        measured = ruler.measure(match[0], start)
        if not measured:
            continue
        if pieces:
            before, piece, between = pieces[-1], measured[0], text[end:start].replace(_NOTHING, "")
            gap = (piece.left - before.right) / piece.size
            if between:
                word += not _is_one_word(before, between, piece)
                if gap > CELL_GAP or (types_spaces and gap > TOUCH_GAP):
                    piece.may_start_cell = ruler.is_more_than_space(end, gap, piece.size)
            elif before.text.isdigit() or piece.text.isdigit():
                word += ruler.parts_figures(before, piece, start)
        for piece in measured:
            piece.word = word
        pieces += measured
        end = match.end()
    return pieces


def has_unnamed_shapes(text_page: pdfium.PdfTextPage) -> bool:
    """Whether a font does not say which characters its shapes are, so that PDFium can only guess."""
    sample = range(0, text_page.count_chars(), 3)
    return 1 in map(raw.FPDFText_HasUnicodeMapError, repeat(text_page.raw), sample)


def _is_one_word(before: Piece, between: str, piece: Piece) -> bool:
    # PDFium makes up a space after a vowel sign or raised text, and a line break after every glyph of some pages.
    gap = piece.left - before.right
    if piece.text in ".,;:)" and before.size < 0.9 * piece.size:
        return abs(gap) < piece.size * TOUCH_GAP
    if "\n" not in between and not unicodedata.category(before.text[-1]).startswith("M"):
        return False
    return abs(piece.baseline - before.baseline) < piece.size / 10 and -piece.size / 2 < gap < piece.size * 0.15


class _Ruler:
    def __init__(self, page: pdfium.PdfPage, text_page: pdfium.PdfTextPage) -> None:
        self._text_page = text_page.raw
        self._degrees = page.get_rotation()
        self._upright = _to_upright(page)
        self._page_box = upright_box(page, *page.get_bbox())
        self._box, self._matrix = raw.FS_RECTF(), raw.FS_MATRIX()
        self._x, self._y = c_double(), c_double()
        self._rights: dict[int, float] = {}  # by index, of the syllables that are wider than PDFium says

    def measure(self, text: str, index: int) -> list[Piece]:
        matrix, on_point = self._matrix, self._upright.on_point
        raw.FPDFText_GetMatrix(self._text_page, index, matrix)
        is_upright = _degrees(matrix) == self._degrees
        first = self._box_at(index)
        last = self._box_at(index + len(text) - 1) if len(text) > 1 else first
        height = first.bottom - first.top
        if is_upright and abs(last.top - first.top) > height / 2:  # the letters are not on one line
            return [piece for offset, each in enumerate(text) for piece in self.measure(each, index + offset)]
        size = abs(raw.FPDFText_GetFontSize(self._text_page, index)) * math.hypot(matrix.c, matrix.d)
        if is_upright and height and not height / 4 < size < height * 4:  # a Type 3 font has units of its own
            size = height
        left, right = min(first.left, last.left), max(first.right, last.right)
        right = max(right, self._rights.get(index + len(text) - 1, right))
        start, baseline = on_point(matrix.e, matrix.f)  # of the string that the character is in
        page = self._page_box
        is_off_line = not is_upright or not first.top - size < baseline < first.bottom + size
        # PDFium does not move a ligature's stand-in letters along with a page that was placed on another.
        if (is_off_line or right < page.left or left > page.right) and _stand_ins(self._drawn_at(index)):
            left, right = start, start + len(text) * size / 2
        elif is_off_line:
            raw.FPDFText_GetCharOrigin(self._text_page, index, self._x, self._y)
            _, baseline = on_point(self._x.value, self._y.value)
        if not size or right < page.left or left > page.right or not page.top - size < baseline < page.bottom + size:
            return []
        return [Piece(text, left, right, baseline, size, is_upright)]

    def types_spaces(self, text: str) -> bool:
        """Most programs store a space between words. TeX only leaves room, for which PDFium makes one up."""
        spaces = islice(re.finditer(" ", text), 500)
        return not all(raw.FPDFText_IsGenerated(self._text_page, space.start()) for space in spaces)

    def is_more_than_space(self, index: int, gap: float, size: float) -> bool:
        """Whether a gap is wider than the space at this index, which on a typewriter is as wide as a letter."""
        if raw.FPDFText_IsGenerated(self._text_page, index):
            return True
        if gap <= CELL_GAP:
            return False
        space = self._box_at(index)
        return gap * size > 1.3 * (space.right - space.left)

    def parts_figures(self, before: Piece, piece: Piece, index: int) -> bool:
        """Whether two pieces with no space between them are two words. PDFium takes a narrow gap for none."""
        gap = (piece.left - before.right) / piece.size
        is_alike = piece.is_upright and piece.size == before.size
        if is_alike and gap < -CELL_GAP and before.text.isdigit() and piece.text.isdigit():
            piece.may_start_cell = True  # the cell before it overflows
            return True
        if self._string_at(index) == self._string_at(index - 1):
            return False
        if piece.text.isdigit() and is_alike and self._is_drawn_high(piece, index):
            piece.baseline -= piece.size / 3
            piece.size *= 0.7
        if max(before.text[-1], piece.text[0]).isalpha() and not (before.text + piece.text).isascii():
            return False  # as around the figures in Chinese
        piece.may_start_cell = is_alike and gap > TOUCH_GAP
        return piece.may_start_cell

    def without_phantoms(self, text: str, page: pdfium.PdfPage) -> str:
        """PDFium repeats a syllable for each shape that comes out of order, and takes its other shapes for a gap."""
        extents: dict[int, list[Box]] = defaultdict(list)
        for drawn in page.get_objects([raw.FPDF_PAGEOBJ_TEXT], max_depth=1):
            for stand_in in _stand_ins(drawn):
                extents[stand_in].append(_turned(self._degrees, *drawn.get_bounds()))
        letters, first_string = list(text), dict[int, int]()
        boxes: list[Box] = []  # of the last syllable
        end = 0
        for index in (index for match in _CLUSTERED.finditer(text) for index in range(*match.span())):
            string, stand_ins = self._string_at(index), _stand_ins(self._drawn_at(index))
            if any(first_string.setdefault(each, string) != string for each in stand_ins):
                letters[index] = _NOTHING
                continue
            own = [box for each in stand_ins for box in extents[each]]
            if end and "".join(letters[end:index]).strip(_NOTHING) == " ":
                right = max(box.right for box in boxes or [self._box_at(end - 1)])
                left = min(box.left for box in own or [self._box_at(index)])
                if any(abs(left - right) < 0.18 * piece.size for piece in self.measure(text[index], index)):
                    letters[end:index] = _NOTHING * (index - end)
            if own:
                self._rights[index] = max(box.right for box in own)
            boxes, end = own, index + 1
        return "".join(letters)

    def _is_drawn_high(self, piece: Piece, index: int) -> bool:
        """Fonts have raised digits of their own, which pass for ordinary ones in all but their ink."""
        left, right, bottom, top = edges = [c_double() for _ in range(4)]
        raw.FPDFText_GetCharBox(self._text_page, index, *edges)
        ink = _turned(self._degrees, left.value, bottom.value, right.value, top.value)
        return 0.25 < (piece.baseline - ink.bottom) / piece.size < 0.5 and ink.bottom - ink.top > piece.size / 4

    def _drawn_at(self, index: int) -> Any:
        return raw.FPDFText_GetTextObject(self._text_page, index)

    def _string_at(self, index: int) -> int:
        """Tells apart the strings that were drawn one by one."""
        drawn = self._drawn_at(index)
        return addressof(drawn.contents) if drawn else 0

    def _box_at(self, index: int) -> Box:
        box = self._box
        raw.FPDFText_GetLooseCharBox(self._text_page, index, box)
        return _turned(self._degrees, box.left, box.bottom, box.right, box.top)


def _stand_ins(drawn: Any) -> list[int]:
    """Tells apart the texts that the file gives in place of a string's shapes."""
    marks = (raw.FPDFPageObj_GetMark(drawn, each) for each in range(raw.FPDFPageObj_CountMarks(drawn)))
    return [addressof(mark.contents) for mark in marks if raw.FPDFPageObjMark_GetParamValueType(mark, b"ActualText")]


def artwork_of(page: pdfium.PdfPage) -> Artwork:
    artwork, points = Artwork(), 0
    objects = [raw.FPDFPage_GetObject(page.raw, index) for index in range(raw.FPDFPage_CountObjects(page))]
    artwork.is_blank = not objects
    for kind, drawn, matrix in _placed(objects, _to_upright(page)):
        if kind == raw.FPDF_PAGEOBJ_IMAGE:
            area = abs(matrix.a * matrix.d - matrix.b * matrix.c)
            artwork.pictures.append(area / (page.get_width() * page.get_height()))
        elif kind == raw.FPDF_PAGEOBJ_PATH:
            points += raw.FPDFPath_CountSegments(drawn)
            if points <= MAX_PATH_POINTS:
                _add_rules(artwork, drawn, matrix)
    if points > MAX_PATH_POINTS:
        artwork.across, artwork.down = [], []
    return artwork


def _placed(objects: list[Any], outer: pdfium.PdfMatrix) -> Iterator[tuple[int, Any, pdfium.PdfMatrix]]:
    """All but text, with its kind and the matrix that puts it on the page. A form is a group of objects."""
    for drawn in objects:
        kind = raw.FPDFPageObj_GetType(drawn)
        if kind == raw.FPDF_PAGEOBJ_TEXT or not raw.FPDFPageObj_GetMatrix(drawn, own := raw.FS_MATRIX()):
            continue
        matrix = pdfium.PdfMatrix.from_raw(own).multiply(outer)
        if kind == raw.FPDF_PAGEOBJ_FORM:
            count = raw.FPDFFormObj_CountObjects(drawn)
            yield from _placed([raw.FPDFFormObj_GetObject(drawn, index) for index in range(count)], matrix)
        else:
            yield kind, drawn, matrix


def _add_rules(artwork: Artwork, path: Any, matrix: pdfium.PdfMatrix) -> None:
    """Programs draw a table's lines either as strokes or as thin bars."""
    fill, stroke, width = c_int(), c_int(), c_float()
    raw.FPDFPath_GetDrawMode(path, fill, stroke)
    raw.FPDFPageObj_GetStrokeWidth(path, width)
    is_stroked = stroke.value and width.value * math.hypot(matrix.a, matrix.b) <= 2 * RULE_POINTS
    for points in _outlines(path, matrix):
        sides = list(pairwise(points))
        if is_stroked:
            artwork.slant_points += sum(
                math.dist(a, b) for a, b in sides if min(abs(a[0] - b[0]), abs(a[1] - b[1])) > 0.2
            )
        parts: Sequence[Sequence[tuple[float, float]]] = sides if is_stroked else [points]
        for part in parts:
            xs, ys = zip(*part, strict=True)
            left, right, top, bottom = min(xs), max(xs), min(ys), max(ys)
            if bottom - top <= RULE_POINTS < right - left:
                artwork.across.append(Rule((top + bottom) / 2, left, right))
            elif right - left <= RULE_POINTS < bottom - top:
                artwork.down.append(Rule((left + right) / 2, top, bottom))
            elif len(part) in {4, 5}:
                artwork.bars[round(bottom)].add(round(top))


def _outlines(path: Any, matrix: pdfium.PdfMatrix) -> list[list[tuple[float, float]]]:
    outlines: list[list[tuple[float, float]]] = []
    x, y = c_float(), c_float()
    for index in range(raw.FPDFPath_CountSegments(path)):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        if not outlines or raw.FPDFPathSegment_GetType(segment) != raw.FPDF_SEGMENT_LINETO:
            outlines.append([])
        outlines[-1].append(matrix.on_point(x.value, y.value))
    return outlines
