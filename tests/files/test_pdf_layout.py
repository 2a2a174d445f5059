import random
import re

import pytest

from agents.files.results import Omission, Page
from tests.files.samples import at, pdf, read, rule, stream

ROWS = [["Item", "Net", "Tax"], ["Rope and twine", "40", "8"], ["Sails", "", "15"], ["Paint", "1,200.50", "240"]]
TABLE = """\
| Item | Net | Tax |
| --- | --- | --- |
| Rope and twine | 40 | 8 |
| Sails |  | 15 |
| Paint | 1,200.50 | 240 |"""
LEFT = [f"the left column goes on in line {number}" for number in "abcdefghijklmnop"]
RIGHT = [f"and the right one follows in line {number}" for number in "abcdefghijklmnop"]


def text_of(*drawn, **options):
    return read(pdf(b"".join(drawn), **options)).text.removeprefix("[Page 1]\n")


def column(x, lines, top=100):
    return [at(x, top + 12 * index, line) for index, line in enumerate(lines)]


def cells(rows):
    return [at(55 + 100 * x, 115 + 20 * y, text) for y, row in enumerate(rows) for x, text in enumerate(row) if text]


def grid(xs, ys):
    return [rule(x, ys[0], x, ys[-1]) for x in xs] + [rule(xs[0], y, xs[-1], y) for y in ys]


def in_script(letters):
    """Options by which the codes of A, B and so on stand for these letters."""
    pairs = "".join(f"<{65 + index:02x}> <{letter.encode('utf-16-be').hex()}>" for index, letter in enumerate(letters))
    table = f"1 begincodespacerange <00> <ff> endcodespacerange {len(letters)} beginbfchar {pairs} endbfchar"
    return {"extra": stream(table.encode()), "font_entries": b"/ToUnicode 5 0 R"}


@pytest.mark.parametrize("lines", [[], grid([50, 150, 250, 350], [100, 120, 140, 160, 180])], ids=["gaps", "ruled"])
@pytest.mark.parametrize("turn", [b"", b"0 1 -1 0 800 0 cm ", b"-1 0 0 -1 600 800 cm ", b"0 -1 1 0 -400 700 cm "])
@pytest.mark.parametrize("shown", [0, 90])
def test_a_table_keeps_its_rows_and_empty_cells_however_the_page_is_turned(lines, turn, shown):
    drawn = [at(50, 70, "Our prices"), *cells(ROWS), *lines, at(50, 220, "Ask us")]
    assert text_of(turn, *drawn, page_entries=b"/Rotate %d" % shown) == f"Our prices\n\n{TABLE}\n\nAsk us"


def test_a_header_without_lines_between_its_cells_keeps_to_the_columns():
    across = [rule(50.25, y, 349.75, y) for y in range(100, 181, 20)]  # Word ends them just inside the frame
    down = [rule(50, 100, 50, 180), rule(150, 120, 150, 180), rule(250, 120, 250, 180), rule(350, 100, 350, 180)]
    assert text_of(*cells(ROWS), *across, *down) == TABLE


def test_rows_that_share_one_ruled_box_stay_apart():
    assert text_of(*cells(ROWS), *grid([50, 150, 250, 350], [100, 120, 180])) == TABLE


@pytest.mark.parametrize("lines", [[], grid([50, 150, 250], [85, 105, 133, 150])], ids=["gaps", "ruled"])
def test_a_cell_that_wraps_stays_one_cell(lines):
    rows = [at(55, 100, "Rule"), at(155, 100, "Limit"), *column(55, ["Flights under", "six hours"], 116)]
    rows += [at(155, 116, "500"), at(55, 145, "Trains"), at(155, 145, "90")]
    assert text_of(*rows, *lines).splitlines()[2:] == ["| Flights under six hours | 500 |", "| Trains | 90 |"]


def test_a_figure_across_two_columns_is_given_once():
    lines = [*grid([50, 150, 350], [100, 120, 140]), rule(250, 100, 250, 120)]
    assert text_of(*cells([["Item", "Q1", "Q2"], ["Rent", "100"]]), *lines).endswith("| Rent | 100 | ← |")


