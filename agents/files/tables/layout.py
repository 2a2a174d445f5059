"""Where the tables are on a sheet: their headers and rows, and the titles and notes around them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from statistics import median_high

from agents.files.tables.cells import Cell, Row, Sheet, filled, line_of, one_line, shown
from agents.files.tables.kinds import SAMPLE, column_kinds, kind_of
from agents.files.tables.labels import is_summary

MAX_HEADER_ROWS = 4
MAX_PREAMBLE_ROWS = 15
MAX_HEADING_CHARS = 20
_YEAR = re.compile(r"(19|20)\d\d")
_MONTH = re.compile(r"(?:20\d\d[./]?)(0[1-9]|1[0-2])|(0[1-9]|1[0-2])[./]?20\d\d")
_PAGE = re.compile(
    r"\b(?:page|seite|blatt|p[aá]gina|strona|strana|sida|side|стр\w*)\W+\d|第\W*\d+\W*[页頁]", re.IGNORECASE
)
_RULE = re.compile(r"[-=_+| ]*[-=_]{3}[-=_+| ]*")
_FOOTNOTE = re.compile(
    r"[*†‡#※©]|\(?\d\)|\[\d\]|(notes?|sources?|quelle|hinweis|fuente|fonte|nota|remarque|备注|注|说明|来源|数据来源|出典)\s?\d?[:：]"
    r"|(generated|exported|printed|created) (on|by|at)\b|end of (the )?report",
    re.IGNORECASE,
)


@dataclass
class Region:
    """One table. The numbers are those of rows in `rows`, which is the sheet without any table beside this one."""

    rows: list[Row]
    left: int  # the sheet's column at which `rows` start
    above: list[int] = field(default_factory=list)
    header: list[int] = field(default_factory=list)
    body: list[int] = field(default_factory=list)
    below: list[int] = field(default_factory=list)

    def at(self, numbers: Sequence[int]) -> list[Row]:
        return [self.rows[number] for number in numbers]


def regions(sheet: Sheet) -> Iterator[Region]:
    """Every cell is in one, apart from ruled lines and repeated headers. A region of mere text has no body."""
    for left, rows in _side_by_side(_without_page_breaks(sheet.rows)):
        for region in _stacked(rows, left):
            _drop_repeated_headers(region)
            _drop_rules(region)
            _move_footnotes(region)
            yield region


def column_names(region: Region, sheet: Sheet) -> list[str]:
    """A cell of an upper row also names the columns that it spans. A name may be empty, or the same as another."""
    parts: list[list[str]] = [[] for _ in region.rows[0]]
    for number in region.header:
        reach, name = 0, ""
        for place, cell in enumerate(region.rows[number]):
            if cell != "":
                name, reach = one_line(cell), sheet.spans.get((number, region.left + place), 1)
                if not sheet.spans and number != region.header[-1]:  # a CSV has lost its merges
                    reach = len(parts) if region.rows[region.header[-1]][place] != "" else 1
            if reach > 0 and name not in parts[place]:
                parts[place].append(name)
            reach -= 1
    return [" ".join(each) for each in parts]


def _are_periods(cells: Sequence[Cell]) -> bool:
    """Whether these numbers can be the names of columns: years, months, or days or weeks from 1 on."""
    texts = [shown(cell) for cell in cells]
    if all(map(_YEAR.fullmatch, texts)):
        steps = {int(after) - int(before) for before, after in pairwise(texts)}
        is_even = len(steps) <= 1 and steps <= {1, -1, 2, 5, 10}
        return is_even or (len(texts) > 2 and (min(steps) > 0 or max(steps) < 0))
    months = [int(found[1] or found[2]) for found in map(_MONTH.fullmatch, texts) if found]
    if len(texts) > 3 and all(text.isdecimal() and len(text) < 3 for text in texts):
        months = list(map(int, texts))
    is_in_order = all(after == before + 1 or (before, after) == (12, 1) for before, after in pairwise(months))
    return len(months) == len(texts) > 1 and is_in_order and min(months) <= 12


def _heads(row: Row, below: Sequence[Row], least_periods: int = 2) -> bool:
    """Whether the row names the columns of figures below it, and is not one more row of them.

    A lone 2000 is more likely an amount than a year, except where a header is expected.
    """
    figures = {place: kind for place, kind in column_kinds(below).items() if kind != "label"}
    alike = [place for place, kind in figures.items() if kind_of(row[place]) == kind]
    if alike:
        are_years_below = all(_YEAR.fullmatch(shown(each[alike[0]])) for each in below[:SAMPLE] if each[alike[0]] != "")
        return len(alike) >= least_periods and _are_periods([row[place] for place in alike]) and not are_years_below
    named = [place for place in figures if kind_of(row[place]) != "empty"]
    recurs = any(
        row[place] == each[place] != row[0] != each[0] for place in named for each in below[:SAMPLE]
    )  # as "pending" does
    return bool(named) and len(named) * 2 >= len(figures) and not recurs


def _is_all_labels(row: Row) -> bool:
    return all(kind_of(cell) in {"label", "empty"} for cell in row)


def _without_page_breaks(rows: list[Row]) -> list[Row]:
    """A printed report repeats its titles on each page. They are made blank, so that its pages are one table."""
    top = rows[:MAX_PREAMBLE_ROWS]
    first = next((number for number, row in enumerate(top) if _has_page_number(row)), None)
    if first is None:
        return rows
    header = next((number for number in range(first + 1, len(top)) if _heads(top[number], rows[number + 1 :])), None)
    if header is None:
        return rows
    titles = [_without_digits(row) for row in top[:header]]
    rows = rows.copy()
    for number in range(2 * header, len(rows)):
        if rows[number] == top[header]:
            for place in range(number - header, number):
                if _without_digits(rows[place]) in titles:
                    rows[place] = [""] * len(rows[place])
    return rows


def _has_page_number(row: Row) -> bool:
    return bool(_PAGE.search(line_of(row)))


def _without_digits(row: Row) -> str:
    return re.sub(r"\d+", "0", line_of(row))


def _side_by_side(rows: list[Row]) -> Iterator[tuple[int, list[Row]]]:
    """An empty column parts two tables if they begin or end on different rows. Otherwise it only spaces one."""
    width = len(rows[0]) if rows else 0
    is_used = [any(row[place] != "" for row in rows) for place in range(width)]
    runs = [list(run) for used, run in groupby(range(width), is_used.__getitem__) if used]
    starts = [0]
    for run in runs[1:]:
        before = [row[starts[-1] : run[0]] for row in rows]
        after = [row[run[0] : run[-1] + 1] for row in rows]
        has_labels = column_kinds([row for row in after if any(row)]).get(0) == "label"
        extents = {_extent(before), _extent(after)}
        if has_labels and len(extents) == 2 and None not in extents:
            starts.append(run[0])
    if len(starts) == 1:
        yield 0, rows
        return
    for start, end in pairwise([*starts, width]):
        yield start, [row[start:end] for row in rows]


def _extent(rows: list[Row]) -> tuple[int, int] | None:
    """The first and last of the rows that have several cells, totals aside."""

    def is_full(number: int) -> bool:
        return len(filled(rows[number])) > 1 and not is_summary(rows[number])

    numbers = range(len(rows))
    first = next(filter(is_full, numbers), None)
    return None if first is None else (first, next(filter(is_full, reversed(numbers))))


def _stacked(rows: list[Row], left: int) -> Iterator[Region]:
    """Blank rows part a sheet into blocks. Each starts a table, goes on with the last one, or is text."""
    is_list = not any(len(row) - row.count("") > 1 for row in rows)
    used = (number for number, row in enumerate(rows) if row.count("") < len(row))
    blocks = [[number for _, number in run] for _, run in groupby(enumerate(used), lambda pair: pair[1] - pair[0])]
    if is_list:
        yield from _list(rows, left, blocks)
        return
    current = Region(rows, left)
    waiting: list[int] = []  # lines of one cell, which belong to whatever follows
    for index, block in enumerate(blocks):
        start = next((place for place, number in enumerate(block) if len(filled(rows[number])) > 1), len(block))
        waiting += block[:start]
        if start == len(block):
            continue
        block = block[start:]
        # A header can stand alone, and some files have a blank line after every row.
        ahead = [number for later in blocks[index + 1 : index + SAMPLE] for number in later[:SAMPLE]]
        following = current.at(block[1 : SAMPLE + 1] or ahead[:SAMPLE])
        if not current.body and not current.header:
            current.above, current.body = waiting, block
        elif _starts_table(current, rows[block[0]], following, has_caption=bool(waiting)):
            if _is_preamble(current, rows[block[0]]):
                waiting = [*current.above, *current.body, *waiting]
            else:
                yield _with_header(current)
            current = Region(rows, left, above=waiting, body=block)
        else:
            current.body += waiting + block
        waiting = []
    # Figures with nothing beside them are still the table's.
    end = max((place + 1 for place, number in enumerate(waiting) if not _is_all_labels(rows[number])), default=0)
    current.body += waiting[:end]
    current.below = waiting[end:]
    yield _with_header(current)


def _list(rows: list[Row], left: int, blocks: list[list[int]]) -> Iterator[Region]:
    """A sheet with one cell to a row."""
    numbers = [number for block in blocks for number in block]
    if not numbers:
        return
    first = [rows[number] for number in numbers[:SAMPLE]]
    start = next((place for place, row in enumerate(first[:5]) if not _is_all_labels(row)), 1)
    if len(numbers) == 1 or len({filled(row)[0] for row in first[start:]}) > 1:
        yield Region(rows, left, above=numbers)
    else:
        titles = max(start - 1, 0)
        yield Region(rows, left, numbers[:titles], numbers[titles:start], numbers[start:])


def _starts_table(current: Region, row: Row, following: list[Row], has_caption: bool) -> bool:
    if is_summary(row) and not _is_all_labels(row) and not _heads(row, following):
        return False
    start = current.at(current.body[:SAMPLE])
    if any(tuple(row) == tuple(each) for each in start[:MAX_HEADER_ROWS]):  # the same header again
        return has_caption and (_is_all_labels(row) or _heads(row, following))
    if _is_preamble(current, row) and _is_all_labels(row):
        return True
    if _goes_on(start, row, following):
        return False
    if _heads(row, following):
        return True
    if not following or not _is_all_labels(row):
        return False
    # Tables of text show their start only by a caption, another width, or text where figures were.
    used = {place for each in start for place in filled(each)}
    if not used >= set(filled(row)):
        return True
    return len(start) > 1 and (has_caption or _heads(row, start[1:]))


def _goes_on(start: list[Row], row: Row, following: list[Row]) -> bool:
    """Whether a row of text between like rows of figures is a group's heading, or an item without its figure."""
    kinds = column_kinds(following)
    figures = {place for place, kind in kinds.items() if kind != "label"}
    if not figures or kinds != column_kinds(start[1:]):
        return False
    is_item = any(row[place] == each[place] != "" for each in following for place in kinds.keys() - figures)
    is_heading = any(_is_all_labels(each) and filled(each) == filled(row) != filled(start[0]) for each in start[1:])
    return is_item or (is_heading and not figures <= set(filled(row)))


