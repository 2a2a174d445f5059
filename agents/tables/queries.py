"""Runs a model's SQL in a process of its own, and words the result for the model."""

import base64
import json
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace

from pydantic import TypeAdapter

from agents.files.isolation import run_isolated
from agents.files.results import Unreadable
from agents.files.tables.cells import pipe_row, some
from agents.files.tables.sql import identifier
from agents.runtime.result_tables import Caution, ChartKind, ResultTable, Values
from agents.runtime.tools import ResultFile, ToolResult
from agents.tables.catalog import NamedTable, columns_of, mentions, note_text, notes_for
from agents.tables.charts import chart_problem, chart_svg
from agents.tables.limits import QUERY_SECONDS, SHOWN_CELL_CHARS, SHOWN_CHARS, SHOWN_ROWS
from chatproject.core.text import shortened, storable_json

TOO_HEAVY = f"The query was ended, since it took over {QUERY_SECONDS} seconds or too much memory. Make it simpler."
MAX_NOTES = 20
MAX_LISTED_TABLES = 5  # with their columns, after a mistake


def tables_for(sql: str, tables: Sequence[NamedTable]) -> Sequence[NamedTable]:
    """Those whose rows the query needs. One that names none may be asking which there are."""
    return [each for each in tables if mentions(sql, each.name)] or tables


def run_query(
    sql: str,
    chart: ChartKind | None,
    tables: Sequence[NamedTable],
    parquets: Sequence[bytes],
    stop: Future[None] | None = None,
) -> ToolResult:
    """`parquets` has the rows of `tables_for`. This takes up to a minute, so call it off the event loop."""
    used = tables_for(sql, tables)
    listed = [
        (each.name, [column.name for column in each.table.columns], len(parquet))
        for each, parquet in zip(used, parquets, strict=True)
    ]
    request = json.dumps({"sql": sql, "tables": listed}).encode()
    try:
        output = run_isolated("agents.tables.engine", b"".join([request, b"\n", *parquets]), stop)
    except Unreadable:
        return ToolResult(TOO_HEAVY, "error")
    answer = storable_json(json.loads(output))
    notes = [(each.name, note) for each in used if mentions(sql, each.name) for note in notes_for(sql, each.table)]
    notes = sorted(notes, key=lambda pair: not pair[1].caution)[:MAX_NOTES]
    remarks = [f"Note on {identifier(name)}: {note_text(note)}" for name, note in notes]
    remarks += _neighbours(sql, tables)
    if "error" in answer:
        return ToolResult("\n".join([answer["error"], *_reminder(tables, used), *remarks]), "error")
    whole = TypeAdapter(ResultTable).validate_python(answer["table"])
    # Told of a download, a small model would try to open it, in place of answering.
    files = [
        ResultFile(name, media_type, base64.b64decode(data), is_mentioned=False)
        for name, media_type, data in answer["files"]
    ]
    cautions = [Caution(note.caution, note.column or name, note.count) for name, note in notes if note.caution]
    table = replace(whole, rows=_first_rows(whole.rows), cautions=tuple(cautions))
    lines = [*_as_text(table), *remarks]
    if chart and len(whole.columns) == whole.row_count == 1:  # small models ask for a chart of every sum
        lines.append("One value needs no chart.")
    elif chart and (problem := chart_problem(chart, whole)):
        lines.append(f"No chart was drawn. {problem}")
    elif chart:
        table = replace(table, chart=chart, rows=tuple(_clipped(row, 200) for row in whole.rows))
        svg = chart_svg(table).encode()
        files.append(ResultFile("chart.svg", "image/svg+xml", svg, is_seen=False))  # the model has its figures
    return ToolResult("\n".join(lines), "ok", tuple(files), table=table)


def _neighbours(sql: str, tables: Sequence[NamedTable]) -> list[str]:
    """Where one table ends and the next begins is our guess, so a sum over one of them may be only a part."""
    sheets = {(each.file_id, each.table.sheet) for each in tables if mentions(sql, each.name)}
    others = [each for each in tables if (each.file_id, each.table.sheet) in sheets and not mentions(sql, each.name)]
    names = some((f"{identifier(each.name)} ({each.table.place})" for each in others), len(others))
    return [f"Note: the same sheet also has {names}."] if others else []


def _reminder(tables: Sequence[NamedTable], used: Sequence[NamedTable]) -> list[str]:
    lines = [f"The tables are: {', '.join(identifier(each.name) for each in tables)}."]
    return lines + [
        f"Columns of {identifier(each.name)}: {columns_of(each.table)}" for each in used[:MAX_LISTED_TABLES]
    ]


def _clipped(row: Values, length: int) -> Values:
    return tuple(value and shortened(value, length) for value in row)


def _first_rows(rows: Sequence[Values]) -> tuple[Values, ...]:
    first: list[Values] = []
    room = SHOWN_CHARS
    for row in rows[:SHOWN_ROWS]:
        short = _clipped(row, max(SHOWN_CELL_CHARS, SHOWN_CHARS // len(row) // len(rows)))
        room -= sum(len(value or "") + len(" | ") for value in short)
        if room < 0 and first:
            break
        first.append(short)
    return tuple(first)


def _as_text(table: ResultTable) -> list[str]:
    lines = [
        pipe_row(table.columns),
        *(pipe_row("NULL" if each is None else each for each in row) for row in table.rows),
    ]
    if table.has_more:
        lines.append(f"Only {len(table.rows)} rows are shown, and the download is cut off after {table.row_count}.")
    elif table.row_count > len(table.rows):
        lines.append(f"Only {len(table.rows)} of {table.row_count} rows are shown. The user's download has all.")
    elif not table.rows:
        lines.append("No rows.")
    return lines
