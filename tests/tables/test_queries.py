"""What SQL may do, and what comes of it."""

import base64
from io import BytesIO
from xml.etree.ElementTree import fromstring

import pytest
from django.utils import translation
from python_calamine import CalamineWorkbook

from agents.runtime.result_tables import ResultTable
from agents.tables import engine
from agents.tables.charts import chart_problem, chart_svg
from agents.tables.queries import run_query
from agents.tools.builtin.tables import Query, query_tables
from tests.tables.samples import Read

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def table():
    return Read("region,year,amount\nNorth,2025,1\nNorth,2026,2\nSouth,2026,4\n")


def files(answer):
    return {name: base64.b64decode(data) for name, _, data in answer["files"]}


@pytest.mark.parametrize(
    "sql",
    [
        "from read_csv('{folder}/other.csv')",
        "from '{folder}/other.csv'",
        "from read_text('{folder}/other.csv')",
        "from glob('{folder}/*')",
        "copy t to '{folder}/new.csv'",
        "attach '{folder}/new.db'",
        "set enable_external_access = true",
        "select 1; select 2",
        "delete from t",
    ],
)
def test_nothing_but_reading_the_tables_is_allowed(table, tmp_path, sql):
    (tmp_path / "other.csv").write_text("word\nunrelated\n")
    assert list(table.answer(sql.format(folder=tmp_path))) == ["error"]
    assert [path.name for path in tmp_path.iterdir()] == ["other.csv"]


@pytest.mark.parametrize(
    ("sql", "first"),
    [
        ("select sum(amount) from t where region != 'é;'; -- all", ["7"]),
        ("pivot t on year using sum(amount) order by region", ["North", "1", "2"]),
        ("select 0.1::double + 0.2, 7 / 2, null", ["0.3", "3.5", None]),
        ("select amount as a, year as a from t order by amount desc", ["4", "2026"]),
        ("show tables", ["t"]),
    ],
)
def test_queries(table, sql, first):
    assert list(table.answer(sql)["table"]["rows"][0]) == first


def test_columns_keep_their_names():
    assert Read('"say ""hi""",2026,a,A\nx,1,2,3\n').answer("from t")["table"]["columns"] == (
        'say "hi"',
        "2026",
        "a",
        "A_2",
    )


def test_a_result_stops_at_the_limit_of_rows_and_says_so(table, monkeypatch):
    monkeypatch.setattr(engine, "MAX_ROWS", 2)
    result = table.answer("from t")["table"]
    assert (result["row_count"], result["has_more"]) == (2, True)


def test_a_query_stops_at_the_limit_of_memory(table, monkeypatch):
    monkeypatch.setattr("agents.files.tables.sql.MEMORY_MEGABYTES", 16)
    assert "memory" in table.answer("select list(range) from range(50000000)")["error"]


def test_a_query_stops_at_the_limit_of_time(table, monkeypatch):
    monkeypatch.setattr("agents.files.isolation.RUN_SECONDS", 0.1)
    result = run_query("select sum(range) from range(1000000000000)", None, table.tables, table.content.parquets)
    assert result.outcome == "error" and "Make it simpler" in result.text


def test_a_mistake_comes_back_with_what_is_needed_to_mend_it(no_processes):
    table = Read("name;weight\nRope;1.250\n")
    result = run_query("select sum(weight) from t", None, table.tables, table.content.parquets)
    assert result.outcome == "error" and '"weight" VARCHAR' in result.text and "can mean 1.250 or 1250" in result.text


def test_text_stays_text_in_a_spreadsheet(table):
    saved = files(table.answer("""select '=1+1' as "@a", -5 as b, '007' as c, 110101199003074517 as d"""))
    assert saved["result.csv"].decode("utf-8-sig").split() == ["'@a,b,c,d", "'=1+1,-5,007,110101199003074517"]
    sheet = CalamineWorkbook.from_filelike(BytesIO(saved["result.xlsx"])).get_sheet_by_index(0, load_merged_cells=False)
    assert sheet.to_python()[1] == ["=1+1", -5, "007", "110101199003074517"]


def result(chart, kind, *rows):
    return ResultTable(columns=("<x>", "y"), kinds=(kind, "number"), rows=rows, row_count=len(rows), chart=chart)


def test_bars_start_at_zero_and_labels_stay_text():
    svg = fromstring(chart_svg(result("bar", "text", ("</svg>\x00", "30"), ("b", "-10"), ("c", None))))
    (up, up_width), (down, down_width), (_, nothing) = (
        (float(bar.get("x")[:-1]), float(bar.get("width")[:-1])) for bar in svg.iter(f"{SVG}rect")
    )
    assert (down, down_width, up_width, nothing) == (0, up, pytest.approx(3 * up), 0)
    assert "</svg> " in svg.itertext()


def test_a_line_follows_time_and_breaks_at_a_gap():
    rows = [("2026-01-05", "4"), ("2026-01-01", "0"), ("2026-01-02", "2"), ("2026-01-03", None)]
    line = next(fromstring(chart_svg(result("line", "date", *rows))).iter(f"{SVG}path"))
    assert line.get("d") == "M0.0 1000.0L250.0 500.0M1000.0 0.0"


@pytest.mark.parametrize("chart", ["bar", "line", "scatter"])
@pytest.mark.parametrize("values", [["0"], ["5", "5"], ["1e-300", "inf"], ["1e+99", "-0.001"], ["nan", "1"]])
def test_odd_figures_can_be_drawn(chart, values):
    table = result(chart, "number", *((str(place), value) for place, value in enumerate(values)))
    assert not chart_problem(chart, table)
    positions = [value for each in fromstring(chart_svg(table)).iter() for value in each.attrib.values()]
    assert not [value for value in positions if "nan" in value or "inf" in value]


@pytest.mark.parametrize(
    ("chart", "kind", "rows", "told"),
    [
        ("scatter", "text", [("a", "1")], "numbers or dates"),
        ("bar", "text", [("a", "1")] * 61, "60 rows at most"),
        ("line", "text", [("a", "1"), ("a", "2")], "one row for each"),
        ("line", "number", [("1", None)], "no values"),
    ],
)
def test_a_result_that_cannot_be_drawn(chart, kind, rows, told):
    assert told in chart_problem(chart, result(chart, kind, *rows))


async def test_the_file_of_a_chart_is_titled_in_the_user_s_language(table):
    async def load_rows(_tables):
        return table.content.parquets

    with translation.override("zh-hans"):
        answer = await query_tables(table.tables, load_rows).run(Query(sql="select region, amount from t", chart="bar"))
    assert "柱状图" in answer.files[-1].data.decode()
