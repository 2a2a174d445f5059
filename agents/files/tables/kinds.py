"""What a cell holds, at a glance. A column's type takes a closer look."""

from collections.abc import Sequence
from datetime import time, timedelta
from functools import lru_cache
from typing import Literal

from agents.files.tables.cells import Cell, Measure, Row, shown
from agents.files.tables.columns import MISSING
from agents.files.tables.dates import ORDERS, read_clock, read_date
from agents.files.tables.numbers import is_number

SAMPLE = 30  # the rows that show what a column holds

Kind = Literal["empty", "label", "number", "time", "date"]
FIGURES: set[Kind] = {"number", "time"}  # which can be summed


@lru_cache(100_000, typed=True)
def kind_of(cell: Cell) -> Kind:
    if isinstance(cell, Measure):
        return "number"
    text = shown(cell)
    if not text or MISSING.fullmatch(text):
        return "empty"
    if is_number(text):
        return "number"
    if isinstance(cell, time | timedelta) or read_clock(text) is not None:
        return "time"
    return "date" if any(read_date(text, order) for order in ORDERS) else "label"


def column_kinds(rows: Sequence[Row]) -> dict[int, Kind]:
    """What most of each column's cells are, unless all are empty."""
    kinds: dict[int, Kind] = {}
    for place, cells in enumerate(zip(*rows[:SAMPLE], strict=True)):
        found: list[Kind] = [kind for kind in map(kind_of, cells) if kind != "empty"]
        if found:
            kinds[place] = max(sorted(set(found)), key=found.count)
    return kinds
