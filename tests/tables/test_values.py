"""A column gets a type only if its values can be read in one way."""

from decimal import Decimal

import pytest

from tests.tables.samples import Read


def column(*values):
    return Read("name\tv\n" + "".join(f"x\t{value}\n" for value in values))


@pytest.mark.parametrize(
    ("values", "total"),
    [
        (["0.10", "0.20"], "0.30"),
        (["90071992547409.93", "0.01"], "90071992547409.94"),
        (["1,234.50", "1,000", "7"], "2241.50"),
        (["1.234,50", "1.000", "7"], "2241.50"),
        (["1,234,567", "1,000"], "1235567"),
        (["0,125", "1,250"], "1.375"),
        (["1\u202f234,5", "2\xa0000", "3 000"], "6234.5"),
        (["1'234.50", "1’000"], "2234.50"),
        (["12,34,567.00", "1.00"], "1234568.00"),
        (["$1,200.00", "($200.00)", "-$1.50", "$(1.00)", "$ -"], "997.50"),
        (["12,50 €", "−2,00 €", "1,00-"], "9.50"),
        (["100,-", "20,00+", "5,50 -", "( 1,00 )", "▲2"], "111.50"),
        (["12.5%", "50%", "0"], "0.625"),
        (["１２．５", "－２"], "10.5"),
        (["1.5E+3", "2"], "1502"),
    ],
)
def test_numbers_are_summed_exactly(values, total):
    assert column(*values).value("select sum(v) from t") == total
    long = column(*values * 300, "n/a", "")  # which takes a short cut
    assert Decimal(long.value("select sum(v) from t")) == 300 * Decimal(total)


@pytest.mark.parametrize(
    ("values", "told"),
    [
        (["1.234", "5.678", "12"], "can mean 1.234 or 1234"),
        (["1,234", "999"], "can mean 1234 or 1.234"),
        (["1.5", "2,5"], "mixes decimal points and decimal commas"),
        (["$5", "€5"], "mixes units"),
        (["5%", "5"], "mixes units"),
        (["12345678901234567890", "1"], "20 digits"),
        (["01/02/2024", "03/04/2024"], "the day or the month first"),
        (["13/02/2024", "02/13/2024"], "others the month"),
        (["10", "11", "12b"], "'12b'"),
        (["00123", "45678"], ""),
        (["+4917112345678", "+4917112345679"], ""),
        (["1.2.10", "1.3.11"], ""),
        (["12E3", "14E5"], ""),
        (["NA", "NO", "null"], ""),
    ],
)
def test_what_is_doubtful_stays_as_it_was_written(values, told):
    table = column(*values)
    assert table.types["v"] == "VARCHAR" and told in table.notes
    assert table.rows("select v from t") == [[value] for value in values]


def test_another_column_settles_the_decimal_mark():
    table = Read("count;price\n1.200;3,50\n2.000;4,25\n")
    assert table.value("select sum(count) from t") == "3200" and "decimal comma" in table.notes


def test_a_version_among_semicolons_settles_nothing():
    assert Read("count;version\n1.200;1.5\n2.000;2.1\n").types["count"] == "VARCHAR"


def test_long_ids_and_protected_zeros_keep_their_digits():
    assert Read('id,code\n110101199003074517,"=""007"""\n').rows() == [["110101199003074517", "007"]]


@pytest.mark.parametrize(
    ("values", "first"),
    [
        (["2024-02-01"], "2024-02-01"),
        (["01/02/2024", "13/02/2024"], "2024-02-01"),
        (["2/1/24", "2/13/24"], "2024-02-01"),
        (["01.02.2024"], "2024-02-01"),
        (["2024/2/1", "2024年2月3日"], "2024-02-01"),
        (["1-Feb-24", "Feb 3, 2024"], "2024-02-01"),
        (["2/1/2024 12:05 AM", "2/13/2024 1:05:09 PM"], "2024-02-01 00:05:00"),
        (["2024-02-01T01:30:00+02:00"], "2024-01-31 23:30:00"),
    ],
)
def test_dates(values, first):
    table = column(*values)
    assert table.types["v"] in {"DATE", "TIMESTAMP"}
    assert table.rows("select first(v), count(v) from t") == [[first, str(len(values))]]


def test_the_model_is_told_how_to_sum_hours():
    table = Read("who,v\nAda,7:30\nBo,36:15\nTotal,43:45\n")
    assert "sum(epoch(…::INTERVAL)) / 3600" in table.notes
    assert table.value("select sum(epoch(v::INTERVAL)) / 3600 from t") == "43.75"


def test_one_odd_value_far_down_is_named_and_kept():
    values = [str(number) for number in range(3000)]
    values[2700] = "27OO"
    table = column(*values)
    assert table.rows("select sum(v), max(v_text) from t") == [[str(sum(range(3000)) - 2700), "27OO"]]
    assert "'27OO' in row 2702" in table.notes


def test_decimals_and_zeros_far_down_decide_the_type():
    assert column(*range(3000), "0.5").value("select sum(v) from t") == f"{sum(range(3000))}.5"
    assert column(*range(3000), "007").types["v"] == "VARCHAR"