def test_a_header_set_to_the_left_finds_its_figures_on_the_right():
    header = [at(50, 100, "Item"), at(150, 100, "Count"), at(300, 100, "Price")]
    body = [at(x, y, text) for y in (115, 130) for x, text in [(50, "Rope"), (280, "2"), (400, "40")]]
    assert text_of(*header, *body).splitlines()[::2] == ["| Item | Count | Price |", "| Rope | 2 | 40 |"]


def test_labels_meet_their_values_when_each_are_drawn_as_a_list():
    text = text_of(*column(50, ["Net", "Tax", "Total"]), *column(200, ["40", "8", "48"]))
    assert text.endswith("| Tax | 8 |\n| Total | 48 |")


@pytest.mark.parametrize(
    "drawn",
    [
        column(50, LEFT) + column(300, RIGHT),
        column(300, RIGHT) + column(50, LEFT),
        [line for pair in zip(column(50, LEFT), column(300, RIGHT), strict=True) for line in pair],
    ],
    ids=["in order", "right first", "line by line"],
)
def test_columns_are_read_one_after_the_other(drawn):
    lines = text_of(at(50, 780, "Footer"), *drawn).replace("\n\n", "\n").splitlines()
    assert lines == [*LEFT, *RIGHT, "Footer"]


def test_long_columns_that_are_written_across_the_page_are_parted_though_their_lines_are_not_level():
    right = [at(300, 100 + 12.5 * index, line) for index, line in enumerate(RIGHT)]
    right[4] += at(300, 156, "a note", 4)
    drawn = [line for pair in zip(column(50, LEFT), right, strict=True) for line in pair]
    assert (
        text_of(at(50, 88, "Title"), *drawn).split()
        == " ".join(["Title", *LEFT, *RIGHT[:5], "a note", *RIGHT[5:]]).split()
    )


def test_a_table_is_read_by_its_positions_in_whatever_order_it_is_drawn():
    drawn = [at(50, 70, "Our prices"), *cells(ROWS), at(50, 220, "Ask us")]
    for seed in range(20):
        random.Random(seed).shuffle(drawn)
        assert text_of(*drawn) == f"Our prices\n\n{TABLE}\n\nAsk us"


def test_a_table_with_few_figures_keeps_each_under_its_header():
    rows = [["Name", "Mon", "Tue", "Wed", "Thu"], ["Ann", "", "", "4"], ["Bob", "", "8"], ["Cy", "", "", "", "7"]]
    assert text_of(*cells(rows)).splitlines()[2:] == [
        "| Ann |  |  | 4 |  |",
        "| Bob |  | 8 |  |  |",
        "| Cy |  |  |  | 7 |",
    ]


@pytest.mark.parametrize("gap", [1.3, 2.5, 6])
def test_figures_that_nearly_touch_stay_in_their_columns(gap):
    row = [(50, "Rope 5"), (150, "19"), (161.12 + gap, "742")]
    drawn = [at(x, y, text) for y in (100, 112, 124) for x, text in row]
    assert text_of(*drawn).endswith("| Rope 5 | 19 | 742 |")


def test_figures_whose_columns_are_in_doubt_keep_their_places():
    header = [at(50, 100, "Item"), at(150, 100, "Paid out"), at(250, 100, "Paid in")]
    body = [at(50, 112, "Rent"), at(210, 112, "40"), at(50, 124, "Sale"), at(250, 124, "95")]
    body += [at(50, 136, "Fee"), at(160, 136, "1"), at(180, 136, "2")]
    fence, first, _, sale, *_ = text_of(*header, *body).splitlines()
    assert fence == "```" and sale.index("95") == first.index("Paid in")


