import pytest

from agents.files import web_page
from tests.files.office_samples import lines, omissions
from tests.files.samples import cause, read


def shown(html):
    return lines(html.encode(), ".html")


def test_a_page_is_read_with_its_structure():
    html = """<title>Handbook</title><nav><a href="/">Home</a></nav>
        <h2>Leave</h2><p>Was <del>100</del>80,<br> 10<sup>6</sup> &amp;
        <a href="https://example.org/a">more</a> <a href="javascript:go()">here</a>
        <ol start=2 type=a><li>Ask<ul><li>early</ul><li value=7>Go</ol>
        <pre># not a heading\n  x = 1</pre><math><msup><mi>x</mi><mn>2</mn></msup></math></html><p>After"""
    assert shown(html) == [
        "# Handbook",
        "## Leave",
        "Was ~~100~~80,",
        "10^6 & [more](https://example.org/a) here",
        "b. Ask",
        "  - early",
        "g. Go",
        *("```", "# not a heading", "  x = 1", "```"),
        "$x^{2}$",
        "After",
    ]


@pytest.mark.parametrize(
    ("label", "encoding", "text"),
    [
        ('<meta charset="windows-1251">', "cp1251", "Цена"),
        ('<META http-equiv=Content-Type content="text/html; charset=iso-8859-1">', "cp1252", "“5 €”"),
        ("<meta charset=gb2312>", "gbk", "朱镕基"),
        ('<?xml version="1.0" encoding="ISO-8859-2"?>', "iso8859-2", "Łódź"),
        ("<meta charset=iso-8859-1>", "utf-8", "Köln"),
        ("<meta charset=utf-16>", "utf-8", "Plain!"),
        ("<meta charset=unicode>", "utf-16", "北京"),
    ],
)
def test_a_declared_charset_is_followed_as_far_as_it_fits(label, encoding, text):
    content = read(f"{label}<p>{text}".encode(encoding), ".htm")
    assert (content.text, content.encoding) == (text, "")


def test_one_broken_character_does_not_spoil_the_rest():
    data = f"<meta charset=utf-8><p>{'北京' * 10}".encode()[:-1]
    assert read(data, ".html").text == "北京" * 9 + "北�"
    assert omissions(data, ".html") == {"characters": "1"}


def test_without_a_charset_the_guess_is_told_and_can_be_overruled():
    data = "<p>Käse aus Köln, süß und würzig".encode("cp1252")
    assert read(data, ".html", language="de").encoding == "cp1252"
    assert read("<p>Цена".encode("cp1251"), ".html", encoding="cp1251").text == "Цена"


def test_scripts_and_hidden_text_are_left_out_but_not_what_a_click_opens():
    html = f"""<style>/* a {{ */ .x, .tab {{ display: none }} .on {{ display: block }} p:odd({{ display: none }}
        @media print {{ p {{ display: none }} }}</style><script>var no</script><!-- no --><template>no</template>
        <p class=x>no<p hidden>no<p style="DISPLAY:none">{"no " * 100}<p class="tab on">One</p>
        <button aria-controls=faq>Why?</button><p id=faq hidden>Two</p><input type=hidden value=no>"""
    assert shown(html) == ["One", "Why?", "Two"]
    assert omissions(html.encode(), ".html") == {"hidden_text": "303"}


def test_figures_that_styles_set_apart_do_not_join():
    html = """<style>.old { text-decoration: line-through } .row { display: flex } i { display: block }</style>
        <p><span class=old>100</span>80<p class=row><b>1</b><b>2</b><p><i>3</i><i>4</i>"""
    assert shown(html) == ["~~100~~80", "1 2", "3", "4"]


def test_tables_keep_their_columns_and_those_for_layout_are_unfolded():
    prices = """<table><caption>Prices</caption><tfoot><tr><td colspan=2>Sum<td>9</tfoot><tr><th>Area<th>Q1<th>Q2
        <tr><td rowspan=0>North<td colspan=2>100<tr><td>1<td>2</table>"""
    assert shown(f"<table><tr><td>Menu<td><h1>Shop</h1>{prices}</table>") == [
        *("Menu", "# Shop", "Prices"),
        "| Area | Q1 | Q2 |",
        "| North | 100 | ← |",
        "| North | 1 | 2 |",
        "| Sum | ← | 9 |",
    ]


