from tests.files.office_samples import chart, lines, links, omissions, part
from tests.files.samples import cause, read, zipped

SIZE = '<p:sldSz cx="100" cy="100"/>'


def text(words, properties="", look=""):
    return f"<a:p>{properties}<a:r><a:rPr {look}/><a:t>{words}</a:t></a:r></a:p>"


def shape(*paragraphs, role="", attributes=""):
    placeholder = role and f'<p:ph type="{role}"/>'
    body = "".join(each if each.startswith("<") else text(each) for each in paragraphs)
    head = f"<p:nvSpPr><p:cNvPr {attributes}/><p:nvPr>{placeholder}</p:nvPr></p:nvSpPr>"
    return f"<p:sp>{head}<p:txBody>{body}</p:txBody></p:sp>"


def frame(inner):
    return f"<p:graphicFrame><a:graphic><a:graphicData>{inner}</a:graphicData></a:graphic></p:graphicFrame>"


def tree(shapes):
    return f"<p:cSld><p:spTree>{shapes}</p:spTree></p:cSld>"


def deck(*slides, hidden=(), authors="", **related):
    """The slides' files are named against their order. `related` are the insides of parts that the first links to."""
    names = {f"slide{number}": f"s{len(slides) - number}.xml" for number in range(1, len(slides) + 1)}
    order = "".join(f'<p:sldId id="256" r:id="{link}"/>' for link in names)
    parts = links("", officeDocument="ppt/main.xml") | links("ppt/main.xml", **names, commentAuthors="authors.xml")
    parts["ppt/main.xml"] = part("p:presentation", f"<p:sldIdLst>{order}</p:sldIdLst>{SIZE}")
    parts["ppt/authors.xml"] = part("p:cmAuthorLst", authors)
    for number, (name, shapes) in enumerate(zip(names.values(), slides, strict=True), 1):
        parts[f"ppt/{name}"] = part("p:sld", tree(shapes), 'show="0"' if number in hidden else "")
    parts |= links(f"ppt/{names['slide1']}", **{kind: f"{kind}.xml" for kind in related})
    return zipped(parts | {f"ppt/{kind}.xml": part("p:part", inner) for kind, inner in related.items()})


def test_slides_are_pages_with_their_titles_notes_and_comments():
    group = f"<p:grpSp><p:grpSp>{shape('Grouped')}</p:grpSp></p:grpSp>"
    data = deck(
        group + shape("Plan", role="title") + shape("1", role="sldNum"),
        "",
        shape("Spare", role="title"),
        hidden=[3],
        notesSlide=tree(shape("Go slowly", role="body") + shape("1", role="sldNum")),
        slideLayout=tree(shape("Confidential") + shape("Click to add a title", role="title")),
        comments='<p:cm authorId="0"><p:text>Shorter?</p:text></p:cm>',
        authors='<p:cmAuthor id="0" name="Ann"/>',
    )
    assert lines(data) == [
        "[Slide 1]",
        "# Plan",
        "Grouped",
        "[On the template] Confidential",
        "[Speaker's notes] Go slowly",
        "[Comment by Ann] Shorter?",
        "[Slide 3]",
        "# Spare",
        "[This slide is hidden in the show]",
    ]
    content = read(data)
    assert [(page.kind, page.number) for page in content.pages] == [("slide", 1), ("slide", 3)]
    assert content.text[content.pages[1].start :].startswith("[Slide 3]")


def test_lists_have_their_numbers_and_struck_text_its_mark():
    numbered = '<a:pPr><a:buAutoNum type="arabicPeriod" startAt="3"/></a:pPr>'
    lettered = '<a:pPr lvl="1"><a:buAutoNum type="alphaLcParenR"/></a:pPr>'
    items = [text(name, level) for name, level in zip("ABCD", (numbered, lettered) * 2, strict=True)]
    old = text("100", '<a:pPr><a:buChar char="•"/></a:pPr>', 'strike="sngStrike"')
    assert lines(deck(shape(*items, old)))[1:] == ["3. A", "  a) B", "4. C", "  a) D", "- ~~100~~"]


