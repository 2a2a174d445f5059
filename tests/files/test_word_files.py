from io import BytesIO

import pytest
from docx import Document

from agents.files.numerals import numeral
from agents.files.office import archive
from tests.files.office_samples import chart, lines, omissions, paragraph, run, word_xml
from tests.files.samples import cause, docx, png


def level(depth, pattern, number_format="decimal", more=""):
    return (
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{number_format}"/>'
        f'<w:lvlText w:val="{pattern}"/>{more}</w:lvl>'
    )


def numbering(*levels):
    """Lists 1 and 2 are alike, and 3 starts again."""
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>'
    return f'<w:abstractNum w:abstractNumId="0">{"".join(levels)}</w:abstractNum>' + "".join(
        f'<w:num w:numId="{list_id}"><w:abstractNumId w:val="0"/>{override}</w:num>'
        for list_id, override in ((1, ""), (2, ""), (3, restart))
    )


def item(text, depth=0, list_id=1, more=""):
    return paragraph(text, f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{list_id}"/></w:numPr>{more}')


def cell(text, properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{text if text.startswith('<w:p>') else paragraph(text)}</w:tc>"


def row(*cells, properties=""):
    return f"<w:tr><w:trPr>{properties}</w:trPr>{''.join(c if c.startswith('<') else cell(c) for c in cells)}</w:tr>"


def table(*rows):
    return f"<w:tbl>{''.join(rows)}</w:tbl>"


def field(instruction, result=None, form=""):
    shown = "" if result is None else f'<w:r><w:fldChar w:fldCharType="separate"/></w:r>{run(result)}'
    return (
        f'<w:r><w:fldChar w:fldCharType="begin">{form}</w:fldChar></w:r>'
        f'<w:r><w:instrText>{instruction}</w:instrText></w:r>{shown}<w:r><w:fldChar w:fldCharType="end"/></w:r>'
    )


def test_headers_headings_paragraphs_and_tables_come_in_order():
    document = Document()
    document.sections[0].header.paragraphs[0].text = "Draft"
    document.sections[0].first_page_header.paragraphs[0].text = "Switched off"
    document.sections[0].footer.paragraphs[0].text = "Acme"
    document.add_heading("季度报告", 2)
    grid = document.add_table(3, 3)
    for each, texts in zip(grid.rows, [("Region", "Q1", "Q2"), ("North", "", "a|b"), ("", "3", "4")], strict=True):
        for place, text in zip(each.cells, texts, strict=True):
            place.text = text
    grid.cell(1, 0).merge(grid.cell(2, 0))
    grid.cell(2, 2).add_paragraph("est.")
    document.add_paragraph("# of staff")
    document.add_paragraph("Step", "List Number")
    document.add_paragraph("Point", "List Bullet")
    assert lines(docx(document)) == [
        "[Header] Draft",
        "## 季度报告",
        "| Region | Q1 | Q2 |",
        "| North |  | a\\|b |",
        "| North | 3 | 4<br>est. |",
        "\\# of staff",
        "1. Step",
        "- Point",
        "[Footer] Acme",
    ]


def test_clauses_have_the_numbers_that_word_shows():
    body = [
        item("Goods"),
        item("Packing", 1),
        item("Boxes", 2),
        item("<w:del/>", more="<w:rPr><w:del/></w:rPr>"),
        paragraph("Between"),
        item("Payment", list_id=2),
        item("Late fees", 1),
        item("Interest", 2),
        item("No number", list_id=0),
        item("Annex", list_id=3),
        item("Prices", list_id=3),
    ]
    levels = level(0, "Article %1", "upperRoman"), level(1, "%1.%2", more="<w:isLgl/>"), level(2, "(%3)", "lowerLetter")
    assert lines(word_xml("".join(body), numbering=numbering(*levels))) == [
        "Article I Goods",
        "  1.1 Packing",
        "    (a) Boxes",
        "Between",
        "Article II Payment",
        "  2.1 Late fees",
        "    (a) Interest",
        "No number",
        "Article I Annex",
        "Article II Prices",
    ]


def test_headings_are_numbered_through_their_styles_and_a_long_clause_is_no_heading():
    styles = (
        '<w:style w:styleId="1"><w:name w:val="heading 1"/><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr>'
        '</w:style><w:style w:styleId="2"><w:name w:val="heading 2"/><w:basedOn w:val="1"/></w:style>'
    )
    levels = level(0, "第%1章", "chineseCounting"), level(1, "%2.", more='<w:pStyle w:val="2"/>')
    clause = "条款" * 150
    body = "".join(paragraph(text, f'<w:pStyle w:val="{at}"/>') for at, text in ((1, "总则"), (2, "范围"), (2, clause)))
    data = word_xml(body, styles=styles, numbering=numbering(*levels))
    assert lines(data) == ["# 第一章 总则", "## 1. 范围", f"  2. {clause}"]


@pytest.mark.parametrize(
    ("style", "written"),
    [
        ("一", {10: "十", 12: "十二", 20: "二十", 105: "一百零五", 110: "一百一十", 1001: "一千零一"}),
        ("I", {4: "IV", 49: "XLIX", 1994: "MCMXCIV", 0: "0"}),
        ("a", {26: "z", 28: "bb", 10**9: "1000000000"}),
        ("1st", {2: "2nd", 12: "12th", 23: "23rd"}),
        ("①", {20: "⑳", 21: "21"}),
    ],
)
def test_numerals(style, written):
    assert {number: numeral(number, style) for number in written} == written


def test_a_column_of_running_numbers_is_not_empty():
    rows = [row(cell(item("")), name) for name in ("Rope", "Sails")]
    assert lines(word_xml(table(*rows), numbering=numbering(level(0, "%1")))) == ["| 1 | Rope |", "| 2 | Sails |"]


def test_figures_stay_in_their_columns_and_are_given_once():
    body = table(
        row("Item", "Q1", "Q2"),
        row("Rent", cell("100", '<w:gridSpan w:val="2"/>')),
        row("Gone", "5", "5", properties="<w:del/>"),
        row("Gas", cell("70", '<w:vMerge w:val="restart"/>'), "1"),
        row(cell("", "<w:vMerge/>"), "2", properties='<w:gridBefore w:val="1"/>'),
    )
    assert lines(word_xml(body)) == ["| Item | Q1 | Q2 |", "| Rent | 100 | ← |", "| Gas | 70 | 1 |", "|  | ↑ | 2 |"]


def test_a_table_inside_a_table_stays_in_its_cell_unless_the_outer_is_only_a_frame():
    holder = cell(paragraph("Sizes") + table(row("S", "4"), row("M", "5")))
    assert lines(word_xml(table(row("Item", "Price"), row("Rope", holder))))[1] == "| Rope | Sizes<br>S; 4<br>M; 5 |"
    assert lines(word_xml(table(row("Rope", holder)))) == ["Rope", "Sizes", "| S | 4 |", "| M | 5 |"]


def test_tracked_changes_read_as_accepted():
    changes = (
        f"<w:moveFrom>{run('today')}</w:moveFrom>{run('Pay ')}<w:del><w:r><w:delText>10</w:delText></w:r></w:del>"
        f"<w:ins>{run('20 ')}</w:ins>"
    )
    body = paragraph(changes, "<w:rPr><w:del/></w:rPr>") + paragraph(f"<w:moveTo>{run('today')}</w:moveTo>")
    assert lines(word_xml(body)) == ["Pay 20 today"]


def test_text_boxes_and_content_controls_are_read_once():
    box = f"<w:drawing><w:txbxContent>{paragraph('Boxed')}</w:txbxContent></w:drawing>"
    both = f"<mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></mc:AlternateContent>"
    control = f"<w:sdt><w:sdtContent>{paragraph('Chosen')}</w:sdtContent></w:sdt>"
    body = paragraph(f"{run('Be')}<w:r>{both}</w:r>{run('side')}") + control
    assert lines(word_xml(body)) == ["Beside", "Boxed", "Chosen"]


RAISED, LOWERED = '<w:vertAlign w:val="superscript"/>', '<w:vertAlign w:val="subscript"/>'


@pytest.mark.parametrize(
    ("runs", "text"),
    [
        (f"{run('3')}<w:r><w:noBreakHyphen/></w:r>{run('5 days')}", "3-5 days"),
        (run("1", "<w:strike/>") + run("00", "<w:dstrike/>") + run("80", '<w:strike w:val="0"/>'), "~~100~~80"),
        (run("10") + run("6", RAISED) + run(" and 2") + run("-1", RAISED), "10^6 and 2^(-1)"),
        (run("1") + run("st", RAISED) + run(" CO") + run("2", LOWERED) + run(" 1") + run("2", LOWERED), "1st CO2 1_2"),
        (
            run("10") + run("6", '<w:position w:val="8"/>') + run(" lined up", '<w:position w:val="8"/>'),
            "10^6 lined up",
        ),
        (run("5 ") + run("m", '<w:rFonts w:ascii="Symbol"/>') + run("g"), "5 μg"),
        ('<w:r><w:sym w:font="Symbol" w:char="F0A3"/><w:sym w:font="Wingdings" w:char="F0FC"/></w:r>', "≤✓"),
        (f'<w:hyperlink r:id="hyperlink">{run("Terms")}</w:hyperlink>', "[Terms](https://example.org/terms)"),
        (field(' HYPERLINK "https://example.org/a" ', "here"), "[here](https://example.org/a)"),
        (run("See ") + field(r" REF _Ref1 \r ", "2.1"), "See 2.1"),
        (field("FORMCHECKBOX", form="<w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData>") + run("Yes"), "☒Yes"),
    ],
)
def test_formatting_that_changes_the_meaning_is_kept(runs, text):
    assert lines(word_xml(paragraph(runs))) == [text]


def test_a_field_that_is_never_closed_hides_nothing_after_its_paragraph():
    assert lines(word_xml(paragraph('<w:r><w:fldChar w:fldCharType="begin"/></w:r>') + paragraph("Rest"))) == ["Rest"]


def test_a_large_first_letter_belongs_to_its_word():
    assert lines(word_xml(paragraph("O", '<w:framePr w:dropCap="drop"/>') + paragraph("nce"))) == ["Once"]


def test_equations_keep_their_operators():
    def math(**parts):
        return "".join(f"<m:{tag}><m:r><m:t>{text}</m:t></m:r></m:{tag}>" for tag, text in parts.items())

    equation = (
        f'<m:nary><m:naryPr><m:chr m:val="∑"/></m:naryPr>{math(sub="k=1", sup="9", e="k")}</m:nary>'
        f"<m:f>{math(num='1', den='2')}</m:f><m:rad>{math(deg='', e='x')}</m:rad>"
        f'<m:d><m:dPr><m:begChr m:val="["/></m:dPr>{math(e="0,1")}</m:d>'
    )
    assert lines(word_xml(paragraph(f"<m:oMath>{equation}</m:oMath>"))) == [r"$∑_{k=1}^{9} k\frac{1}{2}\sqrt{x}[0,1)$"]


def test_notes_and_comments_follow_their_paragraph():
    first = (
        f'{run("Pay ")}<w:commentRangeStart w:id="4"/>{run("100")}<w:r><w:commentReference w:id="4"/></w:r>'
        '<w:r><w:footnoteReference w:id="7"/><w:endnoteReference w:id="7"/></w:r>'
    )
    data = word_xml(
        paragraph(first) + paragraph("Next"),
        comments=f'<w:comment w:id="4" w:author="Ann">{paragraph("Too high")}</w:comment>',
        footnotes=f'<w:footnote w:id="7">{paragraph("Net")}</w:footnote>',
        endnotes=f'<w:endnote w:id="7">{paragraph("In euros")}</w:endnote>',
    )
    assert lines(data) == [
        "Pay 100[^1][^i]",
        '[Comment by Ann on "100"] Too high',
        "[^1]: Net",
        "[^i]: In euros",
        "Next",
    ]


def test_a_chart_gives_its_figures():
    body = paragraph('<w:r><w:drawing><c:chart r:id="chart"/></w:drawing></w:r>')
    data = word_xml(body, chart=chart(["North", "South"], Rope=[4.3, 2]))
    assert lines(data) == ["[Chart] Sales", "|  | Rope |", "| North | 4.3 |", "| South | 2 |"]


def test_what_is_not_read_is_named():
    embedded = '<w:object><v:shape><v:imagedata r:id="x"/></v:shape><o:OLEObject ProgID="Excel.Sheet.12"/></w:object>'
    runs = f'{run("10")}{run("77", "<w:vanish/>")}<w:r><w:sym w:font="Marlett" w:char="F061"/>{embedded}</w:r>'
    data = word_xml(paragraph(runs))
    assert lines(data) == ["10�[file, not read: Excel.Sheet.12]"]
    assert omissions(data) == {"hidden_text": "2", "characters": "1", "embedded_files": "Excel.Sheet.12"}


def test_pictures_are_marked_and_a_document_of_pictures_is_a_scan():
    document = Document()
    assert cause(docx(document)) == "no_text"
    document.add_picture(BytesIO(png()))
    assert cause(docx(document)) == "scan"
    document.add_paragraph("Figure 1")
    assert lines(docx(document)) == ["[picture, not read]", "Figure 1"]
    assert omissions(docx(document)) == {"pictures": "1"}


def test_a_file_that_unpacks_past_the_limits_is_refused(monkeypatch):
    monkeypatch.setattr(archive, "MAX_TAGS", 1000)
    monkeypatch.setattr(archive, "MAX_XML_BYTES", 100_000)
    assert cause(word_xml("<w:p/>" * 600, styles="<w:style/>" * 600)) == "too_complex"
    assert cause(word_xml(" " * 100_001)) == "too_complex"
    assert cause(word_xml(table(row("a", cell("b", '<w:gridSpan w:val="999999999"/>'))))) == "too_complex"
    assert cause(word_xml(paragraph("&a;"), doctype='<!DOCTYPE d [<!ENTITY a "b">]>')) == "damaged"


def test_a_ticked_bullet_an_unfilled_field_and_an_unstored_number_are_told():
    ticked = level(0, "\uf0fe", "bullet", '<w:rPr><w:rFonts w:ascii="Wingdings"/></w:rPr>')
    unfilled = f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{run('0.00')}</w:sdtContent></w:sdt>"
    body = item("Insured") + paragraph(unfilled) + paragraph(field("AUTONUM") + run(" Term"))
    assert lines(word_xml(body, numbering=numbering(ticked))) == ["- ☑ Insured", "[placeholder: 0.00]", "� Term"]


def test_a_merged_amount_in_chinese_numerals_is_given_once():
    rows = row("甲", cell("五百万", '<w:vMerge w:val="restart"/>')), row("乙", cell("", "<w:vMerge/>"))
    assert lines(word_xml(table(*rows))) == ["| 甲 | 五百万 |", "| 乙 | ↑ |"]
