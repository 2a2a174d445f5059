"""What is known of a table without its rows. It is a stored format: give a new field a default."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

# Each can make a result differ from what someone would expect, so the user is told beside the result.
CautionKind = Literal[
    "odd_values",
    "non_numbers",
    "totals",
    "unequal_totals",
    "possible_totals",
    "hidden_rows",
    "uneven_rows",
    "no_header",
    "figure_header",
]


@dataclass(frozen=True)
class Note:
    text: str  # for the model
    column: str = ""  # without one, it is about the whole table
    caution: CautionKind | None = None
    count: int = 0  # of the values or rows that the caution is about


@dataclass(frozen=True)
class Column:
    name: str
    type: str


@dataclass(frozen=True)
class Table:
    sheet: str  # empty if the file has no other sheet with a table
    place: str  # such as "A3:F120"
    row_count: int
    columns: list[Column]
    first_rows: list[list[str]]
    notes: list[Note] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)  # the titles and footnotes around it
    is_totals: bool = False  # it has the rows of totals that were left out of the table before it


def load_table(stored: dict[str, Any]) -> Table:
    columns = [Column(**each) for each in stored["columns"]]
    notes = [Note(**each) for each in stored["notes"]]
    return replace(Table(**stored), columns=columns, notes=notes)
