"""The sheets of an XLSX, XLS or ODS file, with the values that were stored for its formulas."""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

from agents.files.results import Omission, Unreadable
from agents.files.tables.cells import NO_VALUE, Cell, Measure, Row, Sheet, address, check_size, digits, shown
from agents.files.tables.marks import Marks, Unread, read_marks
from agents.files.tables.numbers import is_number
from agents.files.tables.old_marks import read_old_marks

_NOT_WORKSHEETS = (SheetTypeEnum.ChartSheet, SheetTypeEnum.DialogSheet, SheetTypeEnum.Vba)


def read_sheets(data: bytes) -> tuple[list[Sheet], list[Omission]]:
    with TemporaryDirectory() as folder:
        # Only when a file's name gives the format does calamine say why it cannot open it.
        path = Path(folder, f"workbook.{_format(data)}")
        path.write_bytes(data)
        try:
            with CalamineWorkbook.from_path(path) as workbook:
                return _sheets(workbook, data)
        except PasswordError:
            raise Unreadable("encrypted") from None


def _format(data: bytes) -> str:
    if not data.startswith(b"PK"):
        return "xls"
    parts = ZipFile(BytesIO(data)).namelist()
    if "xl/workbook.bin" in parts:
        return "xlsb"
    return "ods" if "content.xml" in parts else "xlsx"


def _sheets(workbook: CalamineWorkbook, data: bytes) -> tuple[list[Sheet], list[Omission]]:
    marks, unread = _marks(workbook.sheet_names, data)
    sheets, cells = [], 0
    for index, about in enumerate(workbook.sheets_metadata):
        own = marks.get(about.name, Marks())
        sheet = Sheet(about.name, [], is_hidden=about.visible != SheetVisibleEnum.Visible, hidden_rows=own.hidden_rows)
        sheets.append(sheet)
        if about.typ in _NOT_WORKSHEETS:
            continue
        stored = workbook.get_sheet_by_index(index, load_merged_cells=own.merges is None)
        corners = [stored.end or (-1, -1), *own.uncomputed]
        height, width = (max(corner[axis] for corner in corners) + 1 for axis in (0, 1))
        cells += height * width
        check_size(cells, width)
        rows = _values(stored, height, width)
        _apply(own, rows)
        for (top, left), (bottom, right) in stored.merged_cell_ranges if own.merges is None else own.merges:
            if top < height and left < width:
                sheet.spans[top, left] = right - left + 1
                _fill_down(rows[top : bottom + 1], left)
        sheet.uncomputed = [address(*place) for place in own.uncomputed]
        sheet.rows = list[Row](rows)
    return sheets, [Omission(kind, str(count)) for kind, count in unread.items() if count]


def _marks(names: list[str], data: bytes) -> tuple[dict[str, Marks], Unread]:
    if data.startswith(b"PK"):
        return read_marks(ZipFile(BytesIO(data)))
    marks, unread = read_old_marks(data)
    return dict(zip(names, marks, strict=False)), unread


def _values(stored: CalamineSheet, height: int, width: int) -> list[list[Cell]]:
    """From A1 on, so that places agree with the sheet's own."""
    top, left = stored.start or (0, 0)
    seen: dict[str, str] = {}  # one copy of each text

    def value(cell: Cell | CellError) -> Cell:
        if isinstance(cell, str):
            return seen.setdefault(cell, cell.strip())
        return cell.value if isinstance(cell, CellError) else cell

    rows = [list(map(value, row)) for row in stored.iter_rows(preserve_errors=True)] if stored.start else []
    rows[:0] = [[""] * width for _ in range(top + stored.height - len(rows))]
    for row in rows:
        if len(row) < width:
            row[:0] = [""] * (left + stored.width - len(row))
            row += [""] * (width - len(row))
    return rows + [[""] * width for _ in range(height - len(rows))]


def _apply(marks: Marks, rows: list[list[Cell]]) -> None:
    for row, column, look in marks.looks:
        if row >= len(rows) or column >= len(rows[row]):
            continue
        cell = rows[row][column]
        if look.value is not None:
            rows[row][column] = look.value
        elif isinstance(cell, int | float) and not isinstance(cell, bool):
            rows[row][column] = Measure.of(cell, look.unit) if look.unit else digits(cell).zfill(look.width)
    for row, column in marks.uncomputed:
        rows[row][column] = NO_VALUE


def _fill_down(rows: list[list[Cell]], column: int) -> None:
    """A merged label holds for each row that it spans. A merged figure is counted once."""
    first = rows[0][column]
    if not is_number(shown(first)):
        for row in rows[1:]:
            if row[column] == "" and row.count("") < len(row):
                row[column] = first
