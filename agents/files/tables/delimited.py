"""CSV and its relatives, with whichever delimiter."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest

from agents.files.tables.cells import PART_ROWS, Row, Sheet, check_size
from agents.files.tables.numbers import is_number

# In the order that settles a tie. The comma is last, being also a part of numbers and of prose.
DELIMITERS = "\t;|,"
NO_DELIMITER = "\x1f"
SAMPLE_ROWS = 200
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)  # Excel's hint


def is_delimited(text: str, suffix: str) -> bool:
    if suffix in {".csv", ".tsv", ".tab"}:
        return True
    if suffix not in {".txt", ".xls"}:  # Excel saves tabs as .txt, and many programs as .xls
        return False
    rows = _sample(text, "\t")
    return len(rows) > 1 and {len(row) for row in rows} == {len(rows[0])} and sum(map(bool, rows[0])) > 1


def read_delimited(text: str) -> Sheet:
    csv.field_size_limit(2**31 - 1)
    if declared := _DECLARED.match(text):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        delimiter = _delimiter(text)
    check_size(text.count(delimiter) // 2, 0)  # before the work. Some of them may be inside of cells
    rows: list[Row] = []
    width, lines = 0, _rows(text, delimiter)
    while part := list(islice(lines, PART_ROWS)):
        width = max(width, *map(len, part), 1)
        check_size((len(rows) + len(part)) * width, width)
        part.append([""] * width)  # so that each row gets that length
        rows += islice(zip(*map(_stripped, zip_longest(*part, fillvalue="")), strict=True), len(part) - 1)
    if rows and len(rows[0]) < width:
        rows = [(*row, *[""] * (width - len(row))) for row in rows]
    sheet = Sheet("", rows, delimiter)
    if text.count("\n") > len(rows) and width > 1:
        sheet.swallowing_row = _swallowing_row(rows, delimiter)
    return sheet


def _stripped(column: Iterable[str]) -> Iterable[str]:
    """Most values recur, and one copy of each takes a third of the memory."""
    texts = list(map(str.strip, column))
    return map(dict[str, str]().setdefault, texts, texts)


def _rows(text: str, delimiter: str) -> Iterator[list[str]]:
    # A StringIO would hold four bytes for each character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode(errors="replace")), "utf-8", newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _sample(text: str, delimiter: str) -> list[list[str]]:
    return [row for row in islice(_rows(text[:100_000], delimiter), SAMPLE_ROWS) if any(row)]


def _delimiter(text: str) -> str:
    """The one that gives the most rows the same number of cells."""
    best = max(DELIMITERS, key=lambda delimiter: _agreement(_sample(text, delimiter)))
    rows = _sample(text, best)
    divided = [row for row in rows if len(row) > 1]
    if not divided:
        return NO_DELIMITER
    are_numbers = best == "," and all(is_number(",".join(row)) for row in divided)
    if are_numbers and any(re.fullmatch(r"0\d", row[-1]) for row in divided):  # 5,00 is no pair of numbers
        return NO_DELIMITER
    if len(rows[0]) == 1:  # a title, or the name of the only column
        are_scattered = len(divided) < len(rows) / 2 and any(
            len(row) == 1 for row in rows[rows.index(divided[0]) :][:2]
        )
        if are_numbers or are_scattered:
            return NO_DELIMITER
    return best


def _agreement(rows: list[list[str]]) -> float:
    lengths = Counter(len(row) for row in rows if len(row) > 1)
    return (max(lengths.values(), default=0) + lengths.total()) / (len(rows) or 1)


def _swallowing_row(rows: list[Row], delimiter: str) -> int | None:
    for number, row in enumerate(rows):
        for cell in row:
            if isinstance(cell, str) and "\n" in cell:
                later_lines = cell.split("\n")[1:]
                if sum(line.count(delimiter) == len(row) - 1 for line in later_lines) > len(later_lines) / 2:
                    return number
    return None
