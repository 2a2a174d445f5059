"""Tables as files, and SQL on them without a process in between."""

from functools import cache
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from xlsxwriter import Workbook

from agents.files.tables.sql import connect, identifier
from agents.tables import engine
from agents.tables.catalog import named_tables
from tests.files.samples import read

_database = cache(connect)


class Read:
    """A file's tables, of which the first is `t`."""

    def __init__(self, data, suffix=".csv"):
        self.content = read(data.encode() if isinstance(data, str) else data, suffix, for_chat=True)
        self.tables = named_tables("", f"t{suffix}", dict(enumerate(self.content.tables)), set())
        self.types = {column.name: column.type for column in self.content.tables[0].columns}
        self.notes = " ".join(f"{note.column} {note.text}" for table in self.content.tables for note in table.notes)

    def answer(self, sql):
        stored = [
            (each.name, [column.name for column in each.table.columns], parquet)
            for each, parquet in zip(self.tables, self.content.parquets, strict=True)
        ]
        return engine.answer(sql, stored)

    def rows(self, sql="from t"):
        """As text. A database of its own, such as `answer` opens, would take longer than all the rest."""
        with TemporaryDirectory() as folder, _database().cursor() as database:
            for each, parquet in zip(self.tables, self.content.parquets, strict=True):
                path = Path(folder, f"{each.key}.parquet")
                path.write_bytes(parquet)
                names = ", ".join(identifier(column.name) for column in each.table.columns)
                database.execute(f"create temp view {identifier(each.name)} ({names}) as from '{path}'")
            return [list(row) for row in engine._run(database, sql).rows]

    def value(self, sql):
        return self.rows(sql)[0][0]


def xlsx(edit=None, **sheets):
    """Each sheet is a list of rows. `edit` gets the workbook and its first sheet."""
    with Workbook(output := BytesIO(), {"in_memory": True, "default_date_format": "yyyy-mm-dd"}) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        if edit:
            edit(workbook, workbook.worksheets()[0])
    return output.getvalue()
