"""A page's paragraphs and tables in reading order.

Every phrase is placed exactly once: a wrong guess here can spoil the arrangement, and never loses text.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import Literal

from agents.files.pdf.columns import aligned_table, column_spans, in_cells, overlapped, set_out, share_columns, spans_of
from agents.files.pdf.flows import Band, Flow, flows_of, is_justified
from agents.files.pdf.marks import Artwork, Box, Piece
from agents.files.pdf.phrases import (
    LINE_END_HYPHEN,
    PROSE_CHARS,
    UNSPACED,
    Phrase,
    by_line,
    is_bullet,
    mark_struck,
    parts_of,
    phrases_of,
    reads_from_right,
    runs_on,
    text_length,
)
from agents.files.pdf.tables import Table, ruled_tables

ROW_GAP_EMS = 3  # rows that are further apart belong together only if their columns agree
ROWS_COMPARED = 8
MAX_LONE_LINES = 6  # between a table's rows, as the rest of a description

_LIST_MARK = re.compile(r"\W|o|\(?(?:\d{1,3}(?:\.\d+)*|[a-zA-Z]|[ivxIVX]+)[.)]|\d+(?:\.\d+)+|\[\d+\]")
_UNSPACED = re.compile(f"[{UNSPACED}]")


@dataclass
class Paragraph:
    text: str
    size: float = 0  # of its type, if it is ordinary text
    order: int = 0
    top: float = math.inf
    bottom: float = math.inf
    kind: Literal["paragraph", "table", "code"] = "paragraph"  # in code, spaces show what stands under what


def blocks_of(pieces: list[Piece], artwork: Artwork, fields: list[Box]) -> list[Paragraph | Table]:
    if _is_set_vertically(pieces):
        return [Paragraph("".join(piece.text for piece in pieces))]
    mark_struck(pieces, artwork.across)
    tables, pieces = ruled_tables(pieces, artwork)
    phrases = phrases_of(piece for piece in pieces if piece.is_upright)
    aslant = phrases_of(piece for piece in pieces if not piece.is_upright)
    headers = _turned_headers(aslant)
    flows, is_in_order = flows_of(phrases + headers, fields, artwork.has_chart)
    if is_in_order:
        blocks = [block for flow in flows for block in _blocks(flow)]
        for table in tables:
            blocks.insert(_place_of(table, blocks), table)
    else:
        blocks = list(_blocks(flows[0]))
        for part in [[table] for table in tables] + [list(_blocks(box)) for box in flows[1:]]:
            index = next((index for index, block in enumerate(blocks) if block.top > part[0].top), len(blocks))
            blocks[index:index] = part
    # Such as a watermark, or a note up the margin.
    return blocks + [Paragraph(phrase.text) for phrase in aslant if phrase not in headers]


def _turned_headers(aslant: list[Phrase]) -> list[Phrase]:
    """Words that stand on end in a row, as over narrow columns."""
    return [phrase for line in by_line(aslant) if len(line) > 1 for phrase in line]


def _place_of(table: Table, blocks: list[Paragraph | Table]) -> int:
    """After what the file gives last before it, and after a title that is drawn later but stands above it."""
    order, top = table.order, table.top
    earlier = [(block.order, index + 1) for index, block in enumerate(blocks) if block.order < order]
    _, index = max(earlier, default=(0, 0))
    while index and _bottom(blocks[index - 1]) > top and all(_bottom(block) > top for block in blocks[:index]):
        index -= 1  # nothing that came before it stands above it
    if not index:
        while index < len(blocks) and _bottom(blocks[index]) < top:
            index += 1
    return index


def _bottom(block: Paragraph | Table) -> float:
    return block.bottom if isinstance(block, Paragraph) else max(phrase.baseline for phrase in block.phrases)


def _is_set_vertically(pieces: list[Piece]) -> bool:
    below = sum(
        abs(piece.left - before.left) < 1 and piece.baseline > before.baseline and bool(_UNSPACED.fullmatch(piece.text))
        for before, piece in pairwise(pieces)
    )
    return below > len(pieces) / 2


def _blocks(flow: Flow) -> Iterator[Paragraph | Table]:
    loose: list[Phrase] = []
    for bands, table in (part for stretch in _stretches(flow) for part in _with_tables(stretch)):
        phrases = [phrase for band in bands for phrase in band]
        if table and not _is_list(table):
            found = _table_or_prose(table)
        elif not table and len(bands) > 1 and _has_figures_in_a_row(phrases):
            found = [_set_out(bands)]
        else:
            loose += phrases
            continue
        yield from _paragraphs(loose)
        yield from found
        loose = []
    yield from _paragraphs(loose)


def _table_or_prose(table: Table) -> list[Paragraph | Table]:
    columns = [[phrase for cell in column for phrase in cell] for column in zip(*table.rows, strict=True)]
    if not _is_prose(table, columns):
        return [table]
    if reads_from_right(table.phrases):
        columns.reverse()
    return [paragraph for column in columns for paragraph in _paragraphs(column)]


def _has_figures_in_a_row(phrases: list[Phrase]) -> bool:
    return any(each.is_figure for line in by_line(phrases) for each in line[1:])


def _set_out(bands: list[Band]) -> Paragraph:
    phrases = [phrase for band in in_cells(bands) for phrase in band]
    top, bottom = min(each.top for each in phrases), max(each.baseline for each in phrases)
    return Paragraph(set_out(phrases), 0, phrases[0].order, top, bottom, "code")


def _with_tables(bands: list[Band]) -> list[tuple[list[Band], Table | None]]:
    """What is no table as a whole may have one below its widest gap, as an invoice has below its addresses."""
    if len(bands) == 1 and _is_written_by_column(lines := by_line(bands[0])):
        bands = lines
    table = aligned_table(bands) if len(bands) > 1 else None
    if not table and len(bands) > 3:
        gaps = [_gap(above, below) for above, below in pairwise(bands)]
        if max(gaps) > 1.5 * median(gaps):
            index = gaps.index(max(gaps)) + 1
            parts = _with_tables(bands[:index]) + _with_tables(bands[index:])
            if any(table for _, table in parts):
                return parts
    return [(bands, table)]


def _is_written_by_column(lines: list[Band]) -> bool:
    """Labels and their values can be written as one list after the other."""
    is_full = all(len(line) > 1 for line in lines)
    with_figure = sum(len(line) > 1 and any(each.is_figure for each in line) for line in lines)
    has_one_value = sum(len(line) > 1 for line in lines) == 1
    return has_one_value or with_figure > 1 or (is_full and len(lines) + with_figure > 2)


def _stretches(flow: Flow) -> Iterator[list[Band]]:
    """Runs of bands that may be a table's rows. Every other band comes alone."""
    runs: list[list[Band]] = []
    is_row = [_is_row(band) for band in flow]
    for index, band in enumerate(flow):
        are_rows = index and is_row[index - 1] and is_row[index]
        if not are_rows or _gap(flow[index - 1], band) > ROW_GAP_EMS * band[0].size:
            runs.append([])
        runs[-1].append(band)
    stretch: list[Band] = []
    lone: list[Band] = []
    for run in runs:
        if not _is_row(run[0]):
            lone += run
            continue
        if stretch and _goes_on(stretch, lone, run):
            stretch += lone + run
        else:
            yield from filter(None, [stretch, *([band] for band in lone)])
            stretch = run
        lone = []
    yield from filter(None, [stretch, *([band] for band in lone)])


