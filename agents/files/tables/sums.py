"""Whether a row's figures are the sums of other rows."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from datetime import time, timedelta
from itertools import accumulate
from typing import NamedTuple

from agents.files.tables.cells import Cell, Row, shown
from agents.files.tables.dates import read_clock
from agents.files.tables.numbers import MARKS, Mark, is_number, read_number

SAMPLE = 200
MAX_STARTS = 20  # a total sums the rows since one of so many totals or headings before it
MAX_DEPTH = 6  # of groups within groups
MAX_ROUNDING = 0.05  # of a figure
SURE_DIGITS = 5  # that must agree in all, before rows without a label are taken for totals
TELLING_DIGITS = 3  # a sum of fewer is too often right by chance


class Proof(NamedTuple):
    rows: int  # that it is the sum of
    figures: int  # that agree
    others: int  # that do not
    digits: int  # of those. The more there are, the less can it be chance
    is_telling: bool  # one of them has many digits
    is_whole: bool  # nothing above is missing from it
    is_rounded: bool = False


class Amounts:
    """A table's cells as floats, before its columns have types. What is no figure is 0."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        texts = [cell for row in rows[:SAMPLE] for cell in row if isinstance(cell, str) and is_number(cell)]
        # Without other evidence, the mark in 1.234 is taken to part thousands.
        self._marks: list[Mark] = sorted(
            MARKS, key=lambda mark: (sum(not read_number(text, mark) for text in texts), mark in "".join(texts))
        )

    def of(self, cell: Cell) -> float:
        if isinstance(cell, str):
            number = cell and (read_number(cell, self._marks[0]) or read_number(cell, self._marks[1]))
            return float(number.digits) if number else self.of(read_clock(cell) or 0)
        if isinstance(cell, timedelta):
            return cell.total_seconds()
        if isinstance(cell, time):
            return cell.hour * 3600 + cell.minute * 60 + cell.second
        return cell if isinstance(cell, int | float) else 0

    def figures(self, place: int) -> dict[int, float]:
        """By column."""
        return {column: amount for column, amount in enumerate(map(self.of, self.rows[place])) if amount}


class Tally:
    """Goes through a table as an adding machine does. It is given each item, and asked about each likely total."""

    def __init__(self, amounts: Amounts) -> None:
        self._amounts = amounts
        self._items: list[int] = []
        self._starts = [0]
        self._running: dict[int, array[float]] = {}

    def add(self, place: int) -> None:
        self._items.append(place)

    def start_group(self) -> None:
        if self._starts[-1] != len(self._items):
            self._starts.append(len(self._items))

    def proof(self, place: int, may_be_rounded: bool = False) -> Proof | None:
        """The best there is that this row sums up the last items. Some of its figures may be rates, or a year."""
        figures = self._amounts.figures(place)
        proofs = []
        for start in sorted({0, *self._starts[-MAX_STARTS:]} - {len(self._items)}, reverse=True):
            if proof := self._since(start, figures, may_be_rounded):
                proofs.append(proof)
                if proof.rows > 1 and not proof.others and not proof.is_rounded:
                    break
        return max(proofs, key=lambda proof: (not proof.is_rounded, proof.figures, proof.rows), default=None)

    def _since(self, start: int, figures: dict[int, float], may_be_rounded: bool) -> Proof | None:
        count = len(self._items) - start
        errors = {column: abs(self._sum(column, start) - figure) for column, figure in figures.items()}
        equal = [figure for column, figure in figures.items() if _is_none(errors[column], figure)]
        is_telling = count > 1 and any(map(_has_many_digits, equal))  # a year or a rate is the same as one row's
        if not figures or is_telling or len(equal) * 2 > len(figures):
            return (
                Proof(count, len(equal), len(figures) - len(equal), digit_count(equal), is_telling, start == 0)
                if equal or self._is_zero(start)
                else None
            )
        close = sum(errors[column] <= _rounding(figure, count) for column, figure in figures.items())
        if may_be_rounded and count > 1 and close * 2 > len(figures):
            return Proof(
                count, close, len(figures) - close, digit_count(figures.values()), False, start == 0, is_rounded=True
            )
        return None

    def _is_zero(self, start: int) -> bool:
        """Whether the items cancel out, as those of a settled account do."""
        return any(_is_none(self._sum(column, start), 0) for column in self._amounts.figures(self._items[-1]))

    def _sum(self, column: int, start: int) -> float:
        running, rows = self._running.setdefault(column, array("d", [0])), self._amounts.rows
        cells = [rows[place][column] for place in self._items[len(running) - 1 :]]
        running.extend(accumulate(map(self._amounts.of, cells), initial=running.pop()))
        return running[-1] - running[start]


def _is_none(error: float, figure: float) -> bool:
    return abs(error) <= 0.005 + abs(figure) * 1e-11


def digit_count(figures: Iterable[float]) -> int:
    return sum(len(f"{abs(figure):.2f}".rstrip("0").replace(".", "").lstrip("0")) for figure in figures)


def _has_many_digits(figure: float) -> bool:
    return len(f"{abs(figure):.2f}".replace(".", "").strip("0")) >= TELLING_DIGITS


def _rounding(figure: float, count: int) -> float:
    """How far a report's total can be from the sum of its rows, if it shows each of them rounded."""
    decimals = len(shown(figure).partition(".")[2])
    return min((count + 1) / 2 * 10**-decimals, abs(figure) * MAX_ROUNDING)


def group_rows(amounts: Amounts, total: int, places: list[int]) -> list[int]:
    """The rows that each sum up the next ones, if that is why all of them make a multiple of the total.

    A pivot table tells its groups from its items only by indenting them, and a year's quarters are not marked at all.
    """
    for column, whole in amounts.figures(total).items():
        values = [(place, value) for place in places if (value := amounts.of(amounts.rows[place][column]))]
        multiple = sum(value for _, value in values) / whole
        depth = round(multiple)
        if not 2 <= depth <= MAX_DEPTH or not _is_none((multiple - depth) * whole, whole):
            continue
        for ordered in (values, values[::-1]):
            rest, groups = iter(ordered), list[int]()
            if not _adds_up(whole, rest, depth, groups) or next(rest, None) or len(groups) < 2:
                continue
            are_repeats = (len(values) - len(groups)) * depth == len(values)  # each group has one item
            digits = digit_count(amounts.figures(place)[column] for place in (total, *groups))
            if digits >= SURE_DIGITS and not are_repeats:
                return groups
    return []


def _adds_up(whole: float, rest: Iterator[tuple[int, float]], depth: int, groups: list[int]) -> bool:
    missing = whole
    for place, value in rest:
        if depth > 1:
            groups.append(place)
            if not _adds_up(value, rest, depth - 1, groups):
                return False
        missing -= value
        if _is_none(missing, whole):
            return True
    return False