def test_a_merged_figure_is_given_once():
    def row(*cells):
        return f"<a:tr>{''.join(f'<a:tc {span}><a:txBody>{text(t)}</a:txBody></a:tc>' for t, span in cells)}</a:tr>"

    rows = row(("Item", ""), ("Q1", ""), ("Q2", "")) + row(("Rent", ""), ("100", 'gridSpan="2"'), ("7", 'hMerge="1"'))
    assert lines(deck(frame(f"<a:tbl>{rows}</a:tbl>")))[1:] == ["| Item | Q1 | Q2 |", "| Rent | 100 | ← |"]


def test_a_chart_gives_its_figures_with_dates_shares_and_gaps():
    figures = chart([45292, 45323], "0%", "m/d/yyyy", North=[0.07, 0.5], South=[None, 1])
    assert lines(deck(frame('<c:chart r:id="chart"/>'), chart=figures))[1:] == [
        "[Chart] Sales",
        "|  | North | South |",
        "| 2024-01-01 | 7% |  |",
        "| 2024-02-01 | 50% | 100% |",
    ]


def test_a_diagram_gives_its_hierarchy():
    points = "".join(f'<a:pt modelId="{name}"><a:t>{text(name)}</a:t></a:pt>' for name in ("Sales", "Boss", "Works"))
    edges = "".join(
        f'<a:cxn srcId="{above}" destId="{below}" srcOrd="{order}"/>'
        for above, below, order in (("Boss", "Sales", 1), ("Boss", "Works", 0), ("top", "Boss", 0))
    )
    model = f'<a:ptLst><a:pt modelId="top" type="doc"/>{points}</a:ptLst><a:cxnLst>{edges}</a:cxnLst>'
    data = deck(frame('<a:relIds r:dm="diagramData"/>'), diagramData=model)
    assert lines(data)[1:] == ["[Diagram]", "- Boss", "  - Works", "  - Sales"]


def test_what_is_not_read_is_named_and_a_deck_of_pictures_is_a_scan():
    picture = '<p:pic><p:nvPicPr><p:cNvPr descr="Our office"/></p:nvPicPr></p:pic>'
    assert cause(deck(picture, picture)) == "scan"
    others = frame('<p:oleObj progId="Visio"/>') + frame('<c:chart r:id="none"/>')
    data = deck(shape("Hi") + picture + others + shape("Old", attributes='hidden="1"'))
    assert lines(data)[2:] == ["[picture, not read: Our office]", "[file, not read: Visio]", "[drawing, not read]"]
    assert omissions(data) == {"pictures": "1", "embedded_files": "Visio", "charts": "1", "hidden_text": "3"}


def box(words, left, top, width=20):
    place = f'<p:spPr><a:xfrm><a:off x="{left}" y="{top}"/><a:ext cx="{width}" cy="10"/></a:xfrm></p:spPr>'
    return shape(words).replace("<p:txBody>", f"{place}<p:txBody>")


def test_figures_stay_with_the_labels_that_they_stand_under():
    drawn = [("Unaudited", 0, 60, 90), ("Sales", 0, 20), ("Cost", 40, 21), ("9m", 41, 29), ("12m", 0, 29)]
    assert lines(deck(box("15m", -30, 20) + "".join(box(*each) for each in drawn)))[1:] == [
        "| Sales | Cost |",
        "| 12m | 9m |",
        "Unaudited",
        "[Beside the slide, not in the show] 15m",
    ]


def test_ticks_as_bullets_and_labels_typed_on_a_chart_are_kept():
    ticked = text("Done", '<a:pPr><a:buFont typeface="Wingdings"/><a:buChar char="ü"/></a:pPr>')
    label = f'<c:dLbls><c:dLbl><c:idx val="0"/>{text("estimate")}</c:dLbl></c:dLbls></c:ser>'
    data = deck(shape(ticked) + frame('<c:chart r:id="chart"/>'), chart=chart(["Q1"], A=[5]).replace("</c:ser>", label))
    assert {"- ✓ Done", '| Q1 | 5 (labelled "estimate") |'} <= set(lines(data))
