"""Workbooks: every sheet, with its values as the spreadsheet has them."""

import struct
import zipfile
from datetime import date, datetime
from io import BytesIO
from pathlib import Path

from agents.files.results import Omission
from tests.files.samples import cause, read
from tests.tables.samples import Read, xlsx

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_each_sheet_is_a_table_and_a_page():
    data = xlsx(Stock=[["Item", "Count"], ["Rope", 41]], Empty=[], 员工=[["Name", "Since"], ["Zoë", date(2020, 2, 1)]])
    book = Read(data, ".xlsx")
    assert book.rows("from t_stock, t_员工") == [["Rope", "41", "Zoë", "2020-02-01"]]
    assert "| Rope | 41 |" in book.content.text
    content = read(data, ".xlsx")
    assert [(page.number, page.name) for page in content.pages] == [(1, "Stock"), (3, "员工")]
    assert content.text[content.pages[1].start :].endswith("- Name: Zoë; Since: 2020-02-01")


def test_money_is_decimal_and_text_stays_text():
    rows = [["code", "price", "when"], ["007", 0.1 + 0.2, datetime(2024, 2, 1, 9)], ["010", 1.234, date(2024, 2, 2)]]
    book = Read(xlsx(Sheet1=rows), ".xlsx")
    assert list(book.types.values()) == ["VARCHAR", "DECIMAL(38,3)", "TIMESTAMP"]
    assert book.rows("select min(code), sum(price) from t") == [["007", "1.534"]]


def test_a_table_that_starts_away_from_the_corner_keeps_its_formats_and_hidden_rows():
    def edit(book, sheet):
        sheet.write(3, 2, 501, book.add_format({"num_format": "00000"}))
        sheet.write(3, 3, 0.125, book.add_format({"num_format": "0.0%"}))
        sheet.set_row(4, options={"hidden": True})

    data = xlsx(edit, Sheet1=[[], [], [None, None, "zip", "rate"], [], [None, None, 90210, 0.5]])
    book = Read(data, ".xlsx")
    assert book.rows() == [["00501", "0.125", "false"], ["90210", "0.500", "true"]]
    assert book.content.tables[0].place == "C3:D5"
    assert "zip: 00501; rate: 12.5%" in read(data, ".xlsx").text


def test_currencies_in_formats_are_named_and_not_mixed():
    def edit(book, sheet):
        euros, dollars = (book.add_format({"num_format": each}) for each in ("#,##0.00 [$€-407]", '"$"#,##0_);[Red]0'))
        sheet.write_row("A2", [1.234, 5], euros)
        sheet.write("A3", 1, euros)
        sheet.write("B3", 5, dollars)

    book = Read(xlsx(edit, Sheet1=[["net", "paid"]]), ".xlsx")
    assert book.rows() == [["1.234", "5 €"], ["1.000", "5 $"]]
    assert "net is in €." in book.notes and "mixes units" in book.notes


def test_merged_labels_are_repeated_and_merged_figures_are_not():
    def edit(_book, sheet):
        sheet.merge_range("A1:A2", "Region")
        sheet.merge_range("B1:C1", "Sales")
        sheet.merge_range("A3:A4", "North")
        sheet.merge_range("C3:C4", "")
        sheet.write("C3", 100)

    book = Read(xlsx(edit, Sheet1=[[], [None, "Q1", "Q2"], [None, 1], [None, 2]]), ".xlsx")
    assert list(book.types) == ["Region", "Sales Q1", "Sales Q2"]
    assert book.rows() == [["North", "1", "100"], ["North", "2", None]]


def test_a_formula_gives_its_stored_value_or_its_error():
    def edit(_book, sheet):
        sheet.write_formula("B2", "=6*7", value=42)
        sheet.write_formula("B3", "=1/0", value="#DIV/0!")

    book = Read(xlsx(edit, Sheet1=[["item", "n"], ["a"], ["b"]]), ".xlsx")
    assert book.rows() == [["a", "42", None], ["b", None, "#DIV/0!"]]
    assert "'#DIV/0!' in row 3" in book.notes and not book.content.omissions


