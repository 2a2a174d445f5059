"""A chat's tables under their names, and what the model is told of them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from agents.files.tables.cells import pipe_row
from agents.files.tables.description import Note, Table
from agents.files.tables.sql import identifier, unique

DESCRIPTION_CHARS = 12_000  # for one file. Its further tables are only named
MAX_DESCRIBED_COLUMNS = 200
MAX_SAMPLED_COLUMNS = 30


@dataclass(frozen=True)
class NamedTable:
    name: str
    file_id: str
    position: int  # among its file's tables
    table: Table


def named_tables(files: Iterable[tuple[str, str, Sequence[Table]]]) -> list[NamedTable]:
    """From each file's id, name and tables, oldest first, so that a later file changes no name."""
    taken: set[str] = set()
    named = []
    for file_id, file_name, tables in files:
        most = max((table.row_count for table in tables), default=0)
        # A small summary above the data should not take the file's name from it.
        by_claim = sorted(enumerate(tables), key=lambda pair: pair[1].row_count * 4 < most)
        names = {position: unique(_name(file_name, table.sheet), taken) for position, table in by_claim}
        named += [NamedTable(names[position], file_id, position, table) for position, table in enumerate(tables)]
    return named


def _name(file_name: str, sheet: str) -> str:
    text = f"{PurePosixPath(file_name).stem[:60]} {sheet}".lower()
    # Unlike \w, this keeps the vowel signs of Indic scripts and Thai.
    words = "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in text).split()
    return "_".join(words) or "data"


def description(tables: Sequence[NamedTable], with_rows: bool) -> str:
    """Of one file's tables."""
    texts, room = [], DESCRIPTION_CHARS
    for named in tables:
        if room > 0:
            texts.append("\n".join(_lines(named, with_rows)))
            room -= len(texts[-1])
        else:
            texts.append(f"{_heading(named)} DESCRIBE gives its columns.")
    if with_rows:
        texts.append("[Only the first rows are shown. Use query_tables to read, count or add up the rest.]")
    else:
        texts.append("[Use query_tables for sums and counts.]")
    return "\n\n".join(texts)


def _heading(named: NamedTable) -> str:
    table = named.table
    sheet = f"sheet {table.sheet}, " if table.sheet else ""
    return f"Table {identifier(named.name)} ({sheet}{table.place}) has {table.row_count} rows."


def _lines(named: NamedTable, with_rows: bool) -> Iterator[str]:
    table = named.table
    yield _heading(named)
    yield f"Columns: {columns_of(table)}"
    yield from (f"- {note_text(note)}" for note in table.notes[:MAX_SAMPLED_COLUMNS])
    if with_rows:
        if table.lines:
            yield "Text around it:\n" + "\n".join(table.lines)
        sample = [[column.name for column in table.columns], *table.first_rows]
        yield from (pipe_row(row[:MAX_SAMPLED_COLUMNS]) for row in sample)


def columns_of(table: Table) -> str:
    text = ", ".join(f"{identifier(each.name)} {each.type}" for each in table.columns[:MAX_DESCRIBED_COLUMNS])
    if len(table.columns) > MAX_DESCRIBED_COLUMNS:
        text += f" and {len(table.columns) - MAX_DESCRIBED_COLUMNS} more, which DESCRIBE gives"
    return text


def note_text(note: Note) -> str:
    return f"{identifier(note.column)} {note.text}" if note.column else note.text


def mentions(sql: str, name: str) -> bool:
    written = re.escape(name).replace('"', '""?')
    return bool(re.search(rf"(?<!\w){written}(?!\w)", sql, re.IGNORECASE))


def notes_for(sql: str, table: Table) -> list[Note]:
    """Those that bear on this query. The model may have read them many turns ago, or never."""
    takes_all = re.search(
        r"(select|distinct|,|\.)\s*\*|columns\s*\(|^\s*(from|summarize|describe|unpivot)\b", sql, re.IGNORECASE
    )
    return [
        note
        for note in table.notes
        if (note.caution and not note.column) or (note.column and (takes_all or mentions(sql, note.column)))
    ]
