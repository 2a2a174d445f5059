"""From a region of a sheet to a table that SQL can read: its description, and its rows as Parquet."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from duckdb import DuckDBPyConnection

from agents.files.tables.cells import PART_ROWS, Cell, Sheet, address, filled, line_of, one_line, some
from agents.files.tables.columns import TEXT, Typing, as_text, typings
from agents.files.tables.description import CautionKind, Column, Note, Table
from agents.files.tables.kinds import kind_of
from agents.files.tables.layout import Region, column_names
from agents.files.tables.sql import connect, identifier, unique
from agents.files.tables.totals import Totals, find_totals
from chatproject.core.text import shortened

FIRST_ROWS = 5
MAX_NAME_CHARS = 100
MAX_LINES = 20
MAX_QUOTED_ROWS = 4

_NEEDS_QUOTES = re.compile('[",\r\n]')

_connection = cache(connect)  # a workbook can have hundreds of tables


def build_tables(sheet: Sheet, region: Region, sheet_name: str) -> Iterator[tuple[Table, bytes]]:
    """The region's table. Its rows of totals make a second one, if they are too many to quote."""
    totals = find_totals(region.at(region.body))
    left_out = {region.body[place] for place in totals.certain}
    numbers = [number for number in region.body if number not in left_out]
    table, parquet = _build(sheet, region, numbers)
    notes = [*_sheet_notes(sheet, region), *_total_notes(region, totals), *table.notes]
    yield replace(table, sheet=sheet_name, notes=notes, lines=lines_around(region)), parquet
    if len(totals.certain) > MAX_QUOTED_ROWS:
        table, parquet = _build(sheet, region, [region.body[place] for place in totals.certain])
        yield replace(table, sheet=sheet_name, is_totals=True), parquet


def _build(sheet: Sheet, region: Region, numbers: list[int]) -> tuple[Table, bytes]:
    rows = region.at(numbers)
    headings = column_names(region, sheet)
    places = [place for place, name in enumerate(headings) if name or any(row[place] != "" for row in rows)]
    cells = [list(map(itemgetter(place), rows)) for place in places]
    taken: set[str] = set()
    names = [unique(headings[place][:MAX_NAME_CHARS] or f"column_{place + 1}", taken) for place in places]
    notes: list[Note] = []
    columns: dict[Column, Iterable[str]] = {}
    extra: dict[Column, Iterable[str]] = {}
    for name, own, typing in zip(names, cells, typings(cells, sheet.delimiter), strict=True):
        columns[Column(name, typing.type)] = typing.texts(own)
        caution: CautionKind | None = "non_numbers" if typing.non_numbers else None
        notes += [Note(text, name, caution, typing.non_numbers) for text in typing.notes]
        if typing.odd:
            spare = unique(f"{name}_text", taken)
            extra[Column(spare, TEXT)] = _odd_values(own, typing)
            notes.append(_odd_note(name, spare, own, typing, numbers))
    if hidden := len(sheet.hidden_rows.intersection(numbers)):
        name = unique("is_hidden", taken)
        extra[Column(name, "BOOLEAN")] = (str(number in sheet.hidden_rows) for number in numbers)
        text = f"Rows that the sheet hides or filters out are included, with {name} = true: {hidden:,} in all."
        notes.append(Note(text, caution="hidden_rows", count=hidden))
    if sheet.delimiter and region.header:
        notes += _uneven_notes(region, numbers, headings)
    parquet, first_rows = _stored(columns | extra)
    first, last = (region.header or region.body)[0], region.body[-1]
    place = f"{address(first, region.left + places[0])}:{address(last, region.left + places[-1])}"
    return Table("", place, len(rows), [*columns, *extra], first_rows, notes), parquet


def lines_around(region: Region) -> list[str]:
    rows = region.at(region.above + region.below)
    lines = [shortened(line_of(row), 300) for row in rows[:MAX_LINES]]
    if len(rows) > MAX_LINES:
        lines.append(f"({len(rows) - MAX_LINES:,} more lines were left out)")
    return lines


def _odd_values(cells: Sequence[Cell], typing: Typing) -> Iterable[str]:
    return (as_text(cell) if cell in typing.odd else "" for cell in cells)


