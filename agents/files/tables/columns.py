"""A column's type, decided by all of its values. What could be read in two ways stays text."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, repeat
from string import ascii_letters
from typing import TypeVar, cast

from agents.files.tables.cells import NO_VALUE, PART_ROWS, Cell, Measure, digits, shown
from agents.files.tables.dates import LAST_SHORT_YEAR, ORDERS, has_short_year, read_clock, read_date
from agents.files.tables.numbers import CURRENCY, MARKS, Mark, Number, is_number, read_number
from chatproject.core.text import shortened

TEXT = "VARCHAR"
MAX_WHOLE_DIGITS = 18  # what a BIGINT always holds. Longer numbers are identifiers
MAX_DECIMALS = 10  # more are the result of a division, and would leave no room to multiply
ODD_SHARE = 0.01  # of values like "12O" among numbers. With more, it is a column of codes
SAMPLE = 500

# What people and programs write for "no value", and a spreadsheet's errors.
MISSING = re.compile(
    rf"(?:{CURRENCY})?\s*[-–—]+\s*(?:{CURRENCY})?|[.…?:]+|#[A-Z_/0!?ÜÚ¡¿]+|Err:\d+|"
    r"(?i:n\.?/?a\.?|k\. ?a\.|null|nan|none|nil|\\N|tb[acd]|pending|unknown)"
)
_TO_SHAPES = str.maketrans("23456789", "11111111")
_TO_DIGITS = {
    mark: str.maketrans(f"{mark}(−", ".--", f"{other})+'’ \xa0\u202f$€£¥{ascii_letters}/")
    for mark, other in (MARKS, MARKS[::-1])
}
_LAST_MINUS = re.compile(r"^([\d.]+)-$", re.MULTILINE)
_CODE = re.compile(r"0[0-9]+|\+[0-9 ]{8,}")  # 007 and telephone numbers
_PROTECTED = re.compile(r'="([^"]*)"')  # how exports keep Excel from dropping zeros
_DIGIT = re.compile(r"\d")
_MARK_NAMES = {".": "a decimal point", ",": "a decimal comma"}

Value = TypeVar("Value")


@dataclass
class Typing:
    type: str = TEXT
    values: Mapping[Cell, str] = field(default_factory=dict)  # as SQL reads them. The others are NULL
    odd: Collection[Cell] = ()  # the cells that are not empty and yet have no value
    notes: list[str] = field(default_factory=list)
    mark: Mark | None = None  # if the column proves which is its decimal mark
    is_ambiguous: bool = False
    non_numbers: int = 0  # in a column of text that has mostly numbers
    parts: Sequence[str] = ()  # in place of `values`: those of all cells, one to a line

    def texts(self, cells: Sequence[Cell]) -> Iterable[str]:
        """The column as SQL reads it. An empty text is NULL."""
        if self.parts:
            return _lines(self.parts)
        if self.type != TEXT:
            return map(self.values.get, cells, repeat(""))
        return map(as_text, cells)


def typings(columns: Sequence[Sequence[Cell]], delimiter: str) -> list[Typing]:
    found = [_typing(column, None) for column in columns]
    marks = {each.mark for each in found if each.mark}
    # Among semicolons, a 1.5 in another column is too likely a version or a clause to prove anything.
    if delimiter and (marks == {","} or (marks == {"."} and delimiter != ";")):
        for place, each in enumerate(found):
            if each.is_ambiguous:
                found[place] = _typing(columns[place], next(iter(marks)))
    return found


def as_text(cell: Cell) -> str:
    text = shown(cell)
    if text.startswith('="') and (protected := _PROTECTED.fullmatch(text)):
        return protected[1]
    return text


def _typing(column: Sequence[Cell], usual_mark: Mark | None) -> Typing:
    kinds = set(map(type, column))
    if bool in kinds and kinds & {int, float, Measure}:  # True and 1 would be counted as one value
        return Typing()
    units = {cell.unit for cell in column if isinstance(cell, Measure)} if Measure in kinds else set()
    if len(units) > 1:
        return _mixed_units(units)
    typing = _numbers_by_shape(column, kinds, usual_mark)
    if not typing:
        counts = _counts(column)
        texts = [cell for cell in counts if isinstance(cell, str)]
        typing = _numbers(counts, texts, usual_mark) or _dates(counts, texts) or _others(counts) or Typing()
    if typing.type != TEXT:
        typing.notes += map(_unit_note, units)
    return typing


def _counts(cells: Iterable[Cell]) -> Counter[Cell]:
    counts = Counter(cells)
    del counts[""]
    return counts


def _numbers_by_shape(column: Sequence[Cell], kinds: set[type], usual_mark: Mark | None) -> Typing | None:
    """A short cut for long columns. 2.345,60 is read as 1.111,10 is, and a million amounts have few such shapes.

    It is taken if a plain replacement of characters gives each shape its value, since that then does for all cells.
    """
    if len(column) < SAMPLE or not kinds <= {str, int, float, Measure}:
        return None
    is_written = kinds == {str}
    if is_written and not any(is_number(shown(cell)) for cell in column[:SAMPLE]):
        return None
    if not is_written and any(isinstance(cell, str) and cell for cell in column):
        return None
    pieces = (column[start : start + PART_ROWS] for start in range(0, len(column), PART_ROWS))
    parts = ["\n".join(cast(Sequence[str], piece) if is_written else map(_stored_digits, piece)) for piece in pieces]
    shapes = _counts(_lines(part.translate(_TO_SHAPES) for part in parts))
    texts = list(map(str, shapes))
    typing = (
        _numbers(shapes, texts, usual_mark)
        if is_written
        else _number_typing(shapes, {text: Number(text) for text in texts})
    )
    if not typing or typing.type == TEXT or sum(part.count("\n") + 1 for part in parts) > len(column):
        return None
    if any(_DIGIT.search(str(shape)) for shape in typing.odd):
        return None
    for mark in MARKS:
        if all(_replaced(text, mark) == typing.values.get(text, "") for text in texts):
            return replace(typing, values={}, parts=[_replaced(part, mark) for part in parts])
    return None


def _lines(parts: Iterable[str]) -> Iterable[str]:
    return chain.from_iterable(part.split("\n") for part in parts)


def _stored_digits(cell: Cell) -> str:
    return digits(cell) if isinstance(cell, int | float) else ""


def _replaced(lines: str, mark: Mark) -> str:
    lines = lines.translate(_TO_DIGITS[mark])
    return _LAST_MINUS.sub(r"-\1", lines) if "-\n" in f"{lines}\n" else lines


def _number_type(decimals: int) -> str:
    return f"DECIMAL(38,{decimals})" if decimals else "BIGINT"


def _readings(texts: list[str], read: Callable[[str], Value | None]) -> dict[str, Value]:
    sample = texts[:: len(texts) // SAMPLE + 1]
    if len(texts) > SAMPLE and not any(map(read, sample)):  # spares a column of prose the work
        return {}
    return {text: value for text in texts if (value := read(text))}


def _is_mostly(counts: Counter[Cell], read: Collection[Cell]) -> bool:
    """Whether the cells that were not read are gaps and slips, and no sign of a column of text."""
    odd = [cell for cell in counts if cell not in read]
    good = counts.total() - sum(counts[cell] for cell in odd)
    meant = [cell for cell in odd if not MISSING.fullmatch(shown(cell))]
    slips = sum(counts[cell] for cell in meant if _DIGIT.search(shown(cell)))
    return good > sum(counts[cell] for cell in meant) and slips <= ODD_SHARE * counts.total()


def _typed(sql_type: str, counts: Counter[Cell], values: Mapping[Cell, str], notes: list[str]) -> Typing:
    return Typing(sql_type, values, {cell for cell in counts if cell not in values}, notes)


def _numbers(counts: Counter[Cell], texts: list[str], usual_mark: Mark | None) -> Typing | None:
    point = _readings(texts, lambda text: read_number(text, "."))
    comma = point
    if any("." in text or "," in text for text in texts):
        comma = _readings(texts, lambda text: read_number(text, ","))
    readings = {".": point, ",": comma}
    # Each mark's witnesses are the values that only it can read.
    proof = {
        mark: sum(counts[text] for text in readings[mark].keys() - readings[other].keys())
        for mark, other in (MARKS, MARKS[::-1])
    }
    mark = max(MARKS, key=lambda each: (proof[each], each == usual_mark))
    numbers: dict[Cell, Number] = {
        cell: Number(digits(cell)) for cell in counts if isinstance(cell, int | float) and not isinstance(cell, bool)
    }
    numbers.update(readings[mark].items())
    if not numbers:
        return None
    if code := next(filter(_CODE.fullmatch, readings[mark]), None):
        return Typing(notes=[f"stays text, since {code!r} looks like a code."])
    if not _is_mostly(counts, numbers):
        return _partly_numbers(counts, numbers, proof)
    doubtful = [text for text in point if text in comma and point[text] != comma[text]]
    # One slip of the finger among thousands of values like 1,250 proves nothing.
    is_proven = proof[mark] > ODD_SHARE * sum(counts[text] for text in doubtful) and not min(proof.values())
    if doubtful and not is_proven and not (usual_mark and not any(proof.values())):
        return _ambiguous_numbers(doubtful[0], point[doubtful[0]], comma[doubtful[0]])
    typing = _number_typing(counts, numbers)
    if is_proven:
        typing.mark = mark
    elif doubtful:
        typing.notes.append(f"was read with {_MARK_NAMES[mark]}, like the other columns.")
    return typing


def _partly_numbers(counts: Counter[Cell], numbers: Collection[Cell], proof: Mapping[Mark, int]) -> Typing | None:
    if all(proof.values()):
        return Typing(notes=["stays text, since it mixes decimal points and decimal commas."])
    count = sum(counts[cell] for cell in numbers)
    if count * 2 < counts.total():
        return None
    example = shortened(next(shown(cell) for cell in counts if cell not in numbers), 40)
    note = f"stays text, since {counts.total() - count:,} of its values are not numbers, such as {example!r}."
    return Typing(
        notes=[f"{note} TRY_CAST would skip those, so say so if you use it."], non_numbers=counts.total() - count
    )


def _ambiguous_numbers(text: str, point: Number, comma: Number) -> Typing:
    note = f"stays text, since {text!r} can mean {point.digits} or {comma.digits}."
    return Typing(notes=[f"{note} Ask the user, or say which you assume when you convert it."], is_ambiguous=True)


def _mixed_units(units: set[str]) -> Typing:
    mixed = ", ".join(unit or "plain numbers" for unit in sorted(units))
    return Typing(notes=[f"stays text, since it mixes units that must not be added up: {mixed}."])


def _unit_note(unit: str) -> str:
    return "holds percentages as fractions: 0.5 is 50%." if unit == "%" else f"is in {unit}."


def _number_typing(counts: Counter[Cell], numbers: dict[Cell, Number]) -> Typing:
    units = {number.unit for number in numbers.values() if number.unit or number.digits.strip("0.")}
    named = sorted(units - {""})
    if len(named) > 1 or units == {"%", ""}:
        return _mixed_units(units)
    values = {cell: number.digits for cell, number in numbers.items()}
    notes = [_unit_note(unit) for unit in named]
    if named == ["%"]:
        values = {cell: f"{Decimal(value).scaleb(-2):f}" for cell, value in values.items()}
    if scientific := {cell: Decimal(value) for cell, value in values.items() if "e" in value}:
        values |= {cell: f"{value.normalize():f}" for cell, value in scientific.items() if abs(value.adjusted()) < 15}
        notes.append("has numbers in scientific notation, which may have been rounded when the file was saved.")
    whole = decimals = 0
    for value in values.values():
        before, _, after = value.lstrip("-").partition(".")
        whole, decimals = max(whole, len(before)), max(decimals, len(after))
    if decimals > MAX_DECIMALS or any("e" in value for value in values.values()):
        return _typed(
            "DOUBLE", counts, values, [*notes, "is floating point, so it and its sums are exact to 15 digits at most."]
        )
    if whole > MAX_WHOLE_DIGITS:
        return Typing(notes=[f"stays text, since it has numbers of {whole} digits."])
    return _typed(_number_type(decimals), counts, values, notes)


def _dates(counts: Counter[Cell], texts: list[str]) -> Typing | None:
    day_first = _readings(texts, lambda text: read_date(text, "day"))
    month_first = day_first
    if not all(text[:4].isdigit() for text in texts):
        month_first = _readings(texts, lambda text: read_date(text, ORDERS[1]))
    read = max(day_first, month_first, key=len)
    dates: dict[Cell, date] = {cell: cell for cell in counts if isinstance(cell, date)}
    if not _is_mostly(counts, {*dates, *day_first, *month_first}):
        return None
    if day_first.keys() - month_first.keys() and month_first.keys() - day_first.keys():
        return Typing(notes=["stays text, since some dates have the day first and others the month."])
    doubtful = [text for text in day_first if month_first.get(text, day_first[text]) != day_first[text]]
    if doubtful and len(day_first) == len(month_first):
        note = f"stays text, since {doubtful[0]!r} can have the day or the month first."
        return Typing(notes=[f"{note} Ask the user, or say which you assume when you use strptime."])
    if _are_half_converted(dates.values(), read):
        note = "stays text, since a spreadsheet seems to have swapped day and month wherever the day is up to 12."
        return Typing(notes=[f"{note} Those are shown as 2026-01-02, and the others as written. Tell the user."])
    dates.update(read.items())
    notes = []
    if any(map(has_short_year, read)):
        notes.append(
            f"has years of two digits, which were read as {1901 + LAST_SHORT_YEAR} to {2000 + LAST_SHORT_YEAR}."
        )
    moments = [value for value in dates.values() if isinstance(value, datetime)]
    if any(moment.tzinfo for moment in moments):
        notes.append("was converted to UTC.")
    values = {cell: str(value).removesuffix("+00:00") for cell, value in dates.items()}
    return _typed("TIMESTAMP" if moments else "DATE", counts, values, notes)


def _are_half_converted(stored: Collection[date], written: Mapping[str, date]) -> bool:
    """As when Excel opens a CSV of another country: 01/02 becomes the wrong date, and 13/02 stays text."""
    could_be_swapped = any(each.day != each.month for each in stored) and all(each.day <= 12 for each in stored)
    return could_be_swapped and bool(written) and all("/" in text and each.day > 12 for text, each in written.items())


def _others(counts: Counter[Cell]) -> Typing | None:
    truths: dict[Cell, str] = {
        cell: shown(cell)
        for cell in counts
        if isinstance(cell, bool) or cell in {"TRUE", "FALSE", "true", "false", "True", "False"}
    }
    if truths and len(truths) == len(counts):
        return _typed("BOOLEAN", counts, truths, [])
    times: dict[Cell, str] = {cell: shown(cell) for cell in counts if isinstance(cell, time | timedelta)}
    if _is_mostly(counts, times):
        sql_type = "INTERVAL" if any(isinstance(cell, timedelta) for cell in times) else "TIME"
        return _typed(sql_type, counts, times, ["is summed as hours by sum(epoch(…)) / 3600."])
    if counts and all(read_clock(shown(cell)) is not None for cell in counts):
        note = f"stays text, since {next(iter(counts))!r} can be a time of day or a duration."
        return Typing(notes=[f"{note} If it starts with hours, sum(epoch(…::INTERVAL)) / 3600 sums them."])
    if counts[NO_VALUE]:
        return Typing(notes=[f"has {counts[NO_VALUE]:,} formulas that were saved without their results."])
    return None
