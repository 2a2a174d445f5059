"""A result as files for a spreadsheet."""

import re
from collections.abc import Iterator
from datetime import datetime
from io import BytesIO

from agents.runtime.result_tables import ColumnKind, ResultTable
from chatproject.core.spreadsheets import CSV_START, as_text, csv_lines

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
EXCEL_DIGITS = 15
MAX_XLSX_CELLS = 300_000  # which take some three seconds to write
# Text that a spreadsheet takes for a number or a date when it opens a CSV: 007, 1-2, 12E3.
_LOOKS_NUMERIC = re.compile(r"[-+(]?\d[\d\s.,/:eE+)-]*%?")


def downloads(table: ResultTable) -> Iterator[tuple[str, str, bytes]]:
    """The name, media type and content of each. A CSV has no types, so where that would lose digits, also an XLSX."""
    if not table.rows:
        return
    is_text = [kind == "text" for kind in table.kinds]
    rows = (
        [as_text(value) if value and text else value for value, text in zip(row, is_text, strict=True)]
        for row in table.rows
    )
    yield "result.csv", "text/csv", CSV_START + csv_lines([map(as_text, table.columns), *rows])
    if len(table.rows) * len(table.columns) <= MAX_XLSX_CELLS and any(
        value and _needs_type(value, kind) for row in table.rows for value, kind in zip(row, table.kinds, strict=True)
    ):
        yield "result.xlsx", XLSX, _workbook(table)


def _needs_type(value: str, kind: ColumnKind) -> bool:
    if kind == "number":
        return "e" not in value and len(value.replace(".", "").lstrip("-0")) > EXCEL_DIGITS
    return kind == "text" and bool(_LOOKS_NUMERIC.fullmatch(value))


def _workbook(table: ResultTable) -> bytes:
    from xlsxwriter import Workbook

    output = BytesIO()
    with Workbook(output, {"constant_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.set_column(0, len(table.columns) - 1, 20)
        day, moment = (workbook.add_format({"num_format": each}) for each in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"))
        for place, name in enumerate(table.columns):
            sheet.write_string(0, place, name)
        for number, row in enumerate(table.rows, 1):
            for place, (value, kind) in enumerate(zip(row, table.kinds, strict=True)):
                if value is None:
                    continue
                if kind == "number" and value[-1].isdigit() and not _needs_type(value, kind):
                    sheet.write_number(number, place, float(value))
                elif kind == "date" and re.match(r"(19|[2-9]\d)\d\d-", value):  # Excel's calendar starts in 1900
                    sheet.write_datetime(number, place, datetime.fromisoformat(value), moment if ":" in value else day)
                else:
                    sheet.write_string(number, place, value)
    return output.getvalue()
