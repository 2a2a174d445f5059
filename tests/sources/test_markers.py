import re

import pytest

from agents.runtime.sources import Place, Source
from conversations.markdown import MarkdownStream, cited_numbers, render_markdown, shown_text

SOURCES = {number: Source(number=number, title=f'<i>"{number}"', url=f"/sources/{number}") for number in (1, 2, 3)}


@pytest.mark.parametrize(
    ("text", "numbers", "shown"),
    [
        ("26 weeks[1][2].", [1, 2], "26 weeks[1][2]."),
        ("So [1, 2] and [3, 9].", [1, 2, 3], "So [1, 2] and [3, 9]."),
        ("六百元【1】［2，3］", [1, 2, 3], "六百元[1][2，3]"),
        ("Yes【2†L3-L5】", [2], "Yes[2]"),
        ("All [1-3]", [1, 2, 3], "All [1-3]"),
        ("**Yes [Source 1]** [2, p. 4] [[3]]", [1, 2, 3], "Yes [Source 1] [2, p. 4] [[3]]"),
        ("It's the firm's[1], in the U.S.[2]", [1, 2], "It's the firm's[1], in the U.S.[2]"),
    ],
)
def test_the_forms_that_models_write(text, numbers, shown):
    assert sorted(cited_numbers(text, SOURCES)) == numbers
    html = render_markdown(text, SOURCES)
    assert shown_text(html).strip() == shown and f'href="/sources/{numbers[-1]}"' in html and "<i>" not in html


@pytest.mark.parametrize(
    "text",
    [
        "No such [4], [0], [01] or [2020-2024], nor the interval [0, 1].",
        "`a[1]`\n\n```\nb = [1]\n```\n\n    c [2]",
        "$x_{[1]}$ and \\(y [2]\\)",
        "A note[^1].\n\n[^1]: Here.",
        "[1](https://example.com) [see [2]](https://example.com) ![3](https://example.com/a.png)",
        "As [1] says.\n\n[1]: https://example.com",
        "https://example.com/?a[1]=2",
        "a[1], m[1][2], grid[i][2] and row_ids[3]",
        '<span class="source">1</span>',
    ],
)
def test_what_is_left_alone(text):
    assert render_markdown(text, SOURCES) == render_markdown(text) and not cited_numbers(text, SOURCES)


@pytest.mark.parametrize("text", ["[1](leave.pdf)", "[[1]](https://evil.example)", "[1]\n\n[1]: https://evil.example"])
def test_no_link_takes_the_number_of_a_passage(text):
    passages = {1: Source(number=1, title="leave.pdf", url="/sources/1", place=Place(1, 0, 9))}
    links = re.findall(r'<a href="([^"]*)"[^>]*>([^<]*)', render_markdown(text, passages))
    assert {url for url, words in links if "1" in words} == {"/sources/1"} and cited_numbers(text, passages) == {1}
    assert not cited_numbers("Ticket [1](https://tracker.example/1)", passages)


def test_a_marker_is_linked_as_soon_as_it_is_whole():
    stream = MarkdownStream(SOURCES)
    patches = [patch for character in "See [1] and 【2】 too" for patch in stream.feed(character)]
    assert re.findall(r'href="/sources/(\d)"', "".join(patch.get("html", "") for patch in patches)) == ["1", "2"]
    assert stream.finish() == []
