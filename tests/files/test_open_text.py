from tests.files.office_samples import lines, omissions, part
from tests.files.samples import cause, zipped


def odt(body, styles="", pages="", parts=None, fonts=""):
    shared = f"<office:styles>{styles}</office:styles><office:master-styles>{pages}</office:master-styles>"
    shared += f"<office:font-face-decls>{fonts}</office:font-face-decls>"
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.text",
            "content.xml": part("office:content", f"<office:body><office:text>{body}</office:text></office:body>"),
            "styles.xml": part("office:document-styles", shared),
        }
        | (parts or {})
    )


def p(text):
    return f"<text:p>{text}</text:p>"


def levels(tag):
    return "".join(
        f'<text:{tag} text:level="{at}" style:num-format="1" style:num-suffix="." text:display-levels="{at}"/>'
        for at in (1, 2)
    )


def look(name, properties):
    return f'<style:style style:family="text" style:name="{name}"><style:text-properties {properties}/></style:style>'


def test_headings_and_lists_have_their_numbers():
    def items(*inner, attributes='text:style-name="L"'):
        return f"<text:list {attributes}>{''.join(f'<text:list-item>{x}</text:list-item>' for x in inner)}</text:list>"

    styles = (
        f"<text:outline-style>{levels('outline-level-style')}</text:outline-style>"
        f'<text:list-style style:name="L">{levels("list-level-style-number")}</text:list-style>'
    )
    body = (
        '<text:h text:outline-level="1">Terms</text:h><text:h text:outline-level="2">Goods</text:h>'
        + items(p("A"), p("B") + items(p("C"), attributes=""))
        + p("Between")
        + items(p("D"), attributes='text:style-name="L" text:continue-numbering="true"')
        + items(p("Anew"))
    )
    expected = ["# 1. Terms", "## 1.1. Goods", "1. A", "2. B", "  2.1. C", "Between", "3. D", "1. Anew"]
    assert lines(odt(body, styles)) == expected


def test_formatting_notes_comments_and_changes():
    styles = look("S", 'style:text-line-through-style="solid"') + look("R", 'style:text-position="super 58%"')
    note = f"<text:note-citation>1</text:note-citation><text:note-body>{p('Net')}</text:note-body>"
    remark = f"<office:annotation><dc:creator>Ann</dc:creator><dc:date>2024</dc:date>{p('Why?')}</office:annotation>"
    body = f"<text:tracked-changes><text:deletion>{p('Gone')}</text:deletion></text:tracked-changes>" + p(
        f'<text:span text:style-name="S">100</text:span>80<text:note>{note}</text:note><text:s/>a{remark} '
        '<text:a xlink:href="https://example.org/m">m<text:span text:style-name="R">2</text:span></text:a>'
    )
    page = f'<style:master-page style:name="Standard"><style:footer>{p("Acme")}</style:footer></style:master-page>'
    assert lines(odt(body, styles, page)) == [
        "~~100~~80[^1] a [m^2](https://example.org/m)",
        "[^1]: Net",
        "[Comment by Ann] Why?",
        "[Footer] Acme",
    ]


def row(*cells, attributes=""):
    inner = "".join(f"<table:table-cell {span}>{p(text)}</table:table-cell>" for text, span in cells)
    return f"<table:table-row {attributes}>{inner}</table:table-row>"


def test_tables_with_merged_and_repeated_cells():
    head = row(("Item", ""), ("Q", 'table:number-columns-repeated="2"'))
    rent = row(("Rent", ""), ("100", 'table:number-columns-spanned="2"'))
    body = f"<table:table><table:table-header-rows>{head}</table:table-header-rows>{rent}</table:table>"
    assert lines(odt(body)) == ["| Item | Q | Q |", "| Rent | 100 | ← |"]
    endless = row(("x", ""), attributes='table:number-rows-repeated="999999999"')
    assert cause(odt(f"<table:table>{endless}</table:table>")) == "too_complex"


def test_formulas_and_text_boxes_are_read_and_the_rest_is_named():
    inner = (
        '<draw:object xlink:href="./Formula"/><draw:image/>',
        "<draw:image/><draw:image/>",
        "<draw:object-ole/><draw:image/>",
        f"<draw:text-box>{p('Boxed')}</draw:text-box>",
    )
    body = "".join(p(f'<draw:frame draw:name="Plan">{each}</draw:frame>') for each in inner)
    body += f'<text:section text:display="none">{p("Old")}</text:section>'
    half = "<math><semantics><mfrac><mn>1</mn><mn>2</mn></mfrac><annotation>1 over 2</annotation></semantics></math>"
    data = odt(body, parts={"Formula/content.xml": half})
    assert lines(data) == [r"$\frac{1}{2}$", "[picture, not read]", "[file, not read: Plan]", "Boxed"]
    assert omissions(data) == {"pictures": "1", "embedded_files": "Plan", "hidden_text": "3"}


def test_an_encrypted_text_is_refused_as_such():
    manifest = "<manifest><file-entry><encryption-data/></file-entry></manifest>"
    assert cause(odt("", parts={"META-INF/manifest.xml": manifest, "content.xml": b"\x9c\x01"})) == "encrypted"


def test_a_symbol_font_is_known_under_the_name_that_the_file_gives_it():
    fonts = '<style:font-face style:name="Symbol1" style:font-family="Symbol"/>'
    body = p('5 <text:span text:style-name="S">m</text:span>g')
    assert lines(odt(body, look("S", 'style:font-name="Symbol1"'), fonts=fonts)) == ["5 μg"]
