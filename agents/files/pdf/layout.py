"""A page's paragraphs and tables in reading order.

Nearly every program writes a page in the order in which it is read, so that order is kept unless the page shows it
to be wrong. Every phrase is placed exactly once: a wrong guess here can spoil the arrangement, and never loses text.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from agents.files.pdf.marks import Artwork, Box, Piece
from agents.files.pdf.phrases import (
    LINE_END_HYPHEN,
    UNSPACED,
    Phrase,
    by_line,
    mark_struck,
    phrases_of,
    reads_from_right,
    runs_on,
)
from agents.files.pdf.tables import Table, aligned_table, column_spans, ruled_tables

ROW_EMS = 12  # the tallest row of a table without lines. Text that goes up further begins a new column
PROSE_CHARS = 18  # a line of the narrowest newspaper column

_LIST_MARK = re.compile(r"\W|o|\(?(?:\d{1,3}(?:\.\d+)*|[a-zA-Z]|[ivxIVX]+)[.)]|\d+(?:\.\d+)+|\[\d+\]")
_UNSPACED = re.compile(f"[{UNSPACED}]")

Band = list[Phrase]  # what stands side by side: a line, or a table's row with all of its cells' lines


@dataclass
class Paragraph:
    text: str
    size: float = 0  # of its type, if it is ordinary text
    order: int = 0
    bottom: float = math.inf


def blocks_of(pieces: list[Piece], artwork: Artwork, fields: list[Box]) -> list[Paragraph | Table]:
    if _is_set_vertically(pieces):
        return [Paragraph("".join(piece.text for piece in pieces))]
    mark_struck(pieces, artwork.across)
    tables, pieces = ruled_tables(pieces, artwork)
    phrases = _with_answers_in_place(phrases_of(piece for piece in pieces if piece.is_upright), fields)
    blocks = [block for flow in _in_reading_order(_flows(phrases)) for block in _blocks(flow)]
    for table in tables:
        blocks.insert(_place_of(table, blocks), table)
    # Such as a watermark, or a note up the margin.
    aslant = phrases_of(piece for piece in pieces if not piece.is_upright)
    return blocks + [Paragraph(phrase.text) for phrase in aslant]


def _place_of(table: Table, blocks: list[Paragraph | Table]) -> int:
    """After what the file gives last before it, and after a title that is drawn later but stands above it."""
    order, top = table.order, min(phrase.top for phrase in table.phrases)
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


def _with_answers_in_place(phrases: list[Phrase], fields: list[Box]) -> list[Phrase]:
    """What was typed into a form's fields comes last in the file. Put each after the nearest text before it."""
    for box in sorted(fields):
        level = [each for each in phrases if box.top - 1 < each.baseline - each.size / 3 < box.bottom + 1]
        typed = [each for each in level if box.left - 1 <= each.left < box.right]
        level = [each for each in level if each not in typed]
        others = [each for each in phrases if each not in typed]
        before = [each for each in level if each.left < box.left]
        above = [
            each for each in others if each.baseline <= box.top and each.left < box.right and box.left < each.right
        ]
        if not typed or not (level or above):
            continue
        if before:
            index = others.index(max(before, key=lambda each: each.left)) + 1
        elif level:  # as a box to tick has its label
            index = others.index(min(level, key=lambda each: each.left))
        else:
            index = others.index(max(above, key=lambda each: each.baseline)) + 1
        phrases = others[:index] + typed + others[index:]
    return phrases


def _is_set_vertically(pieces: list[Piece]) -> bool:
    below = sum(
        abs(piece.left - before.left) < 1 and piece.baseline > before.baseline and bool(_UNSPACED.fullmatch(piece.text))
        for before, piece in pairwise(pieces)
    )
    return below > len(pieces) / 2


def _flows(phrases: list[Phrase]) -> list[list[Band]]:
    """The stretches that run down the page, such as its columns."""
    flows: list[list[Band]] = []
    for phrase in phrases:
        if not flows or not _join(flows[-1], phrase):
            flows.append([[phrase]])
    return flows


def _join(flow: list[Band], phrase: Phrase) -> bool:
    """Add the phrase, unless it lies too far up. A row's next cell gathers the lines of the cells before it."""
    start = len(flow)
    while start and max(each.baseline for each in flow[start - 1]) > phrase.top:
        start -= 1
    beside = [each for band in flow[start:] for each in band]
    if any(each.baseline - phrase.baseline > ROW_EMS * phrase.size for each in beside):
        return False
    is_row = len(flow) - start < 2 or all(each.right < phrase.left or phrase.right < each.left for each in beside)
    if not is_row or (beside and min(each.top for each in beside) > phrase.baseline + ROW_EMS * phrase.size / 2):
        return False
    flow[start:] = [[*beside, phrase]]
    return True


def _in_reading_order(flows: list[list[Band]]) -> list[list[Band]]:
    """Of columns that stand side by side, the first goes first, in whichever order a designer drew them."""
    from_right = reads_from_right([phrase for flow in flows for band in flow for phrase in band])
    ordered: list[list[Band]] = []
    for flow in flows:
        index = len(ordered)
        while index and _stands_before(flow, ordered[index - 1], from_right):
            index -= 1
        ordered.insert(index, flow)
    return ordered


