"""A sheet as its file holds it, before anything is taken for a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from agents.files.results import Unreadable

MAX_CELLS = 12_000_000  # of one file: a million rows of twelve columns
MAX_COLUMNS = 2_000
PART_ROWS = 20_000  # large tables are worked on in parts, which stay in the processor's cache
NO_VALUE = "#NO_STORED_VALUE"  # stands for a formula that was saved without its result

# An empty cell is "". All the cells of a CSV are text.
Cell = str | int | float | bool | date | datetime | time | timedelta
Row = Sequence[Cell]


class Measure(float):
    """A number that its sheet shows with a currency, or as a percentage."""

    __slots__ = ("unit",)
    unit: str

    @classmethod
    def of(cls, number: float, unit: str) -> "Measure":
        measure = cls(number)
        measure.unit = unit
        return measure


@dataclass
class Sheet:
    """Rows and columns count from 0, and every row has the same length."""

    name: str
    rows: list[Row]
    delimiter: str = ""  # of a CSV
    is_hidden: bool = False
    hidden_rows: set[int] = field(default_factory=set)
    spans: dict[tuple[int, int], int] = field(default_factory=dict)  # how many columns a merged cell covers
    uncomputed: list[str] = field(default_factory=list)  # the addresses of the cells that hold NO_VALUE
    swallowing_row: int | None = None  # where a stray quotation mark seems to have made one cell of many rows


def check_size(cells: int, columns: int) -> None:
    if cells > MAX_CELLS:
        raise Unreadable("too_many_cells", f"{MAX_CELLS:,}")
    if columns > MAX_COLUMNS:
        raise Unreadable("too_many_columns", f"{MAX_COLUMNS:,}")


def filled(row: Row) -> list[int]:
    return [place for place, cell in enumerate(row) if cell != ""]


def shown(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, Measure):
        return f"{digits(cell * 100)}%" if cell.unit == "%" else f"{digits(cell)} {cell.unit}"
    if isinstance(cell, int | float):
        return digits(cell)
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(abs(cell.total_seconds()), 60)
        sign = "-" if cell < timedelta() else ""
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return str(cell)


def digits(number: float) -> str:
    """Spreadsheets work to 15 digits. The rest is the noise of binary fractions, as in 0.30000000000000004."""
    if abs(number) <= 2**53 and number == int(number):
        return str(int(number))
    text = f"{number:.15g}"
    if "e-0" in text:
        return f"{Decimal(text):f}"
    return text


def one_line(cell: Cell) -> str:
    return " ".join(shown(cell).split())


def line_of(row: Row) -> str:
    return " | ".join(one_line(cell) for cell in row if cell != "")


def pipe_row(cells: Iterable[Cell]) -> str:
    return "| {} |".format(" | ".join(one_line(cell).replace("|", "\\|") for cell in cells))


def some(items: Iterable[str], count: int, most: int = 3) -> str:
    """The first few of `count` items."""
    first = [item for item, _ in zip(items, range(most), strict=False)]
    rest = f" and {count - most:,} more" if count > most else ""
    return ", ".join(first) + rest


def address(row: int, column: int) -> str:
    letters = ""
    while column >= 0:
        column, letter = divmod(column, 26)
        letters, column = chr(ord("A") + letter) + letters, column - 1
    return f"{letters}{row + 1}"
