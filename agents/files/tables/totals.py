"""Rows that sum up other rows, and so would be counted twice."""

import re
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate
from statistics import median_high

from agents.files.tables.cells import Cell, Row, filled, shown
from agents.files.tables.numbers import MARKS, Mark, is_number, read_number

_WORDS = (
    "(?:grand |sub-? ?|sous-|overall )?totals?|total g[ée]n[ée]ral|total geral|sum|totale|totaal|totalt|summa|suma|soma"
    "|somme|(?:gesamt|zwischen|end)?summe|gesamt(?:ergebnis|betrag)?|insgesamt|ergebnis|i alt|yhteensä|razem|ogółem"
    '|celkem|összesen|toplam|итого|всего|разом|σύνολο|jumlah|tổng cộng|รวม|المجموع|الإجمالي|סה"כ'
)
_UNSPACED = r"[合总總小共累]\s*[计計]|総計|汇总|总和|합계|총계|소계"
_AVERAGES = "average|mean|median|durchschnitt|mittelwert|moyenne|promedio|平均值?"
_EXACT = re.compile(rf"\W*(?:{_WORDS}|{_UNSPACED})\W*(?:\(.*\)\W*)?", re.IGNORECASE)
_PART = re.compile(rf"^\W*(?:{_WORDS})\b|\b(?:{_WORDS})\W*$|{_UNSPACED}", re.IGNORECASE)  # "Total North", "May total"
_AVERAGE = re.compile(rf"(?:{_AVERAGES})[:：]?", re.IGNORECASE)
_STATISTIC = re.compile(rf"(?:{_AVERAGES}|min|minimum|max|maximum|count)[:：]?", re.IGNORECASE)
SAMPLE = 50
MAX_CHECKED_ROWS = 10_000  # of those that are named like totals. Each costs some forty comparisons
MAX_STATISTICS = 6
MAX_LABEL_CHARS = 60
MAX_ROWS_UNLABELLED = 10_000  # up to here, any last row is checked. It costs a sum of the whole table


@dataclass
class Totals:
    """Places among a table's rows."""

    certain: list[int] = field(default_factory=list)
    unequal: list[int] = field(default_factory=list)  # those of the certain ones that are not the sum of the others
    possible: list[int] = field(default_factory=list)


def is_summary(row: Row) -> bool:
    return any(map(_is_label, row))


def find_totals(rows: Sequence[Row]) -> Totals:
    """A name alone does not make a total, since a company can be called Total: its place or its figures must agree."""
    totals = Totals()
    labels = set(filter(_is_label, {cell for row in rows for cell in row}))
    labelled = [place for place, row in enumerate(rows) if not labels.isdisjoint(row)] if labels else []
    ordinary = [row for row in rows[:SAMPLE] if labels.isdisjoint(row)]
    if len(rows) < 2 or not ordinary:
        return totals
    usual_texts = median_high(map(_text_count, ordinary))
    usual_cells = median_high(len(filled(row)) for row in ordinary)
    sums = _Sums(rows)
    last = _start_of_statistics(rows) - 1
    # Such as the sexes "Male", "Female" and "Total": leaving out only those that add up would be worse than none.
    look_ordinary: dict[frozenset[Cell], list[int]] = defaultdict(list)
    for place in labelled:
        row = rows[place]
        own_labels = frozenset(labels.intersection(row))
        has_figures = any(is_number(shown(cell)) for cell in row)
        if not has_figures and not any(shown(cell).startswith("#") for cell in row):
            continue
        is_exact = any(_EXACT.fullmatch(shown(label)) for label in own_labels)
        is_sparse = _text_count(row) < usual_texts or (is_exact and len(filled(row)) < usual_cells)
        is_at_edge = place in {0, last}
        least_rows = 1 if is_sparse or (usual_texts <= 1 and totals.certain) else 2
        adds_up = (is_at_edge or len(labelled) <= MAX_CHECKED_ROWS) and sums.adds_up(place, least_rows)
        is_plain = is_sparse and (is_exact or is_at_edge)
        is_likely = is_exact and is_at_edge and usual_texts <= 1 and sums.is_largest(place)
        if adds_up or is_plain or is_likely:
            totals.certain.append(place)
            sums.leave_out(place)
            if has_figures and not adds_up and len(labelled) <= MAX_CHECKED_ROWS:
                totals.unequal.append(place)
        elif is_exact or is_sparse or is_at_edge:
            totals.possible.append(place)
        if not is_sparse and usual_texts > 1:
            look_ordinary[own_labels].append(place)
    certain = set(totals.certain)
    doubtful = {place for places in look_ordinary.values() if not certain.issuperset(places) for place in places}
    totals.certain = sorted(certain - doubtful)
    totals.possible = sorted({*totals.possible, *certain & doubtful})
    is_bare = _text_count(rows[last]) < usual_texts or rows[last][filled(ordinary[0])[0]] == ""
    if last not in labelled and (is_bare or len(rows) <= MAX_ROWS_UNLABELLED) and sums.is_grand_total(last):
        if is_bare:
            totals.certain.append(last)
        elif last > 2:
            totals.possible.append(last)
    totals.certain += range(last + 1, len(rows))
    return totals