@pytest.mark.parametrize("lines", [[], grid([50, 150, 250, 350], [100, 120, 140])], ids=["gaps", "ruled"])
def test_a_table_keeps_its_header_and_its_empty_column_on_the_next_page(lines):
    rest = cells([["Oars", "", "3"], ["Nets", "", "4"]])
    text = read(pdf(b"".join(cells(ROWS)), b"".join(rest + lines))).text
    assert text.endswith("[Page 2]\n| Item | Net | Tax |\n| --- | --- | --- |\n| Oars |  | 3 |\n| Nets |  | 4 |")


def test_another_table_on_the_next_page_gets_no_header_from_the_first():
    other = [at(x, y, "7") for y in (100, 112) for x in (80, 200, 400)]
    by_year = cells([["Region", "2023", "2024"], ["North", "1", "2"]])
    titled = [at(50, 80, "Returns", 16), *cells(ROWS[1:])]
    for drawn in (other, by_year, titled):
        assert read(pdf(b"".join(cells(ROWS)), b"".join(drawn))).text.count("Item") == 1


def test_names_beside_a_grid_of_figures_join_their_rows():
    rows = [["Rope", "1", "2"], ["Sails", "3", "4"], ["Paint", "5", "6"]]
    assert text_of(*cells(rows), *grid([150, 250, 350], [100, 120, 140, 160])).endswith("| Paint | 5 | 6 |")


def test_a_watermark_stays_out_of_the_cell_under_it():
    mark = b"q 0.8 0.6 -0.6 0.8 160 660 cm BT /Font 30 Tf (2) Tj ET Q "
    assert text_of(*cells(ROWS), *grid([50, 150, 250, 350], [100, 120, 140, 160, 180]), mark) == f"{TABLE}\n\n2"


def test_a_page_with_one_figure_over_another_is_named():
    content = read(pdf(at(50, 100, "Total"), at(50, 100, "500") + at(50, 300, "Signed") + at(51, 100, "750")))
    assert content.omissions == [Omission("doubtful_pages", "2")]


def test_a_point_that_is_drawn_after_its_digits_stands_between_them():
    assert text_of(b"BT /Font 10 Tf 50 700 Td [(1) -278 (9)] TJ ET ", at(55.56, 100, ".")) == "1.9"


def test_text_that_is_printed_twice_is_given_once():
    again = [at(x, 100 + 12 * row, word) for row in range(16) for x, word in [(50, "the"), (66.7, "left")]]
    assert text_of(*column(50, LEFT), *again).split() == " ".join(LEFT).split()


def test_ligatures_keep_both_letters_on_a_page_that_is_printed_twice():
    options = in_script(["ff"])
    again = [at(50, 100 + 12 * row, "the") for row in range(16)]
    assert text_of(at(50, 50, "staA"), *column(50, LEFT), *again, **options).startswith("staff")


def test_a_syllable_of_several_shapes_is_given_once():
    def syllable(x, text):
        return b"/Span <</ActualText <feff%s>>> BDC %s%s EMC " % (
            text.encode("utf-16-be").hex().encode(),
            at(x, 100, "A"),
            at(x + 9, 97, "i"),
        )

    assert text_of(syllable(50, "มี"), syllable(57, "สิ")) == "มีสิ"


@pytest.mark.parametrize("seed", range(20))
def test_no_word_is_lost_doubled_or_joined_to_another_whatever_the_layout(seed):
    chance = random.Random(seed)
    places = [(50 + 70 * x, 100 + 13 * y) for y in range(30) for x in range(7)]
    places = chance.sample(places, chance.randint(5, 200))
    places.sort(key=chance.choice([lambda place: place, lambda place: place[::-1], lambda place: 0]))
    words = [chance.choice(["", "word", "Name"]) + str(1000 + index) for index in range(len(places))]
    shift = chance.choice([0, 20])
    drawn = [at(x + chance.uniform(0, shift), y, word, 9) for (x, y), word in zip(places, words, strict=True)]
    lines = grid(range(45, chance.randint(46, 560), 70), range(90, chance.randint(91, 500), chance.choice([13, 39])))
    assert sorted(re.findall(r"\w+", text_of(*drawn, *lines).replace("<br>", " "))) == sorted(words)


