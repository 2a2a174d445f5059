"""Reports and lists made by chance, whose true sum is known."""

import csv
import io
from datetime import date, timedelta
from decimal import Decimal
from random import Random

import pytest

from tests.tables.samples import Read, xlsx

SEEDS = range(12)
HEADER = ["Customer", "Voucher", "Day", "Count", "Amount"]
CUSTOMERS = ["Shell", "Müller, Söhne", 'The "Anchor"', "Two\nlines", "Eni", "Aldi", "Max"]
NAMESAKES = ["Total", "Total Wine & More", "Colgate Total", "Summa"]
# The delimiter, the form of a date, and what stands for a comma and a point.
COUNTRIES = [(",", "%Y-%m-%d", ",."), (";", "%d.%m.%Y", ".,"), (";", "%d/%m/%Y", "\u202f,"), ("\t", "%m/%d/%Y", "'.")]
NEGATIVES = ["-{}", "({})", "{}-", "−{}"]


def items(chance, count, names):
    def amount():
        return Decimal(chance.randrange(-50_000, 900_000)).scaleb(-2)

    days = [date(2026, 1, 13) + timedelta(chance.randrange(15)) for _ in range(count)]
    return [[chance.choice(names), f"V{chance.randrange(9999)}", day, chance.randint(1, 4), amount()] for day in days]


def total(label, rows):
    return [label, "", "", sum(row[3] for row in rows), sum(row[4] for row in rows)]


def report(chance):
    """Its rows, and the items among them."""
    groups = [items(chance, chance.randint(2, 9), CUSTOMERS) for _ in range(chance.randint(2, 6))]
    groups.insert(chance.randint(0, 2), items(chance, 1, CUSTOMERS))
    label = chance.choice(["Total {}", "{} Ergebnis", "Subtotal", "*", "", "Group {}", "{} 小计"])
    has_pages, has_gaps = chance.random() < 0.5, chance.random() < 0.5
    rows = []
    for number, group in enumerate(groups):
        if number == 0 or (has_pages and number % 2 == 0):
            rows += [["Open items", "", "", "", f"Page {number + 1}" * has_pages], [], HEADER]
        rows += [*group, total(label.format("ABCDEFG"[number]), group), *[[]] * has_gaps]
    every = [row for group in groups for row in group]
    return rows + [total(chance.choice(["Grand Total", "**", "Gesamtsumme"]), every)] * chance.randint(0, 1), every


def statement(chance):
    every = items(chance, chance.choice([8, 30, 600]), CUSTOMERS * 3 + NAMESAKES)
    for row in chance.sample(every, len(every) // 5):
        row[chance.choice([0, 1])] = ""
    preamble = chance.choice([[], [["Account:", "12345"], ["From:", date(2026, 1, 1)], []], [["Statement 2026"]]])
    footer = chance.choice([[], [total("Total", every)], [[], ["Closing balance", "", "", "", Decimal("12.50")]]])
    return [*preamble, HEADER, *every, *footer], every


def saved(chance, rows):
    if chance.random() < 0.25:
        return Read(xlsx(Sheet1=rows), ".xlsx")
    delimiter, day, marks = chance.choice(COUNTRIES)
    negative, currency = chance.choice(NEGATIVES), chance.choice(["", "", " €"])

    def written(cell):
        if isinstance(cell, Decimal):
            text = f"{abs(cell):,}".translate(str.maketrans(",.", marks))
            return (negative.format(text) if cell < 0 else text) + currency
        return cell.strftime(day) if isinstance(cell, date) else cell

    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(map(written, row) for row in rows)
    return Read(text.getvalue())


@pytest.mark.parametrize("make", [report, statement])
@pytest.mark.parametrize("seed", SEEDS)
def test_each_item_is_counted_once(make, seed):
    chance = Random(seed)
    rows, every = make(chance)
    table = saved(chance, rows)
    ((count, amount, last),) = table.rows("select count(*), sum(amount), max(day) from t")
    assert (int(count), Decimal(amount)) == (len(every), sum(row[4] for row in every))
    assert last == str(max(row[2] for row in every)) and "do not add up" not in table.notes