def _is_row(band: Band) -> bool:
    if len(band) == 1:
        _, *parts = parts_of(band[0])
        has_figures = bool(parts) and (parts[-1].is_figure or sum(part.is_figure for part in parts) > 1)
        return has_figures and not is_justified(band)
    return len(column_spans(band)) > 1 and not is_justified(band)


def _goes_on(above: list[Band], lone: list[Band], below: list[Band]) -> bool:
    """Whether these rows are one table, with the lines between them as rows that have one cell."""
    bands = [above[-1], *lone, below[0]]
    if len(lone) > MAX_LONE_LINES or any(_gap(*pair) > 2 * ROW_GAP_EMS * pair[1][0].size for pair in pairwise(bands)):
        return False
    above, below = above[-ROWS_COMPARED:], below[:ROWS_COMPARED]
    if not share_columns(above, below):
        return False
    spans = spans_of(in_cells(above + below))
    most = len(spans) / 2 if len(lone) == 1 else 1  # a title may reach into the next column
    between = [each for band in lone for each in band if any(map(str.isalnum, each.text))]  # not a row of dashes
    if any(each.size > 1.1 * below[0][0].size for each in between):
        return False
    return all(len(overlapped(spans, each.left, each.right)) <= most for each in between)


def _gap(above: Band, below: Band) -> float:
    return max(0, min(phrase.top for phrase in below) - max(phrase.baseline for phrase in above))


