"""Rows that sum up other rows, and so would be counted twice.

A name alone does not make a total, since a company can be called Total, and a total needs no name. So a row is judged
by its figures and by what it lacks, together with the rows that look like it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, count, islice
from operator import itemgetter, not_
from typing import NamedTuple

from agents.files.tables.cells import PART_ROWS, Row, filled, shown
from agents.files.tables.kinds import FIGURES, Kind, column_kinds, kind_of
from agents.files.tables.labels import AVERAGE, BALANCE, COUNT, STATISTIC, TOTAL, is_summary, labels_among
from agents.files.tables.sums import SURE_DIGITS, Amounts, Proof, Tally, group_rows

SAMPLE = 50
MAX_FOOTER_ROWS = 6
MAX_MISSES = 20  # after so many more misses than hits, rows of one look are no longer checked
MAX_UNMARKED_ROWS = 10_000  # up to here, totals are also looked for among rows that look like any other
MAX_SUSPECTS = 100_000  # a column with more gaps than this is merely optional


@dataclass
class Totals:
    """Places among a table's rows."""

    certain: list[int] = field(default_factory=list)
    unequal: list[int] = field(default_factory=list)  # those of the certain ones that are not the sum of the others
    possible: list[int] = field(default_factory=list)


class Look(NamedTuple):
    """How a row differs from the table's items."""

    label: int | None  # the column that has a word such as "Total"
    gaps: tuple[int, ...]  # the columns that lack what items have there
    is_dated: bool


def find_totals(rows: Sequence[Row]) -> Totals:
    parts = (set(chain.from_iterable(rows[start : start + PART_ROWS])) for start in range(0, len(rows), PART_ROWS))
    labels = labels_among(chain.from_iterable(parts))
    items = list(islice((row for row in rows if labels.isdisjoint(row) and _has_figures(row)), SAMPLE))
    if len(rows) < 2 or not items:
        return Totals()
    search = _Search(rows, labels, items)
    search.judge_suspects()
    search.judge_edges()
    if len(rows) <= MAX_UNMARKED_ROWS:
        search.judge_unmarked()
    return search.totals()