def test_a_list_is_lettered_as_its_style_says():
    html = "<style>ol ol { list-style-type: lower-roman }</style><ol><li>Terms<ol><li>One<li>Two</ol></ol>"
    assert shown(html) == ["1. Terms", "  i. One", "  ii. Two"]
    assert shown('<ol style="list-style: none"><li>4.1 Typed</ol>') == ["- 4.1 Typed"]


def test_a_script_that_closes_itself_in_xhtml_swallows_nothing():
    assert lines(b'<html><head><title/><script src="a.js"/></head><body>Text</body></html>', ".xhtml") == ["Text"]


def test_a_page_that_is_exported_as_an_office_file_is_read_as_a_page():
    html = b"<table><tr><td>Rope<td>40</table>"
    packed = b"MIME-Version: 1.0\nContent-Type: text/html\n\n" + html
    assert lines(html, ".xls") == lines(packed, ".doc") == ["| Rope | 40 |"]


def test_tags_that_are_never_closed_lose_nothing():
    assert shown("<div><font>" * 2000 + "End") == ["End"]


def test_pictures_and_frames_are_named():
    html = '<p>Hi <img src=a.png alt="A map"><img src=t.gif width=1 height=1><iframe src="plan.html?x"></iframe>'
    assert shown(html) == ["Hi [picture, not read: A map][file, not read: plan.html]"]
    assert omissions(html.encode(), ".html") == {"pictures": "1", "embedded_files": "plan.html"}


def test_pages_that_cannot_be_read_are_refused_with_the_cause(monkeypatch):
    app = b"<title>App</title><div id=app></div><script>start()</script>"
    assert cause(app, ".html") == "only_code"
    assert cause(app + b"<noscript>You need to enable JavaScript to run this app.</noscript>", ".html") == "only_code"
    assert read(app, ".txt").text == app.decode()
    monkeypatch.setattr(web_page, "MAX_TAGS", 10)
    assert cause(b"<p>a" * 11, ".html") == "too_complex"


def test_a_chat_gets_a_short_page_with_its_code_and_is_told_when_it_does_not():
    def in_chat(html):
        return read(html.encode(), ".html", for_chat=True)

    app = "<div id=app></div><script>retrun</script>"
    assert app in in_chat(app).text
    assert in_chat(f"<p>Hi{app}").text.startswith("Hi\n")
    for page in (f"<p>Hi{app}{' ' * web_page.MAX_CODE_CHARS}", f"<meta name=Generator content=Word><p>Hi{app}"):
        assert (in_chat(page).text, [each.kind for each in in_chat(page).omissions]) == ("Hi", ["page_code"])


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<style>b { float: left }</style><b>120</b><b>45</b>", ["120 45"]),
        ('Room 12<b style="margin-left: 8px">3</b>, 1<b style="margin: 0">00</b>', ["Room 12 3, 100"]),
        ("<link rel=stylesheet href=a.css>$<b class=a>19</b><b class=b>99</b>", ["$19 99"]),
        ('<style>b::before { content: "-" } b:after { content: "%" }</style><b>5</b>', ["-5%"]),
        ("<pre><del>100</del>80  10<sup>3</sup></pre>", ["```", "~~100~~80  10^3", "```"]),
        ("5&nbsp;<span style='font-family:Symbol'>m&nbsp;</span>m <font face=Wingdings>þ</font>", ["5 μ m ☑"]),
        ('<table><tr><td>A<td>B<tr><td style="visibility:hidden">1<td>2</table>', ["| A | B |", "|  | 2 |"]),
        ("<table><tr><td>A<td><img src=i/no.png width=16 height=16></table>", ["| A | [picture, not read: no] |"]),
        ('<style>li:before { content: counters(n, ".") }</style><ol><li><ol><li>A</ol></ol>', ["1.", "  1.1. A"]),
        ("<blockquote>70?<blockquote>80</blockquote></blockquote>No", ["> 70?", "> > 80", "No"]),
        ("<title>Rates 2026</title><h1>Intranet</h1>", ["# Rates 2026", "# Intranet"]),
    ],
)
def test_what_a_page_shows_is_not_changed_by_losing_its_looks(html, expected):
    assert shown(html) == expected


def test_menus_and_short_hidden_labels_are_named():
    html = b"<nav><a href=/>Home</a></nav><p hidden>Was 90<p>Is 80"
    assert omissions(html, ".html") == {"menus": "1", "hidden_text": "6"}
