"""Tables without lines, found by the gaps between their columns, and tables that go on from an earlier page."""

import re
from bisect import bisect, insort
from collections.abc import Iterable, Sequence
from heapq import heappop, heappush
from itertools import pairwise
from statistics import median

from agents.files.pdf.phrases import Phrase, by_line, joined, parts_of, reads_from_right
from agents.files.pdf.tables import Cell, Row, Table

MAX_LINE_CHARS = 400  # of text that is set out with spaces

_YEAR = re.compile(r"(?:19|20)\d\d")

Span = tuple[float, float]  # a column's left and right


def in_cells(rows: list[list[Phrase]]) -> list[list[Phrase]]:
    """Cells can come so near that they were taken for one phrase. Part them where the other rows have a gap too."""
    parts = {phrase: parts_of(phrase) for row in rows for phrase in row}
    everything = [part for each in parts.values() for part in each]
    lefts, rights = sorted(each.left for each in everything), sorted(each.right for each in everything)

    def is_gutter(before: Phrase, part: Phrase) -> bool:
        middle = (before.right + part.left) / 2
        if bisect(lefts, middle) - bisect(rights, middle) > len(rows) / 5:
            return False
        return any(_are_in_line(part, each) and not part.is_level_with(each) for each in everything)

    def cut(phrase: Phrase) -> list[Phrase]:
        cells = parts[phrase][:1]
        for before, part in pairwise(parts[phrase]):
            cells.append(part if is_gutter(before, part) else joined(cells.pop(), part))
        return cells

    return [[cell for phrase in row for cell in cut(phrase)] for row in rows]


def aligned_table(rows: list[list[Phrase]]) -> Table | None:
    """The table that these rows make, if their phrases keep to columns and no figure's column is in doubt."""
    rows = in_cells(rows)
    spans = spans_of(rows)
    if len(spans) < 2 or len(rows) < 2:
        return None
    table = Table([[[] for _ in spans] for _ in rows])
    astride = 0
    for number, (row, cells) in enumerate(zip(rows, table.rows, strict=True)):
        for phrase in (part for whole in row for part in _by_column(whole, spans)):
            first, *others = overlapped(spans, phrase.left, phrase.right)
            if others and number and phrase.is_figure:
                return None
            cells[first].append(phrase)
            table.covered.update({(number, column): "←" for column in others})
            astride += bool(others)
    table.rows = [[[each for line in by_line(cell) for each in line] for cell in row] for row in table.rows]
    if not _pair_headers(table) or any(_has_two_figures(cell) for row in table.rows for cell in row):
        return None
    filled = sum(bool(cell) for row in table.rows for cell in row)
    used = [column for column in zip(*table.rows, strict=True) if any(column)]
    is_headed = any(sum(map(bool, row)) >= len(used) - 1 for row in table.rows[:3])
    if astride > filled / 5 or (filled < 0.6 * len(used) * len(rows) and not is_headed):  # as in formulas
        return None
    if sum(not _is_aligned(column) for column in used) > len(used) / 5:  # as justified text
        return None
    return table


def _by_column(phrase: Phrase, spans: list[Span]) -> list[Phrase]:
    """On a typewriter, a single space can be all that parts two cells."""
    if len(overlapped(spans, phrase.left, phrase.right)) > 1:
        parts = parts_of(phrase, at_wide_spaces=True)
        if all(len(overlapped(spans, part.left, part.right)) == 1 for part in parts):
            return parts
    return [phrase]


def _has_two_figures(cell: Cell) -> bool:
    return len(cell) > 1 and any(sum(each.is_figure for each in line) > 1 for line in by_line(cell))


def _edges(phrase: Phrase) -> tuple[float, float, float]:
    return phrase.left, phrase.right, (phrase.left + phrase.right) / 2


def _are_in_line(phrase: Phrase, other: Phrase) -> bool:
    return any(abs(a - b) < phrase.size / 4 for a, b in zip(_edges(phrase), _edges(other), strict=True))


def _is_aligned(column: Sequence[Cell]) -> bool:
    """Whether most cells below the header share their left, their right or their middle. Labels may be indented."""
    firsts = [cell[0] for cell in column[1:] if cell]
    if len(column) == 2 and not any(each.is_figure for each in firsts):  # two rows show too little otherwise
        firsts = [cell[0] for cell in column if cell]
    if len(firsts) < 2:
        return True
    in_line = [each for each in firsts if any(_are_in_line(each, other) for other in firsts if other is not each)]
    return len(in_line) > len(firsts) / 2


def spans_of(rows: list[list[Phrase]]) -> list[Span]:
    """The fullest rows go first, since they have the fewest phrases that lie across columns."""
    fullest_first = sorted(rows, key=_breadth, reverse=True)
    return column_spans(phrase for row in fullest_first for phrase in row)


