"""The order in which a page's text is read.

Programs write columns of prose in the order of reading, so on such a page the file's order is kept. An invoice or a
form is often drawn in any order, such as all labels first, so on other pages the positions decide.
"""

from itertools import groupby, pairwise
from statistics import median, mode

from agents.files.pdf.marks import Box
from agents.files.pdf.phrases import PROSE_CHARS, Phrase, by_line, reads_from_right, text_length

JUSTIFIED_EMS = 8  # the widest space of a justified line
ROW_EMS = 12  # the tallest row of a table without lines. Text that goes up further begins a new column
COLUMN_LINES = 4  # fewer lines of prose may as well be a cell or a label
ACROSS_LINES = 12  # that run on in both halves of a page. Fewer may be a table's cells
COLUMNS_SHARE = 0.3  # of a page's text. With less in columns, those are only boxes or a letter's foot

Band = list[Phrase]  # what stands side by side: a line, or a table's row with all of its cells' lines
Flow = list[Band]  # a stretch that runs down the page, such as a column


def flows_of(phrases: list[Phrase], fields: list[Box], has_chart: bool) -> tuple[list[Flow], bool]:
    """The flows, and whether they keep the file's order. If not, the first is all but the boxes of prose."""
    phrases = _with_answers_in_place(_with_columns_apart(phrases), fields)
    flows = _flows(phrases)
    columns = [run for flow in flows for run in _prose_in(flow) if _is_column(run, phrases)]
    in_columns = {phrase for column in columns for band in column for phrase in band}
    has_columns = sum(len(each.text) for each in in_columns) > COLUMNS_SHARE * sum(len(each.text) for each in phrases)
    if has_columns or has_chart:  # the figures on a chart's axis belong to no line beside them
        return _in_reading_order(flows), True
    bands = [row for flow in flows for band in flow if band[0] not in in_columns for row in _rows_in(band)]
    return [_from_the_top(bands), *columns], False


def _with_columns_apart(phrases: list[Phrase]) -> list[Phrase]:
    """A few programs write columns of prose line by line, across the page."""
    across = {
        second
        for first, second in pairwise(phrases)
        if first.right < second.left
        and abs(first.baseline - second.baseline) < first.size
        and min(text_length(first), text_length(second)) >= PROSE_CHARS
        and (first.text[0].islower() or second.text[0].islower())
    }
    if len(across) < ACROSS_LINES:
        return phrases
    gutter = mode(round(each.left) for each in across) - 2
    ordered: list[Phrase] = []
    for _, group in groupby(phrases, lambda each: each.left < gutter < each.right):
        part = list(group)
        if sum(each in across for each in part) >= max(ACROSS_LINES, len(part) / 8):
            part.sort(key=lambda each: each.left > gutter)
        ordered += part
    return ordered


def _prose_in(flow: Flow) -> list[Flow]:
    """Its runs of lines that follow each other closely, and are mostly long."""
    runs: list[Flow] = []
    for is_line, bands in groupby(flow, _is_line_of_words):
        above = None
        for band in bands if is_line else ():
            if not above or band[0].baseline - above.baseline > 2.5 * above.size:
                runs.append([])
            runs[-1].append(band)
            above = band[0]
    return [run for run in runs if _count_long(run) >= max(COLUMN_LINES, len(run) / 2)]


def _is_line_of_words(band: Band) -> bool:
    return len(band) == 1 or (len(band) == 2 and len(band[0].text) < 5) or is_justified(band)


def _count_long(run: Flow) -> int:
    return sum(sum(map(text_length, band)) >= PROSE_CHARS for band in run)


def _is_column(run: Flow, phrases: list[Phrase]) -> bool:
    """Whether other text stands beside it, and is not just a figure for each of its lines."""
    box = _box_of(run)
    beside = [
        each
        for each in phrases
        if box.top < each.baseline and each.top < box.bottom and (each.right < box.left or box.right < each.left)
    ]
    figures = [each for each in beside if each.is_figure and each.left > box.right]
    with_figure = sum(any(band[0].is_level_with(each) for each in figures) for band in run)
    return bool(beside) and with_figure < 0.75 * len(run)


def is_justified(band: Band) -> bool:
    """In a narrow column, the spaces of such a line are as wide as a table's gaps, but much alike."""
    words = " ".join(phrase.text for phrase in band).split()
    if sum(map(str.islower, words)) < len(words) / 2 or not all(band[0].is_level_with(each) for each in band):
        return False
    pieces = [piece for phrase in band for piece in phrase.pieces]
    gaps = [piece.left - before.right for before, piece in pairwise(pieces) if piece.word != before.word]
    return bool(gaps) and max(gaps) < min(2.5 * median(gaps), JUSTIFIED_EMS * band[0].size)


def _rows_in(band: Band) -> list[Band]:
    """Its lines, if they only came together because they were drawn out of order. A cell's lines follow closely."""
    lines = by_line(band)
    in_one_column = [(a, b) for a, b in pairwise(band) if b.left < a.right and a.left < b.right]
    steps = in_one_column + [(above[0], below[0]) for above, below in pairwise(lines)]
    if any(below.baseline - above.baseline > 1.8 * above.size for above, below in steps):
        return lines
    return [band]


def _from_the_top(bands: list[Band]) -> Flow:
    """Bands that share a line become one."""
    groups: list[list[Band]] = []
    bottom = 0.0
    for band in sorted(bands, key=lambda band: min(each.baseline for each in band)):
        first = min(band, key=lambda each: each.baseline)
        if not groups or first.baseline - 0.4 * first.size > bottom:
            groups.append([])
            bottom = first.baseline
        groups[-1].append(band)
        bottom = max(bottom, *(each.baseline for each in band))
    return [_as_one(group) for group in groups]


def _as_one(bands: list[Band]) -> Band:
    phrases = [phrase for band in bands for phrase in band]
    if len(lines := by_line(phrases)) == 1:
        return lines[0]
    bands = sorted(bands, key=lambda band: band[0].left, reverse=reads_from_right(phrases))
    return [phrase for band in bands for phrase in band]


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


def _flows(phrases: list[Phrase]) -> list[Flow]:
    """The stretches that run down the page, such as its columns."""
    flows: list[Flow] = []
    for phrase in phrases:
        if not flows or not _join(flows[-1], phrase):
            flows.append([[phrase]])
    return flows


def _join(flow: Flow, phrase: Phrase) -> bool:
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


def _in_reading_order(flows: list[Flow]) -> list[Flow]:
    """Of columns that stand side by side, the first goes first, in whichever order a designer drew them."""
    from_right = reads_from_right([phrase for flow in flows for band in flow for phrase in band])
    ordered: list[Flow] = []
    for flow in flows:
        index = len(ordered)
        while index and _stands_before(flow, ordered[index - 1], from_right):
            index -= 1
        ordered.insert(index, flow)
    return ordered


def _stands_before(flow: Flow, other: Flow, from_right: bool) -> bool:
    first, second = _box_of(flow), _box_of(other)
    if first.bottom < second.top:  # as a title that is drawn last, or anything after a footer that is drawn first
        return (first.left < second.right and second.left < first.right) or len(other) == 1
    if first.top > second.bottom:
        return False
    return second.right < first.left if from_right else first.right < second.left


def _box_of(flow: Flow) -> Box:
    phrases = [phrase for band in flow for phrase in band]
    return Box(
        min(each.left for each in phrases), flow[0][0].top, max(each.right for each in phrases), flow[-1][-1].baseline
    )