def test_neither_a_list_nor_justified_text_is_a_table():
    items = [at(x, 100 + 12 * row, text) for row in range(4) for x, text in [(50, f"{row + 1}."), (80, "Pack")]]
    assert text_of(*items) == "1. Pack\n2. Pack\n3. Pack\n4. Pack"
    justified = [at(50 + 40 * x, 100 + 12 * y, "word") for y in range(4) for x in range(4)]
    assert "|" not in text_of(*justified)


def test_larger_type_is_a_heading():
    text = text_of(at(50, 50, "Handbook", 20), at(50, 80, "Leave", 14), *column(50, LEFT))
    assert text.startswith("# Handbook\n\n## Leave\n\nthe left")


def test_a_word_that_a_line_cuts_is_joined_and_a_compound_keeps_its_hyphen():
    text = text_of(*column(50, ["Reimbursement is well-known. Ask for reim-", "bursement of well-", "known costs"]))
    assert text.endswith("Ask for reimbursement of well-known costs")


def test_raised_or_struck_text_does_not_change_a_figure():
    assert text_of(at(50, 100, "10"), at(61.2, 96, "6", 7)) == "10^6"
    assert text_of(at(50, 100, "101"), at(66.7, 102, "2", 7)) == "101_2"
    assert text_of(at(50, 100, "12"), at(200, 100, "500")) == "12 | 500"
    assert text_of(at(50, 100, "100"), at(66.7, 100, "80"), rule(50, 97, 66.7, 97)) == "~~100~~80"
    assert text_of(at(50, 100, "100"), rule(50, 101, 66.7, 101)) == "100"


def test_hebrew_is_given_as_it_is_typed():
    # Seen from the left: the second word backwards, the number, and the first word backwards.
    assert text_of(at(50, 100, ".FED 2.5 CBA"), **in_script("אבגדהו")) == "אבג 2.5 דהו."


def test_chinese_runs_on_over_a_line_and_radicals_become_characters():
    assert text_of(*column(50, ["AB" * 12, "CA"]), **in_script("住宿\u2f08")) == "住宿" * 12 + "人住"


def test_each_page_has_its_start_and_its_printed_number():
    labels = b"/PageLabels <</Nums [0 <</S /r>> 1 <</S /D /St 2>>]>>"
    content = read(pdf(at(50, 100, "Preface"), at(50, 100, "Terms"), catalog=labels))
    assert content.text == '[Page 1, numbered "i"]\nPreface\n\n[Page 2]\nTerms'
    assert content.pages == [Page(1, 0, name="i"), Page(2, content.text.index("[Page 2]"))]


def test_a_forms_answer_follows_its_label():
    field = b"<</Type /Annot /Subtype /Widget /FT /Tx /T (n) /V (Ada) /F 4 /Rect [90 695 300 710] /DA (/Font 10 Tf)>>"
    form = b"/AcroForm <</Fields [5 0 R] /DR <</Font <</Font 3 0 R>>>>>>"
    text = text_of(
        at(50, 100, "Name:"), at(50, 120, "Town:"), extra=field, catalog=form, page_entries=b"/Annots [5 0 R]"
    )
    assert text == "Name: Ada\nTown:"


def test_comments_are_read_and_pictures_charts_and_files_are_named():
    comment = b"<</Subtype /Text /Contents (Too dear) /Rect [0 0 9 9]>>"
    files = b"/Names <</EmbeddedFiles <</Names [(a) <</Type /Filespec /F (bill.xml)>>]>>>>"
    drawn = b"q 300 0 0 200 0 0 cm /Scan Do Q " + rule(50, 300, 400, 400) + at(50, 100, "Offer")
    content = read(pdf(drawn, catalog=files, page_entries=b"/Annots [%s]" % comment))
    assert content.text.endswith("Offer\n\n[Comment] Too dear")
    assert content.omissions == [
        Omission("pictures", "1"),
        Omission("charts", "1"),
        Omission("embedded_files", "bill.xml"),
    ]