def column_spans(phrases: Iterable[Phrase]) -> list[Span]:
    """A phrase that lies across those found so far does not join them."""
    spans: list[Span] = []
    for phrase in phrases:
        columns = overlapped(spans, phrase.left, phrase.right)
        if not columns:
            insort(spans, (phrase.left, phrase.right))
        elif len(columns) == 1:
            left, right = spans[columns[0]]
            spans[columns[0]] = min(left, phrase.left), max(right, phrase.right)
    return spans


def overlapped(spans: list[Span], left: float, right: float) -> list[int]:
    return [index for index, (start, end) in enumerate(spans) if left <= end and start <= right]


def share_columns(above: list[list[Phrase]], below: list[list[Phrase]]) -> bool:
    """Whether most columns of one are the other's too, and none but a header's lies across two."""
    spans, others = _usual_spans(above), _usual_spans(below)
    counts = [len(overlapped(others, *span)) for span in spans]
    is_header = len(above) < 3 and not any(each.is_figure for row in above for each in row)
    is_clear = (is_header or max(counts) == 1) and all(len(overlapped(spans, *span)) < 2 for span in others)
    return is_clear and sum(counts) > min(len(spans), len(others)) / 2


def _usual_spans(rows: list[list[Phrase]]) -> list[Span]:
    """Those of the fullest row, for which one with figures is a surer guide than a header."""
    return column_spans(max(in_cells(rows), key=lambda row: (any(each.is_figure for each in row), _breadth(row))))


def _breadth(row: list[Phrase]) -> int:
    return len(column_spans(row))


def _pair_headers(table: Table) -> bool:
    """Move the headers that miss their cells, as when they are set to the left and the cells to the right.

    False if it is unclear which cells they belong to. Plain lines are better than a figure under the wrong header.
    """
    header, *body = table.rows
    has_cells = [any(row[column] for row in body) for column in range(len(header))]
    headless = {column for column, cell in enumerate(header) if not cell and has_cells[column]}
    astray = [column for column, cell in enumerate(header) if cell and not has_cells[column]]
    astray = [column for column in astray if headless & {column - 1, column + 1}]
    for shift in (1, -1):
        if all(column + shift in headless for column in astray):
            for column in astray:
                header[column], header[column + shift] = [], header[column]
            return True
    return False


def set_out(phrases: list[Phrase]) -> str:
    """Lines in which spaces keep each phrase under what it stands under on the page."""
    lines = by_line(phrases)
    spans = {phrase: (phrase.left, phrase.right) for phrase in phrases}
    if reads_from_right(phrases):
        spans = {phrase: (-right, -left) for phrase, (left, right) in spans.items()}
    margin, edge = min(start for start, _ in spans.values()), max(end for _, end in spans.values())
    letter = max(
        median((each.right - each.left) / len(each.text) for each in phrases), (edge - margin) / MAX_LINE_CHARS
    )
    line_of = {phrase: number for number, line in enumerate(lines) for phrase in line}
    texts = [""] * len(lines)
    ends: list[tuple[float, int]] = []  # of the phrases so far, on the page and here
    pushed = 0  # narrow letters need more room here than on the page, and all to their right must move alike
    for phrase in sorted(phrases, key=spans.__getitem__):
        (start, end), text = spans[phrase], texts[line_of[phrase]]
        place = round((start - margin) / (letter or 1)) + pushed
        least = len(text) + 2 if text else 0
        while ends and ends[0][0] < start:
            least = max(least, heappop(ends)[1] + 1)
        pushed += max(0, least - place)
        texts[line_of[phrase]] = text.ljust(max(place, least)) + phrase.text
        heappush(ends, (end, len(texts[line_of[phrase]])))
    return "\n".join(texts)


def carry_on(earlier: Table, table: Table) -> None:
    """If the table is the rest of the earlier one and lacks its header, give it that, with the columns that it has."""
    header = earlier.header or earlier.rows[0]
    if len(header) < 3 or _has_figure(header) or not _has_figure(table.rows[0]):
        return
    earlier_columns = [[each for cell in column for each in cell] for column in zip(header, *earlier.rows, strict=True)]
    rows: list[Row] = [[[] for _ in header] for _ in table.rows]
    for row, cells in zip(table.rows, rows, strict=True):
        for phrase in (part for cell in row for whole in cell for part in _fitted(whole, earlier_columns)):
            if len(places := _in_line_with(phrase, earlier_columns)) != 1:
                return
            cells[places[0]].append(phrase)
    table.rows, table.header, table.covered = rows, header, {}


def _has_figure(row: Row) -> bool:
    """Years head columns as words do."""
    return any(phrase.is_figure and not _YEAR.fullmatch(phrase.text) for cell in row for phrase in cell)


def _fitted(phrase: Phrase, columns: list[list[Phrase]]) -> list[Phrase]:
    parts = parts_of(phrase)
    return parts if all(_in_line_with(part, columns) for part in parts) else [phrase]


def _in_line_with(phrase: Phrase, columns: list[list[Phrase]]) -> list[int]:
    return [index for index, column in enumerate(columns) if any(_are_in_line(phrase, each) for each in column)]