def _stands_before(flow: list[Band], other: list[Band], from_right: bool) -> bool:
    first, second = _box_of(flow), _box_of(other)
    if first.bottom < second.top:  # as a title that is drawn last, or anything after a footer that is drawn first
        return (first.left < second.right and second.left < first.right) or len(other) == 1
    if first.top > second.bottom:
        return False
    return second.right < first.left if from_right else first.right < second.left


def _box_of(flow: list[Band]) -> Box:
    phrases = [phrase for band in flow for phrase in band]
    return Box(
        min(each.left for each in phrases), flow[0][0].top, max(each.right for each in phrases), flow[-1][-1].baseline
    )


def _blocks(flow: list[Band]) -> Iterator[Paragraph | Table]:
    loose: list[Phrase] = []
    for bands, table in (part for stretch in _stretches(flow) for part in _with_tables(stretch)):
        if not table or _is_list(table):
            loose += [phrase for band in bands for phrase in band]
            continue
        yield from _paragraphs(loose)
        loose = []
        columns = [[phrase for cell in column for phrase in cell] for column in zip(*table.rows, strict=True)]
        if _is_prose(table, columns):
            for column in reversed(columns) if reads_from_right(table.phrases) else columns:
                yield from _paragraphs(column)
        else:
            yield table
    yield from _paragraphs(loose)


def _with_tables(bands: list[Band]) -> list[tuple[list[Band], Table | None]]:
    """What is no table as a whole may have one below its widest gap, as an invoice has below its addresses."""
    table = aligned_table(bands) if len(bands) > 1 else _table_by_column(bands[0])
    if not table and len(bands) > 3:
        gaps = [_gap(above, below) for above, below in pairwise(bands)]
        if max(gaps) > 1.5 * median(gaps):
            index = gaps.index(max(gaps)) + 1
            return _with_tables(bands[:index]) + _with_tables(bands[index:])
    return [(bands, table)]


def _stretches(flow: list[Band]) -> Iterator[list[Band]]:
    """Runs of bands that may be a table's rows. Every other band comes alone."""
    spans = [column_spans(band) for band in flow]
    is_row = [len(each) > 1 and not _is_justified(band) for each, band in zip(spans, flow, strict=True)]
    for index in range(1, len(flow) - 1):  # a row with one cell filled, between fuller ones
        if len(spans[index]) == 1 and is_row[index - 1] and any(is_row[index + 1 : index + 3]):
            (left, right), around = spans[index][0], column_spans(flow[index - 1] + flow[index + 1])
            is_row[index] = sum(left <= end and start <= right for start, end in around) == 1 and len(around) > 1
    start = 0
    for index, (above, below) in enumerate(pairwise(flow), 1):
        if not (is_row[index - 1] and is_row[index]) or _gap(above, below) > 3 * below[0].size:
            yield flow[start:index]
            start = index
    yield flow[start:]


def _is_justified(band: Band) -> bool:
    """In a narrow column, the spaces of such a line are as wide as a table's gaps, but all alike."""
    if len(band) < 3 or any(" " in phrase.text for phrase in band) or not any(each.text.islower() for each in band):
        return False
    gaps = [max(after.left - before.right, before.left - after.right) for before, after in pairwise(band)]
    return max(gaps) - min(gaps) < band[0].size / 4


def _gap(above: Band, below: Band) -> float:
    return max(0, min(phrase.top for phrase in below) - max(phrase.baseline for phrase in above))


def _table_by_column(band: Band) -> Table | None:
    """Labels and their values can be written as one list after the other."""
    lines = by_line(band)
    if len(lines) < 3 or any(len(line) < 2 for line in lines):
        return None
    return aligned_table(lines)


def _is_list(table: Table) -> bool:
    if len(table.rows[0]) != 2:
        return False
    marks = -1 if reads_from_right(table.phrases) else 0
    return all(_LIST_MARK.fullmatch(phrase.text) for row in table.rows for phrase in row[marks])


def _is_prose(table: Table, columns: list[list[Phrase]]) -> bool:
    """Whether these are columns of text that the file gives line by line, across the page."""
    if any(len(by_line(cell)) > 1 for row in table.rows for cell in row):
        return False
    columns = [column for column in columns if column]
    if any(median(map(_length, column)) < PROSE_CHARS for column in columns):
        return False
    has_header = all(_length(column[0]) < PROSE_CHARS for column in columns)
    runs_over_lines = all(any(phrase.text[0].islower() for phrase in column) for column in columns)
    return runs_over_lines or not has_header


def _length(phrase: Phrase) -> int:
    """Figures are no prose, and a Chinese character says as much as two letters."""
    return sum(not each.isdigit() for each in phrase.text) + len(_UNSPACED.findall(phrase.text))


def _paragraphs(phrases: list[Phrase]) -> Iterator[Paragraph]:
    lines = _lines(phrases)
    steps = [line.baseline - above.baseline for above, line in pairwise(lines) if line.baseline > above.baseline]
    usual_step = median(steps) if steps else 0
    start = 0
    for index, (above, line) in enumerate(pairwise(lines), 1):
        step = line.baseline - above.baseline
        is_apart = step > min(1.25 * usual_step, 2.3 * line.size) or abs(line.size - above.size) > line.size / 10
        if (is_apart or step < 0) and not above.text.endswith(LINE_END_HYPHEN):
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
            phrase = Phrase(f"{line.text} {phrase.text}", left, right, phrase.baseline, size, line.order)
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
    return Paragraph(text, min(line.size for line in lines), lines[0].order, lines[-1].baseline)
