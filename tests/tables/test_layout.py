"""Finding the table among titles, totals and notes."""

import pytest

from tests.files.samples import read
from tests.tables.samples import Read

HEADER = "region,item,amount\n"
BODY = "North,Rope,10\nNorth,Sail,20\nSouth,Oar,5\n"


@pytest.mark.parametrize(
    "text",
    [
        HEADER + BODY,
        "sep=;\n" + (HEADER + BODY).replace(",", ";"),
        (HEADER + BODY).replace(",", "\t"),
        (HEADER + BODY).replace(",", " | "),
        (HEADER + BODY).replace("\n", "\r\r\n"),
        (HEADER + BODY).replace("\n", ",,\n"),
        "Sales 2026\n" + HEADER + BODY,
        "Sales 2026,,\nAll shops,,\n,,\n" + HEADER + BODY,
        "Sales, by region\n" + HEADER + BODY,
        "Account,12345\nPeriod,May\n\n" + HEADER + BODY,
        "Printed:,2026-01-31,\n" + HEADER + BODY,
        HEADER + "\n" + BODY,
        HEADER + BODY.replace("South", ",,\nSouth"),
        HEADER + BODY.replace("South", HEADER + "South"),
        HEADER + BODY + "Total,,35\n",
        HEADER + BODY + "\n,Grand total:,35\n",
        HEADER + BODY + "合计,,35\n",
        HEADER + BODY + ",,35\n",
        HEADER + BODY + "\n,,35\n",
        HEADER + BODY + "Kokku,,35\n",
        HEADER + BODY + "Total,,35\nAverage,,11.67\n",
        HEADER + "Total,,35\n" + BODY,
        HEADER + BODY.replace("South", "North Total,,30\nSouth") + "South Total,,5\nGrand Total,,35\n",
        HEADER + BODY.replace("South", ",,30\nSouth") + ",,5\n,,35\n",
        HEADER + BODY.replace("South", "* North,,30\nSouth") + "* South,,5\n**,,35\n",
        HEADER + BODY.replace("South", "Carried forward,,30\n" + HEADER + "Brought forward,,30\nSouth"),
        HEADER + "Opening balance,,100\n" + BODY + "Closing balance,,135\n",
        HEADER + BODY + ",Net,35\n,VAT,7\n,Gross,42\n",
        HEADER + BODY + "Number of records:,,3\n",
        HEADER + "---,---,---\n" + BODY + "===,===,===\n",
        "Sales,,Page 1\n" + HEADER + BODY.replace("South", "Sales,,Page 2\n" + HEADER + "South"),
        "Sales - page 1\n" + HEADER + BODY.replace("South", "\nSales - page 2\n" + HEADER + "South"),
        HEADER + BODY + "Source: our own books\n",
        HEADER + BODY + "Total,,35\nAll prices are net\n",
        HEADER + BODY + "\nAll prices are net\n",
    ],
)
def test_the_same_table_is_found(text):
    table = Read(text)
    assert list(table.types) == ["region", "item", "amount"] and len(table.tables) == 1
    assert table.rows("select count(*), sum(amount) from t") == [["3", "35"]]


def test_what_is_left_out_is_quoted():
    table = Read("In euros\n" + HEADER + BODY + "Total,,99\n\nAll prices are net\n")
    assert table.content.tables[0].lines == ["In euros", "All prices are net"]
    assert "row 6 (Total | 99)" in table.notes and "do not add up" in table.notes


