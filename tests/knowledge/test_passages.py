from hypothesis import given
from hypothesis import strategies as st

from agents.files.results import PagedText
from agents.knowledge.passages import PASSAGE_SIZE, split

SENTENCES = "The clerk keeps the keys. " * 100


def test_passages_know_their_headings():
    text = "Intro\n\n# Staff\n\n## Leave\n\nTen days.\n\n```\n# a comment\n```\n\n## Pay\n\nMonthly.\n\n# IT\n\nAsk."
    assert [(span.headings, text[span.start : span.end].split()[-1]) for span in split(text)] == [
        ((), "Intro"),
        (("Staff", "Leave"), "```"),
        (("Staff", "Pay"), "Monthly."),
        (("IT",), "Ask."),
    ]


def test_a_long_section_is_cut_after_sentences():
    spans = split(SENTENCES)
    assert [span.continues for span in spans] == [False, True, True]
    assert all(SENTENCES[span.start : span.end].endswith("keys. ") for span in spans)


def test_a_page_starts_a_passage_under_the_same_heading():
    assert [(span.start, span.headings) for span in split("# A\nOne.\nTwo.", [0, 9])] == [(0, ("A",)), (9, ("A",))]


def test_only_passages_that_start_among_rows_have_the_header():
    header = "| Item | Price |\n|---|---|"
    text = f"{SENTENCES}\n\n{header}\n" + "| Rope, long. Blue | 40 |\n" * 150 + f"\n{SENTENCES}"
    spans = split(text)
    assert sum(bool(span.table_header) for span in spans) > 2
    assert all(span.table_header == (header if text.startswith("| Rope", span.start) else "") for span in spans)
    assert all(text.startswith(("| ", "The"), span.start) for span in spans)


def test_a_text_without_spaces_is_cut_too():
    assert max(span.end - span.start for span in split("x" * 20_000)) < 1.5 * PASSAGE_SIZE


@given(st.lists(st.sampled_from(["# a\n", "## b\n", "|a|\n", "|-|\n", "\n", "```\n", "好。", "word. " * 90, " "])))
def test_nothing_is_lost_or_repeated(pieces):
    text = "".join(pieces)
    assert "".join(text[span.start : span.end] for span in split(text)).split() == text.split()


def test_the_label_of_a_page_is_no_passage_and_a_slide_or_sheet_inherits_no_heading():
    paged = PagedText()
    paged.add(1, "# Leave\n\nTen days.")
    paged.add(2, "More days.", name="ii")
    paged.add(3, "# Pets\n\nDogs.", name="iii")
    paged.add(4, "No title.", "slide")
    paged.add(5, "- Oslo: 900", "sheet", "Hotel caps")
    starts = [page.start for page in paged.pages]
    spans = split(paged.text, starts)
    assert [span.start for span in spans] == starts
    assert [span.headings for span in spans] == [("Leave",), ("Leave",), ("Pets",), (), ("Hotel caps",)]
