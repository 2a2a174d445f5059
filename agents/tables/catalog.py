"""A chat's tables under their names, and what the model is told of them."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from agents.files.tables.cells import pipe_row
from agents.files.tables.description import Note, Table
from agents.files.tables.sql import identifier, unique

MAX_DESCRIBED_COLUMNS = 200
MAX_SAMPLED_COLUMNS = 30
HEADING_CHARS = 100
HOW_TO_QUERY = "[Use query_tables for sums, counts and other rows.]"
NO_QUERIES = "[You cannot query these tables. Say so if an answer needs rows that you were not shown.]"


@dataclass(frozen=True)
class NamedTable:
    name: str
    key: int  # by which its rows are loaded
    file_id: str
    table: Table


def named_tables(file_id: str, file_name: str, tables: Mapping[int, Table], taken: set[str]) -> list[NamedTable]:
    """Name a chat's files oldest first, with the same `taken`, so that a later file changes no name."""
    most = max((table.row_count for table in tables.values()), default=0)
    # A small summary above the data should not take the file's name from it.
    by_claim = sorted(tables, key=lambda key: tables[key].row_count * 4 < most)
    names = {key: unique(_name(file_name, tables[key]), taken) for key in by_claim}
    return [NamedTable(names[key], key, file_id, table) for key, table in tables.items()]


def _name(file_name: str, table: Table) -> str:
    text = f"{PurePosixPath(file_name).stem[:60]} {table.sheet}".lower()
    # Unlike \w, this keeps the vowel signs of Indic scripts and Thai.
    words = "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in text).split()
    name = "_".join(words) or "data"
    return f"{name}_totals" if table.is_totals else name


def description(tables: Sequence[NamedTable], room_chars: int, can_query: bool) -> str:
    """Of one file's tables. Those that the room is too small for are described in less detail."""
    texts = []
    for place, named in enumerate(tables):
        if room_chars < 0:
            texts.append(f"SHOW TABLES lists {len(tables) - place} more.")
            break
        lines = list(_lines(named))
        # Each later table keeps room for its heading.
        room = max(room_chars - HEADING_CHARS * (len(tables) - place - 1), room_chars // 2)
        forms = ["\n".join(lines), "\n".join(lines[:2])]
        texts.append(next((form for form in forms if len(form) <= room), f"{lines[0]} DESCRIBE gives its columns."))
        room_chars -= len(texts[-1])
    return "\n\n".join([*texts, HOW_TO_QUERY if can_query else NO_QUERIES])


def _heading(named: NamedTable) -> str:
    table = named.table
    sheet = f"sheet {table.sheet}, " if table.sheet else ""
    return f"Table {identifier(named.name)} ({sheet}{table.place}) has {table.row_count} rows."


def _lines(named: NamedTable) -> Iterator[str]:
    table = named.table
    yield _heading(named)
    yield f"Columns: {columns_of(table)}"
    yield from (f"- {note_text(note)}" for note in table.notes[:MAX_SAMPLED_COLUMNS])
    if table.lines:
        yield "Text around it:\n" + "\n".join(table.lines)
    yield "First rows:" if table.row_count > len(table.first_rows) else "Rows:"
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