def test_a_formula_that_was_never_calculated_is_named_and_is_not_zero():
    book = Read(xlsx(Sheet1=[["item", "n"], ["a", 5], ["b", "=B2*2"]]), ".xlsx")
    assert book.rows("select n from t") == [["5"], [None]]
    assert book.content.omissions == [Omission("formulas", "Sheet1!B3")]


def test_comments_and_text_boxes_are_named():
    def edit(_book, sheet):
        sheet.write_comment("A2", "Disputed")
        sheet.insert_textbox("C2", "In thousands")

    assert Read(xlsx(edit, A=[["n"], [1]]), ".xlsx").content.omissions == [
        Omission("text_boxes", "1"),
        Omission("comments", "1"),
    ]


def test_dates_that_a_spreadsheet_read_only_half_of_stay_text():
    book = Read(xlsx(A=[["day", "n"], [date(2026, 5, 1), 1], ["13/01/2026", 2]]), ".xlsx")
    assert book.types["day"] == "VARCHAR" and "swapped day and month" in book.notes


def test_an_xls_keeps_its_formats_and_hidden_rows_and_names_what_is_not_read():
    book = Read((FIXTURES / "ledger.xls").read_bytes(), ".xls")
    assert book.rows("select zip, net, rate, hours, is_hidden from t") == [
        ["00501", "1234.5", "0.125", "07:30:00", "false"],
        ["90210", "-200.0", "0.500", "25:30:00", "true"],
    ]
    assert "net is in €" in book.notes and "percentages" in book.notes
    assert book.content.omissions == [Omission("comments", "1")]


def test_an_xls_formula_that_was_never_calculated_is_named():
    data = (FIXTURES / "ledger.xls").read_bytes()
    # As a library that cannot calculate stores the result of the sum: an empty text.
    unsummed = data.replace(struct.pack("<d", 1034.5), b"\3\0\0\0\0\0\xff\xff")
    assert Omission("formulas", "Ledger!B4") in Read(unsummed, ".xls").content.omissions


def test_a_hidden_sheet_is_marked():
    data = xlsx(lambda book, _: book.worksheets()[1].hide(), A=[["n"], [1]], Old=[["n"], [2]])
    assert "sheet is hidden" in Read(data, ".xlsx").notes and "Old (hidden)" in read(data, ".xlsx").text


def test_a_sheet_of_too_many_cells_is_refused(monkeypatch):
    monkeypatch.setattr("agents.files.tables.cells.MAX_CELLS", 5)
    assert cause(xlsx(A=[["a", "b"], [1, 2], [3, 4]]), ".xlsx") == "too_many_cells"


def test_opendocument():
    def text(value, more=""):
        return f'<table:table-cell office:value-type="string" {more}><text:p>{value}</text:p></table:table-cell>'

    def number(value):
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    comment = "<office:annotation><text:p>Late</text:p></office:annotation>"
    hours = f'<table:table-cell office:value-type="time" office:time-value="PT25H30M00S">{comment}</table:table-cell>'
    rows = [
        ("", text("region") + text("n") + text("hours")),
        ("", text("North", 'table:number-rows-spanned="2"') + number(1.5) + hours),
        ('table:visibility="filter"', "<table:covered-table-cell/>" + number(2)),
        ("", text("South") + '<table:table-cell table:formula="of:=[.B2]"/>'),
        ('table:number-rows-repeated="1048000"', '<table:table-cell table:number-columns-repeated="1024"/>'),
    ]
    spaces = " ".join(
        f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"' for each in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row {more}>{cells}</table:table-row>" for more, cells in rows)
    with zipfile.ZipFile(output := BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="S">{body}'
            "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    book = Read(output.getvalue(), ".ods")
    assert book.rows("select region, n, is_hidden from t") == [
        ["North", "1.5", "false"],
        ["North", "2.0", "true"],
        ["South", None, "false"],
    ]
    assert book.content.omissions == [Omission("comments", "1"), Omission("formulas", "S!B4")]
    assert book.value("select hours from t") == "25:30:00"


def test_a_web_page_that_is_named_as_a_workbook_is_read_as_text():
    page = b"<table><tr><th>Item</th><th>Count</th></tr><tr><td>Rope</td><td>41</td></tr></table>"
    assert "| Rope | 41 |" in read(page, ".xls", for_chat=True).text