def _is_preamble(region: Region, next_header: Row) -> bool:
    """Such as "Account: 1234" and "Period: May" above a statement."""
    if len(region.body) > MAX_PREAMBLE_ROWS:
        return False
    rows = region.at(region.body)
    if all(shown(row[filled(row)[0]]).endswith((":", "：")) for row in rows if len(filled(row)) > 1):
        return True
    is_narrower = max(len(filled(row)) for row in rows) < len(filled(next_header))
    is_table = len(rows) > 2 and _heads(rows[0], rows[1:])
    return is_narrower and not is_table


def _with_header(region: Region) -> Region:
    """Moves the first rows of the body to the header, and those before them to the titles."""
    rows = region.at(region.body[: MAX_PREAMBLE_ROWS + SAMPLE])
    usual = median_high([len(filled(row)) for row in rows[len(rows) // 2 :]])
    first = 0
    for place, row in enumerate(rows[:MAX_PREAMBLE_ROWS]):
        if not place or not all(_is_title(each, row) for each in rows[:place]):
            continue
        is_much_wider = _is_all_labels(row) and len(filled(row)) >= usual > 2 * len(filled(rows[0]))
        if is_much_wider or _heads(row, rows[place + 1 :]):
            first = place
            break
    end = first + 1
    while end - first < MAX_HEADER_ROWS and _continues_header(rows[first:end], rows[end:]):
        end += 1
    if end == first + 1 and _is_data(rows[first], rows[end:]):
        end = first
    region.above += region.body[:first]
    region.header, region.body = region.body[first:end], region.body[end:]
    if region.above and _is_heading(region, region.above[-1]):
        region.header.insert(0, region.above.pop())
    return region


def _is_heading(region: Region, number: int) -> bool:
    """A short text right above a later column is a name, where a title would start at the left."""
    start = (region.header or region.body)[0]
    upper, lower = filled(region.rows[number]), filled(region.rows[start])
    is_short = len(line_of(region.rows[number])) < MAX_HEADING_CHARS
    return number == start - 1 and len(upper) == 1 and upper[0] in lower[1:] and is_short


def _is_title(row: Row, header: Row) -> bool:
    """A line of text, or a name and its value."""
    places = filled(row)
    if len(places) == 1 or shown(row[places[0]]).endswith((":", "：")):
        return True
    if _has_page_number(row) and _is_all_labels(header):
        return True
    is_pair = places == [filled(header)[0], filled(header)[0] + 1]
    return is_pair and len(filled(header)) > 2 and row[places[0]] != header[places[0]]


def _continues_header(header: list[Row], rest: list[Row]) -> bool:
    if len(rest) < 2:
        return False
    upper, lower = filled(header[-1]), filled(rest[0])
    kinds = column_kinds(rest[1:])
    is_over_figures = len(lower) > 1 and all(kinds.get(place) == "number" for place in lower)
    if is_over_figures and _is_all_labels(rest[0]) and any(kind_of(cell) == "label" for cell in rest[0]):
        return True  # units
    if not _heads(rest[0], rest[1:]):
        return False
    return not set(upper) >= set(lower) or lower[0] > upper[0] or rest[0][lower[0]] == header[-1][lower[0]]


def _is_data(row: Row, below: list[Row]) -> bool:
    """Whether a table begins without a header."""
    if _is_all_labels(row) or _heads(row, below, least_periods=1):
        return False
    kinds = column_kinds(below)
    return not any(kind_of(row[place]) == "label" for place, kind in kinds.items() if kind != "label")


def _drop_repeated_headers(region: Region) -> None:
    """As on each page of a report, or where files were joined."""
    headers = {tuple(row) for row in region.at(region.header) if len(filled(row)) > 1}
    if headers:
        region.body = [number for number in region.body if tuple(region.rows[number]) not in headers]


def _drop_rules(region: Region) -> None:
    """Lines of dashes. A report that has any has one near an end, so other tables are spared the search."""

    def is_rule(number: int) -> bool:
        return all(isinstance(cell, str) and (not cell or _RULE.fullmatch(cell)) for cell in region.rows[number])

    if any(map(is_rule, region.body[:SAMPLE] + region.body[-SAMPLE:])):
        region.body = [number for number in region.body if not is_rule(number)]


def _move_footnotes(region: Region) -> None:
    """Lines of one cell at the end are notes, unless they can be rows whose other cells are empty."""
    body, rows = region.body, region.rows
    end = len(body)
    while end > 1 and len(filled(rows[body[end - 1]])) == 1 and _is_all_labels(rows[body[end - 1]]):
        end -= 1
    sample = region.at(body[:end][:SAMPLE])
    kinds = column_kinds(sample)
    if len(filled(rows[body[0]]) if body else []) < 2 and len(kinds) < 2:
        return
    for place in range(end, len(body)):
        (column,) = filled(rows[body[place]])
        text = shown(rows[body[place]][column])
        is_long = len(text) > 20 + 2 * max(len(shown(row[column])) for row in sample)
        if _FOOTNOTE.match(text) or is_long or kinds.get(column) != "label" or is_summary(rows[body[place - 1]]):
            region.body, region.below = body[:place], body[place:] + region.below
            return