def _odd_note(name: str, spare: str, cells: Sequence[Cell], typing: Typing, numbers: list[int]) -> Note:
    odd = [(number, cell) for number, cell in zip(numbers, cells, strict=True) if cell in typing.odd]
    examples = some((f"{shortened(one_line(cell), 40)!r} in row {number + 1}" for number, cell in odd), len(odd))
    text = f"is NULL where a cell held something else, so sums skip these: {examples}. They are in {identifier(spare)}."
    return Note(text, name, "odd_values", len(odd))


def _sheet_notes(sheet: Sheet, region: Region) -> Iterator[Note]:
    if sheet.is_hidden:
        yield Note("Its sheet is hidden.")
    if not region.header:
        yield Note("It has no header, so its first row is data.", caution="no_header")
    elif sum(kind_of(cell) == "number" for row in region.at(region.header) for cell in row) == len(region.header) == 1:
        yield Note("Its first row was taken for the header, though it has a number.", caution="figure_header")
    if sheet.swallowing_row in region.body:
        text = f"A stray quotation mark in row {sheet.swallowing_row + 1} seems to have made one cell of several rows."
        yield Note(f"{text} Those rows are missing from counts and sums.", caution="uneven_rows", count=1)


def _total_notes(region: Region, totals: Totals) -> Iterator[Note]:
    def quoted(places: list[int]) -> str:
        numbers = (region.body[place] for place in places)
        rows = (f"row {number + 1} ({shortened(line_of(region.rows[number]), 200)})" for number in numbers)
        return some(rows, len(places), MAX_QUOTED_ROWS)

    if totals.certain:
        text = f"Rows of totals or balances are left out, so that nothing is counted twice: {quoted(totals.certain)}."
        yield Note(text, caution="totals", count=len(totals.certain))
    if totals.unequal:
        text = f"The other rows do not add up to these totals, so tell the user: {quoted(totals.unequal)}."
        yield Note(text, caution="unequal_totals", count=len(totals.unequal))
    if totals.possible:
        text = f"These rows are included but may be totals. If so, filter them out: {quoted(totals.possible)}."
        yield Note(text, caution="possible_totals", count=len(totals.possible))


def _uneven_notes(region: Region, numbers: list[int], headings: list[str]) -> Iterator[Note]:
    end = filled(headings)[-1] + 1
    longer = [number + 1 for number in numbers if any(region.rows[number][end:])] if end < len(headings) else []
    if longer:
        text = f"Some rows have more cells than the header: {some(map(str, longer), len(longer))}."
        yield Note(f"{text} Their values may be in the wrong columns.", caution="uneven_rows", count=len(longer))


def _as_csv(columns: list[list[str]]) -> str:
    """It is four times as fast as the csv module, which looks at each character."""
    quoted = (
        ['"{}"'.format(text.replace('"', '""')) for text in texts]
        if _NEEDS_QUOTES.search("".join(texts)) or len(columns) == 1
        else texts
        for texts in columns
    )
    return "\r\n".join(map(",".join, zip(*quoted, strict=True))) + "\r\n"


def _stored(columns: dict[Column, Iterable[str]]) -> tuple[bytes, list[list[str]]]:
    """The rows as Parquet, and the first of them. A file is by far the quickest way from Python into DuckDB."""
    database: DuckDBPyConnection = _connection()
    rows = {column: iter(texts) for column, texts in columns.items()}
    first: list[tuple[str, ...]] = []
    with TemporaryDirectory() as folder:
        source, target = Path(folder, "rows.csv"), Path(folder, "rows.parquet")
        with source.open("w", encoding="utf-8", errors="replace", newline="") as file:
            while (part := [list(islice(texts, PART_ROWS)) for texts in rows.values()])[0]:
                first = first or list(islice(zip(*part, strict=True), FIRST_ROWS))
                file.write(_as_csv(part))
        types = {f"c{place}": column.type for place, column in enumerate(columns)}
        dialect: dict[str, Any] = {
            "sep": ",",
            "quotechar": '"',
            "escapechar": '"',
            "lineterminator": "\\r\\n",
            "max_line_size": 2**24,
        }
        typed = database.read_csv(str(source), auto_detect=False, header=False, columns=types, **dialect)
        typed.write_parquet(str(target), compression="zstd")
        return target.read_bytes(), [[shortened(one_line(cell), 60) for cell in row] for row in first]