def _start_of_statistics(rows: Sequence[Row]) -> int:
    """Of rows such as "Average" and "Max" at the end. Without a total or an average among them, Max is a person."""
    start = len(rows)
    while start > 0 and any(_STATISTIC.fullmatch(shown(cell)) for cell in rows[start - 1][:2]):
        start -= 1
    labels = [shown(cell) for row in rows[start:] for cell in row[:2]]
    if start < 2 or len(rows) - start > MAX_STATISTICS or _text_count(rows[-1]) > 1:
        return len(rows)
    return start if is_summary(rows[start - 1]) or any(map(_AVERAGE.fullmatch, labels)) else len(rows)


def _is_label(cell: Cell) -> bool:
    if not isinstance(cell, str) or len(cell) > MAX_LABEL_CHARS:
        return False
    is_figure = cell[:1].isdigit() and cell[-1].isdigit()  # most cells are, and this is quicker than the search
    return not is_figure and bool(_PART.search(cell))


def _text_count(row: Row) -> int:
    return sum(cell != "" and not is_number(shown(cell)) for cell in row)


def _amount(cell: Cell, mark: Mark) -> float:
    if isinstance(cell, int | float):
        return cell
    number = read_number(shown(cell), mark)
    return float(number.digits) if number else 0


class _Sums:
    """Checks a row's figures against the rows around it. The decimal mark is not known yet, so either will do."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        self._left_out: list[int] = []
        self._running = cache(self._running_sums)

    def leave_out(self, place: int) -> None:
        self._left_out.append(place)

    def adds_up(self, place: int, least_rows: int) -> bool:
        """Whether a figure is the sum of the rows since one of the last totals, of all above, or of all below."""
        starts = [*(earlier + 1 for earlier in reversed(self._left_out[-20:])), 0]
        spans = [(start, place) for start in starts] + [(place + 1, len(self._rows))]
        spans = [(start, end) for start, end in spans if end - start >= least_rows]
        return any(self._equals(place, column, *span) for column in self._figures(place) for span in spans)

    def is_grand_total(self, place: int) -> bool:
        figures = self._figures(place)
        equal = sum(self._equals(place, column, 0, place) for column in figures)
        return place > 1 and equal > 0 and equal * 2 >= len(figures)

    def is_largest(self, place: int) -> bool:
        """Whether its figures are no smaller than those of other rows, as with a total that is out of date."""

        def size(cell: Cell) -> float:
            return abs(_amount(cell, ".") or _amount(cell, ","))

        figures = self._figures(place)
        return not figures or any(
            all(size(row[column]) <= size(self._rows[place][column]) for row in self._rows[:SAMPLE])
            for column in figures
        )

    def _figures(self, place: int) -> list[int]:
        return [column for column, cell in enumerate(self._rows[place]) if any(_amount(cell, mark) for mark in MARKS)]

    def _equals(self, place: int, column: int, start: int, end: int) -> bool:
        for mark in MARKS:
            if figure := _amount(self._rows[place][column], mark):
                total = self._sum_before(end, column, mark) - self._sum_before(start, column, mark)
                if abs(total - figure) <= 0.005 + abs(figure) * 1e-9:
                    return True
        return False

    def _sum_before(self, end: int, column: int, mark: Mark) -> float:
        """Of the rows that are not left out."""
        sums, left_out = self._running(column, mark)
        for place in self._left_out[len(left_out) - 1 :]:
            left_out.append(left_out[-1] + sums[place + 1] - sums[place])
        return sums[end] - left_out[bisect_left(self._left_out, end)]

    def _running_sums(self, column: int, mark: Mark) -> tuple[Sequence[float], list[float]]:
        """Those of all rows, and the start of those of the rows that are left out."""
        return array("d", accumulate((_amount(row[column], mark) for row in self._rows), initial=0.0)), [0.0]