def _is_list(table: Table) -> bool:
    if len(table.rows[0]) != 2:
        return False
    marks = -1 if reads_from_right(table.phrases) else 0
    raised = 0.9 * max(phrase.size for phrase in table.phrases)  # as the numbers of footnotes are
    return all(
        _LIST_MARK.fullmatch(phrase.text) or (phrase.text.isdigit() and phrase.size < raised)
        for row in table.rows
        for phrase in row[marks]
    )


def _is_prose(table: Table, columns: list[list[Phrase]]) -> bool:
    """Whether these are columns of text that the file gives line by line, across the page."""
    if any(len(by_line(cell)) > 1 for row in table.rows for cell in row):
        return False
    columns = [column for column in columns if column]
    if all(len(column[-1].text) > 2 and is_bullet(column[-1].text[0]) for column in columns):
        return True
    if len(table.rows) < 3 or any(median(map(text_length, column)) < PROSE_CHARS for column in columns):
        return False
    has_header = all(text_length(column[0]) < PROSE_CHARS for column in columns)
    runs_over_lines = all(any(phrase.text[0].islower() for phrase in column) for column in columns)
    return runs_over_lines or not has_header


def _paragraphs(phrases: list[Phrase]) -> Iterator[Paragraph]:
    lines = _lines(phrases)
    steps = [line.baseline - above.baseline for above, line in pairwise(lines) if line.baseline > above.baseline]
    usual_step = median(steps) if steps else 0
    start = 0
    for index, (above, line) in enumerate(pairwise(lines), 1):
        step = line.baseline - above.baseline
        is_apart = step > min(1.25 * usual_step, 2.3 * line.size) or abs(line.size - above.size) > line.size / 10
        is_cut = above.text.endswith(LINE_END_HYPHEN) and abs(line.size - above.size) < 1
        if (is_apart or step < 0) and not is_cut:
            yield _paragraph(lines[start:index])
            start = index
    if lines:
        yield _paragraph(lines[start:])


def _lines(phrases: list[Phrase]) -> list[Phrase]:
    lines: list[Phrase] = []
    for phrase in phrases:
        if lines and lines[-1].is_level_with(phrase):
            line = lines.pop()
            left, right = min(line.left, phrase.left), max(line.right, phrase.right)
            size = min(line.size, phrase.size) if len(line.text) > 1 else phrase.size  # a bullet has its own
            space = " | " if line.text[-1].isdigit() and phrase.text[0].isdigit() else " "  # 12 and 500 are not 12 500
            phrase = Phrase(line.text + space + phrase.text, left, right, phrase.baseline, size, line.order)
        lines.append(phrase)
    return lines


def _paragraph(lines: list[Phrase]) -> Paragraph:
    """Lines stay lines, as in an address or a list, unless one ends in the middle of a word."""
    text = lines[0].text
    width = max(line.right - line.left for line in lines)
    for above, line in pairwise(lines):
        is_full = above.right - above.left > max(width - 4 * above.size, 10 * above.size)
        is_cut = runs_on(above.text, line.text) and (is_full or above.text.endswith(LINE_END_HYPHEN))
        text += line.text if is_cut else f"\n{line.text}"
    return Paragraph(text, min(line.size for line in lines), lines[0].order, lines[0].top, lines[-1].baseline)