class _Search:
    """A suspect is a row with a label or a gap. It ends up as certain, as possible, or as an ordinary item."""

    def __init__(self, rows: Sequence[Row], labels: set[str], items: list[Row]) -> None:
        self._rows, self._labels, self._items = rows, labels, items
        self._amounts = Amounts(rows)
        self._usual: dict[int, Kind] = {
            column: kind
            for column, kind in column_kinds(items).items()
            if sum(row[column] != "" for row in items) * 3 >= len(items)
        }
        self._end = _start_of_statistics(rows)
        self._suspects, self._headings = self._find_suspects()
        self._certain: set[int] = set()
        self._possible: set[int] = set()
        self._outline: set[int] = set()  # groups and their total
        self._proofs: dict[int, Proof] = {}

    def _find_suspects(self) -> tuple[dict[int, Look], set[int]]:
        """The rows with figures that have a label or a gap, and the rows without figures."""
        places = set(compress(count(), map(not_, map(self._labels.isdisjoint, self._rows)))) if self._labels else set()
        for column in self._usual:
            gaps = list(compress(count(), map(not_, map(itemgetter(column), self._rows))))
            if len(places) + len(gaps) <= MAX_SUSPECTS:
                places.update(gaps)
        places.update(range(max(self._end - MAX_FOOTER_ROWS, 0), self._end))
        suspects, headings = {}, set()
        for place in sorted(places - set(range(self._end, len(self._rows)))):
            look = self._look(self._rows[place])
            if not _has_figures(self._rows[place]):
                headings.add(place)
            elif look.label is not None or any(map(self._is_name, look.gaps)):
                suspects[place] = look
        return suspects, headings

    def _look(self, row: Row) -> Look:
        label = next((column for column, cell in enumerate(row) if cell in self._labels), None)
        gaps = tuple(
            column
            for column, kind in self._usual.items()
            if row[column] == "" or (kind != "label" and kind_of(row[column]) == "label")
        )
        return Look(label, gaps, any(kind_of(cell) == "date" for cell in row))

    def _is_name(self, column: int) -> bool:
        """Whether the column tells items apart, unlike a month without sales."""
        return self._usual[column] not in FIGURES or column == min(self._usual)

    def judge_suspects(self) -> None:
        proofs = self._prove(range(self._end), self._suspects)
        # A total can also stand above its items.
        rest = {place: look for place, look in self._suspects.items() if place not in proofs and look.label is not None}
        if rest.keys() - {self._end - 1}:
            proofs |= self._prove((place for place in reversed(range(self._end)) if place not in proofs), rest)
        alike = defaultdict(list)
        for place, look in self._suspects.items():
            alike[look].append(place)
        for look, places in alike.items():
            own = {place: proofs[place] for place in places if place in proofs}
            if look.label is None:
                self._judge_unlabelled(look, places, own)
            else:
                self._judge_labelled(look, places, own)
        self._proofs = proofs
        if not self._certain.issuperset(proofs):  # an item was taken for a total, and was missing from later sums
            self._proofs = self._proofs_of_certain()

    def _prove(self, places: Iterable[int], suspects: Mapping[int, Look]) -> dict[int, Proof]:
        tally, proofs, misses = Tally(self._amounts), {}, Counter[Look]()
        for place in places if suspects else ():
            look = suspects.get(place)
            if place in self._headings:
                tally.start_group()
                continue
            if look is None or misses[look] > MAX_MISSES:
                tally.add(place)
                continue
            proof = tally.proof(place, may_be_rounded=look.label is not None and not look.is_dated)
            if proof and look.label is None and proof.others > proof.figures:
                proof = None
            misses[look] += -1 if proof else 1
            if proof:
                proofs[place] = proof
            elif place not in self._certain and not self._is_plain(place):
                tally.add(place)
            if proof or look.label is not None:
                tally.start_group()
        return proofs

    def _proofs_of_certain(self) -> dict[int, Proof]:
        suspects = {place: self._look(self._rows[place]) for place in self._certain}
        again = self._prove(range(self._end), suspects)
        return {place: proof for place, proof in self._proofs.items() if place in self._certain} | again

    def _judge_unlabelled(self, look: Look, places: list[int], proofs: dict[int, Proof]) -> None:
        strong = [place for place, proof in proofs.items() if proof.rows > 1]
        misses, digits = len(places) - len(proofs), sum(proofs[place].digits for place in strong)
        is_grand_total = strong[:1] == places[:1] and proofs[places[0]].is_whole and self._is_footer(places[0] + 1)
        if is_grand_total and digits > 1 and not look.is_dated:
            self._certain.update(places)
        elif digits >= SURE_DIGITS and ((len(places) > 1 and not misses) or len(strong) > max(misses, 2)):
            self._certain.update(proofs)
        elif len(strong) > misses:
            self._possible.update(strong)

    def _judge_labelled(self, look: Look, places: list[int], proofs: dict[int, Proof]) -> None:
        is_bare = bool(look.gaps) and not look.is_dated
        self._possible.update(place for place in places if place in proofs or self._is_named_so(place) or is_bare)
        strong = [place for place, proof in proofs.items() if proof.rows > 1 or is_bare]
        if sum(proofs[place].digits for place in strong) < 2:
            return
        misses = len(places) - len(proofs)
        has_one_name = sum(kind not in FIGURES for kind in self._usual.values()) <= 1 and not look.is_dated
        if not misses or (is_bare and len(proofs) > misses):
            self._certain.update(places)
        elif is_bare or has_one_name:
            self._certain.update(place for place in strong if proofs[place].digits > 1)
        # Otherwise they are like the sexes "Male", "Female" and "Total": to leave out only some is worse than none.

    def _is_footer(self, start: int) -> bool:
        """Whether no item is among the rows from here on."""
        rest = range(start, self._end)
        return len(rest) < MAX_FOOTER_ROWS and all(place in self._suspects or place in self._headings for place in rest)

    def _is_named_so(self, place: int) -> bool:
        label = self._label(place)
        return bool(TOTAL.fullmatch(label) or BALANCE.fullmatch(label)) or self._is_footer(place + 1)

    def _label(self, place: int) -> str:
        column = self._suspects[place].label
        return "" if column is None else shown(self._rows[place][column])

    def _is_plain(self, place: int) -> bool:
        """Whether it can be no item, whatever its figures are."""
        look = self._suspects.get(place)
        if look is None or look.label is None:
            return False
        if BALANCE.fullmatch(self._label(place)):
            return bool(look.gaps)
        return look.label in look.gaps and not look.is_dated  # its label stands where items have a date or a number

    def judge_edges(self) -> None:
        """Totals that are out of date, or are of rows that the file lacks, and the lines below a grand total."""
        self._certain.update(filter(self._is_plain, self._suspects))
        footer = [place for place in self._suspects if self._is_footer(place + 1)]
        for place in footer:
            look, row = self._suspects[place], self._rows[place]
            if COUNT.fullmatch(shown(row[filled(row)[0]])) and look.gaps:
                self._certain.add(place)
            if look.label != filled(row)[0] or look.is_dated:
                continue
            is_exact, is_largest = bool(TOTAL.fullmatch(self._label(place))), self._is_largest(place)
            is_single = sum(kind_of(cell) == "label" for cell in row) == 1
            if is_single and is_exact + is_largest + bool(look.gaps) >= 2:
                self._certain.add(place)
        whole = [place for place in footer if place in self._certain and place in self._proofs]
        if whole and self._proofs[whole[0]].is_whole:  # such as the tax and the gross amount of an invoice
            later = (place for place in footer if place > whole[0])
            self._certain.update(place for place in later if min(self._usual) in self._suspects[place].gaps)

    def _is_largest(self, place: int) -> bool:
        figures = self._amounts.figures(place)
        return not figures or all(
            all(abs(self._amounts.of(row[column])) <= abs(figure) for row in self._items)
            for column, figure in figures.items()
        )

    def judge_unmarked(self) -> None:
        """Totals that only their figures give away."""
        items = [place for place in range(self._end) if place not in self._certain]
        for total in (self._end - 1, 0):
            if total in self._proofs:
                continue
            groups = group_rows(self._amounts, total, [place for place in items if place != total])
            if groups:
                self._certain.update(groups, [total])
                self._outline.update(groups, [total])
                return
        tally = Tally(self._amounts)
        for number, place in enumerate(items):
            proof = tally.proof(place) if number > 1 and (number < SAMPLE or place == items[-1]) else None
            is_last = place == items[-1] and number > 2
            if proof and (proof.is_telling or proof.figures > 1 or (proof.figures and is_last)):
                self._possible.add(place)
            tally.add(place)

    def totals(self) -> Totals:
        certain = sorted(self._certain)
        unequal = [
            place
            for place in certain
            if place in self._suspects
            and place not in self._outline
            and self._label(place)
            and not BALANCE.fullmatch(self._label(place))
            and self._amounts.figures(place)
            and (place not in self._proofs or self._proofs[place].is_rounded)
        ]
        return Totals([*certain, *range(self._end, len(self._rows))], unequal, sorted(self._possible - self._certain))


def _has_figures(row: Row) -> bool:
    """An error or a formula without a value stands for one."""
    return any(kind_of(cell) in FIGURES or shown(cell).startswith("#") for cell in row)


def _start_of_statistics(rows: Sequence[Row]) -> int:
    """Of rows such as "Average" and "Max" at the end. Without a total or an average among them, Max is a person."""
    start = len(rows)
    while start > 0 and any(STATISTIC.fullmatch(shown(cell)) for cell in rows[start - 1][:2]):
        start -= 1
    labels = [shown(cell) for row in rows[start:] for cell in row[:2]]
    if start < 2 or len(rows) - start > MAX_FOOTER_ROWS or sum(kind_of(cell) == "label" for cell in rows[-1]) > 1:
        return len(rows)
    return start if is_summary(rows[start - 1]) or any(map(AVERAGE.fullmatch, labels)) else len(rows)