@pytest.mark.parametrize(
    ("text", "count", "total"),
    [
        ("firm,amount\nShell,10\nTotal,7\nBP,5\n", "3", "22"),
        ("firm,land,amount\nShell,UK,10\nBP,UK,5\nTotal,FR,7\n", "3", "22"),
        ("firm,amount\nShell,10\nBP,5\nTotal,7\n", "3", "22"),
        ("land,sex,amount\nA,M,1\nA,F,2\nA,Total,3\nB,M,1\nB,F,1\nB,Total,3\n", "6", "11"),
        ("name,amount\nAda,1\n\nBo,2000\nCy,4\n", "3", "2005"),
        ("film,amount\nAlien,10\nUp,5\nTotal Recall,7\n", "3", "22"),
        ("name,amount\nAda,1\nBo,2\nCy,3\nDi,6\n", "4", "12"),
        ("name,amount\nAda,1\nBo,2\nCy,\n", "3", "3"),
        ("name,amount\nAda,1\nBo,2\nMax,4\n", "3", "7"),
        ("name,amount\nAda,soon\nBo,2\nCy,4\n", "3", "6"),
        ("name,amount\nAda,1\nBo,2\n\nCy,pending\nDi,4\n", "4", "7"),
        ("name,amount\nAda,1\nBo,1\n,5\n", "3", "7"),
        ("day,payee,memo,amount\n2026-01-03,Aldi,food,20\n2026-01-04,Total,,45\n2026-01-05,Lidl,food,1\n", "3", "66"),
        ("day,text,memo,amount\n2026-01-03,Aldi,a,20\n2026-01-04,Übertrag,,45\n2026-01-05,New Balance,,1\n", "3", "66"),
        ("day,text,memo,amount\n2026-01-03,Aldi,a,50\n2026-01-04,Lidl,b,50\n2026-01-05,Rent,,100\n", "3", "200"),
        ("day,ref,amount\n2026-01-03,11,20\n2026-01-04,Total Wine,45\n2026-01-05,12,1\n", "3", "66"),
        (HEADER + BODY + "Total,,35\nWest,,4\n", "4", "39"),
        ("payee,memo,amount\nTotal Wine,,45\nAldi,food,20\nLidl,food,1\n", "3", "66"),
        ("firm,amount\nTotal,900\nShell,100\nBP,50\n", "3", "1050"),
        ("item,shop,n,amount\nMilk,A,1,2\nJam,A,1,3\nColgate Total,A,2,7\nEggs,B,1,4\n", "4", "16"),
        ("name,n,amount\nAda,1,10\nBo,1,20\n,2,7\n", "3", "37"),
        ("name,team,amount\nAda,IT,1\nBo,IT,2\n\nCy,HR,on leave\nDi,HR,4\nEd,HR,8\n", "5", "15"),
        ("item,n,amount\nCustomer:,Ada,\nRope,1,10\nSail,2,20\n\nCustomer:,Bo,\nOar,1,5\nRope,1,6\n", "6", "41"),
        ("amount\n1,25\n2,50\n", "2", "3.75"),
    ],
)
def test_rows_that_only_look_special_are_kept(text, count, total):
    assert Read(text).rows("select count(*), sum(amount) from t") == [[count, total]]


@pytest.mark.parametrize(
    "rows",
    [
        "North,30 Rope,10 Sail,20 South,37 Rope,33 Oar,4 Total,67",  # a pivot table
        "Jan,10 Feb,20 Q1,30 Apr,33 May,4 Q2,37 Year,67",
        "North_total,30 A,10 B,20 South_total,37 C,33 D,4",
        "A,10 Total_North,10 B,20 C,33 D,4 Total_South,57 Total,67",
        "A,10 B,20 Total_North,31 C,33 D,4 Total_South,36 Total,68",  # each is rounded
    ],
)
def test_groups_are_told_by_their_figures(rows):
    table = Read("name,amount\n" + rows.replace(" ", "\n").replace("_", " "))
    assert table.rows("select count(*), sum(amount) from t") == [["4", "67"]]


