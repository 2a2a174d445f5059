"""The process that runs one query. It takes a line of JSON and then each table's Parquet, and answers with JSON."""

import base64
import json
import sys
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import duckdb

from agents.files.reader import limit_this_process
from agents.files.tables.cells import digits
from agents.files.tables.sql import MEMORY_MEGABYTES, connect, identifier
from agents.runtime.result_tables import ColumnKind, ResultTable, Values
from agents.tables.downloads import downloads
from agents.tables.limits import MAX_CHARS, MAX_COLUMNS, MAX_POINTS, MAX_ROWS, QUERY_SECONDS

_WHOLE = {f"{sign}{size}" for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint", "hugeint")}
_FLOATS = {"float", "double"}
_DATES = {"date", "timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"}
# DuckDB makes several statements of a PIVOT.
_QUERIES = {duckdb.StatementType.SELECT, duckdb.StatementType.MULTI}

StoredTable = tuple[str, list[str], bytes]  # its name, those of its columns, and its rows


class Refused(Exception):
    pass


def answer(sql: str, tables: list[StoredTable]) -> dict[str, Any]:
    with TemporaryDirectory() as folder, connect() as database:
        try:
            _open_tables(database, tables, Path(folder))
            table = _run(database, sql)
        except (duckdb.OutOfMemoryException, MemoryError):
            return {"error": f"The query needs more than {MEMORY_MEGABYTES} MB of memory. Filter or group earlier."}
        except duckdb.PermissionException:
            return {"error": "A query can read only this chat's tables, by their names."}
        except (duckdb.Error, Refused) as error:
            return {"error": str(error)[:2000]}
    files = [(name, media_type, base64.b64encode(data).decode()) for name, media_type, data in downloads(table)]
    return {"table": asdict(replace(table, rows=table.rows[:MAX_POINTS])), "files": files}


def _open_tables(database: duckdb.DuckDBPyConnection, tables: list[StoredTable], folder: Path) -> None:
    """After this the connection reaches those files and nothing else, and cannot change that."""
    paths = []
    for number, (name, columns, parquet) in enumerate(tables):
        path = folder / f"{number}.parquet"
        path.write_bytes(parquet)
        paths.append(str(path))
        named = ", ".join(f"c{place} AS {identifier(column)}" for place, column in enumerate(columns))
        quoted_path = str(path).replace("'", "''")
        database.execute(f"CREATE VIEW {identifier(name)} AS SELECT {named} FROM read_parquet('{quoted_path}')")
    database.execute("SET allowed_paths = ?", [paths])
    database.execute("SET enable_external_access = false")
    database.execute("SET lock_configuration = true")


def _run(database: duckdb.DuckDBPyConnection, sql: str) -> ResultTable:
    statements = database.extract_statements(sql)
    if len(statements) != 1 or statements[0].type not in _QUERIES:
        raise Refused("Send one SELECT statement. The tables cannot be changed; use WITH for steps.")
    result = database.sql(_without_ending(sql))
    if result is None:
        raise Refused("The statement gives no rows. Send one SELECT statement.")
    if len(result.columns) > MAX_COLUMNS:
        raise Refused(f"A result may have {MAX_COLUMNS} columns. Select fewer.")
    types = [each.id for each in result.types]
    texts = result.limit(MAX_ROWS + 1).project(", ".join(f"#{place + 1}::VARCHAR" for place in range(len(types))))
    floats = [each in _FLOATS for each in types]
    rows: list[Values] = []
    room, has_more = MAX_CHARS, False
    for row in texts.iter_rows():
        room -= sum(len(value or "") + 1 for value in row)
        if room < 0 or len(rows) == MAX_ROWS:
            has_more = True
            break
        rows.append(tuple(map(_without_noise, row, floats)))
    return ResultTable(
        columns=tuple(result.columns),
        kinds=tuple(map(_kind, types)),
        rows=tuple(rows),
        row_count=len(rows),
        has_more=has_more,
    )


def _without_ending(sql: str) -> str:
    """DuckDB cannot build on a query that has a comment after its semicolon."""
    text = sql.encode()  # the places of tokens count bytes
    end = len(text)
    for start, kind in reversed(duckdb.tokenize(sql)):
        if kind != duckdb.token_type.comment and text[start : start + 1] != b";":
            break
        end = start
    return text[:end].decode()


def _without_noise(value: str | None, is_float: bool) -> str | None:
    return digits(float(value)) if is_float and value else value


def _kind(sql_type: str) -> ColumnKind:
    if sql_type in _WHOLE | _FLOATS | {"decimal"}:
        return "number"
    return "date" if sql_type in _DATES else "text"


def respond(source: IO[bytes]) -> str:
    request = json.loads(source.readline())
    tables = [(name, columns, source.read(size)) for name, columns, size in request["tables"]]
    return json.dumps(answer(request["sql"], tables))


if __name__ == "__main__":
    limit_this_process(QUERY_SECONDS, memory_bytes=2 * MEMORY_MEGABYTES * 2**20)
    sys.stdout.write(respond(sys.stdin.buffer))