@pytest.mark.parametrize(
    ("text", "cautions"),
    [
        (HEADER + BODY + "Total,,35\n", ["totals"]),
        (HEADER + BODY + "Total,,99\n", ["totals", "unequal_totals"]),
        ("firm,amount\nShell,10\nTotal,7\nBP,5\n", ["possible_totals"]),
        (BODY, ["no_header"]),
        (HEADER + BODY + "West,Oar,about 4\n", ["non_numbers"]),
        ("Rent,2000\nFood,300\nCar,150\n", ["figure_header"]),
    ],
)
def test_the_user_is_told_of_each_guess(text, cautions):
    assert [note.caution for note in Read(text).content.tables[0].notes] == cautions


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a,A,,a\nx,1,2,3\n", ["a", "A_2", "column_3", "a_3"]),
        ("region,2025,2026\nNorth,1,2\nSouth,3,4\n", ["region", "2025", "2026"]),
        (",2025,,2026,\nregion,Q1,Q2,Q1,Q2\nNorth,1,2,3,4\n", ["region", "2025 Q1", "2025 Q2", "2026 Q1", "2026 Q2"]),
        ("item,weight,price\n,kg,EUR\nRope,1,2\nOar,3,4\n", ["item", "weight kg", "price EUR"]),
        (",amount\nNorth,10\nSouth,20\n", ["column_1", "amount"]),
        ("item,n,,buyer,paid\nRope,1,,Ada,2\nOar,2,,Bo,3\nTotal,3,,,\n", ["item", "n", "buyer", "paid"]),
        (
            "id,n,day,year,sum\n,pcs,,,EUR\n1,2,2026-01-01,2026,3\n2,3,2026-01-02,2026,4\n",
            ["id", "n pcs", "day", "year", "sum EUR"],
        ),
        ("region,2026\nNorth,1\nSouth,3\n", ["region", "2026"]),
        ("unit,202612,202701\nIT,1,2\nHR,3,4\n", ["unit", "202612", "202701"]),
        ("unit,11,12,1,2\nIT,5,6,7,9\nHR,3,4,0,1\n", ["unit", "11", "12", "1", "2"]),
        ("unit,2019,2024,2025\nIT,1,2,3\nHR,3,4,5\n", ["unit", "2019", "2024", "2025"]),
        ("10,50\n5,00\n", ["column_1"]),
        ("North,10\nSouth,20\n", ["column_1", "column_2"]),
        ("Staff list\nname,city\nAda,Oslo\nBo,Rome\n", ["name", "city"]),
        ('"say ""hi""","two\nlines"\nx,1\n', ['say "hi"', "two lines"]),
    ],
)
def test_names_of_columns(text, names):
    table = Read(text)
    assert list(table.types) == names == [row[0] for row in table.rows("describe t")]


@pytest.mark.parametrize(
    "text",
    [
        "item,n\nRope,1\nOar,2\n\nname,n\nAda,30\nBo,40\nCy,50\n",
        "Plan\nitem,n\nRope,1\nOar,2\n\nActual\nitem,n\nRope,30\nOar,40\nSail,50\n",
        "item,n,,name,n\nRope,1,,Ada,30\nOar,2,,Bo,40\n,,,Cy,50\n",
    ],
)
def test_two_tables_on_one_sheet(text):
    assert Read(text).rows("select (select sum(n) from t), (select sum(n) from t_2)") == [["3", "120"]]


def test_an_empty_cell_is_null_beside_quoted_ones():
    assert Read('name,n\n"a, ""b""",1\n,5\nc,2\n').rows("select name from t") == [['a, "b"'], [None], ["c"]]


def test_many_totals_stay_in_reach():
    table = Read(HEADER + "".join(f"R{n},Rope,{n}\nR{n},Oar,1\nR{n} total,,{n + 1}\n" for n in range(1, 7)))
    assert table.rows("select (select sum(amount) from t), sum(amount), count(*) from t_totals") == [["27", "27", "6"]]


def test_broken_rows_are_named():
    assert "more cells than the header: 3" in Read(HEADER + "North,Rope,10\nNorth,Sail,1,200\nSouth,Oar,5\n").notes
    assert "quotation mark in row 2" in Read(HEADER + BODY.replace("Rope", '"Rope')).notes


def test_for_a_knowledge_base_each_row_names_its_columns():
    text = read(f"Sales\n{HEADER}{BODY}Total,,35\n".encode(), ".csv").text
    assert text.splitlines()[::4] == ["Sales", "- region: Total; amount: 35"]


def test_prose_with_a_tab_is_not_a_table():
    assert not read(b"Dear Ada,\n\tthank you.\n", ".txt", for_chat=True).tables
