import pytest

from conversations.markdown import render_markdown
from tests.markdown.dom import rendered


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("one\ntwo", "<p>one<br>two</p>"),
        ("one\r\ntwo\r\n\r\nthree", "<p>one<br>two</p><p>three</p>"),
        ("~~old~~ about ~5 or ~6", "<p><s>old</s> about ~5 or ~6</p>"),
        ("3. a\n\n4. b\n\n   c", '<ol start="3"><li>a</li><li>b<p>c</p></li></ol>'),
        ("**提醒：**明天", "<p><strong>提醒：</strong>明天</p>"),
        ("他说**“你好”**然后~~（旧）~~了", "<p>他说<strong>“你好”</strong>然后<s>（旧）</s>了</p>"),
        ("**주의(필수)**를", "<p><strong>주의(필수)</strong>를</p>"),
        ("**注意：**API", "<p><strong>注意：</strong>API</p>"),
        ("a*(b)*c and snake_case_name", "<p>a*(b)*c and snake_case_name</p>"),
        ("", ""),
    ],
)
def test_chat_markdown_renders_as_its_writer_meant(text, html):
    assert render_markdown(text) == html


def test_tasks_are_labelled_checkboxes_that_cannot_be_changed():
    done, waiting = (box.attributes for box in rendered("- [x] a\n- [ ] b").all("input"))
    assert done == {"type": "checkbox", "aria-label": "Done", "checked": "", "disabled": ""}
    assert waiting == {"type": "checkbox", "aria-label": "Not done", "disabled": ""}


def test_columns_are_aligned_by_class():
    cells = rendered("|a|b|c|\n|:-:|-:|-|\n|1|2|3|").all("td")
    assert [cell.attributes for cell in cells] == [{"class": "align-center"}, {"class": "align-right"}, {}]


def test_br_is_a_break_only_in_a_cell():
    page = rendered("|a|\n|-|\n|1<br>2<BR />3|\n\n4<br>5")
    assert len(page.all("br")) == 2
    assert page.texts("p") == ["4<br>5"]


@pytest.mark.parametrize(
    ("row", "cells"),
    [("|1|2|3|", ["1", "2|3"]), ("|`a|b`|c|", ["a|b", "c"]), ("| $|x|$ | c |", ["|x|", "c"]), ("|1|", ["1", ""])],
)
def test_a_row_of_the_wrong_length_keeps_its_text(row, cells):
    assert rendered(f"|a|b|\n|-|-|\n{row}").texts("td") == cells


@pytest.mark.parametrize(
    ("text", "addresses"),
    [
        ("See https://a.example/x_(y)).", ["https://a.example/x_(y)"]),
        ("**https://a.example/__init__.py**, then", ["https://a.example/__init__.py"]),
        ("访问https://a.example获取，或www.b.example/x。好", ["https://a.example", "https://www.b.example/x"]),
        ("[https://a.example](https://b.example)", ["https://b.example"]),
        ("main.py and `https://a.example`", []),
    ],
)
def test_bare_addresses_become_links(text, addresses):
    assert [link.attributes["href"] for link in rendered(text).all("a")] == addresses


def test_a_list_of_sources_stays_visible():
    page = rendered("So [1].\n\n[1]: https://a.example\n[2]: https://b.example")
    assert page.all("a")[0].attributes["href"] == "https://a.example"
    assert "[2]: https://b.example" in page.text


@pytest.mark.parametrize("language", ["python", "Python", "js", "ruby", "php"])
def test_code_is_coloured_and_labelled_and_keeps_every_character(language):
    code = '\n\tif (a < 1) return "é"  \n'
    page = rendered(f"```{language}\n{'<?php' * (language == 'php')}{code}\n```")
    assert page.texts("code")[0].removeprefix("<?php") == code
    assert {"class": "hl-keyword"} in [span.attributes for span in page.all("span")]
    assert (page.texts("span")[0], page.texts("button")) == (language, ["Copy"])


def test_code_in_an_unknown_language_is_plain():
    assert rendered("```nonesuch\nif x\n```").all("code")[0].children == ["if x"]


@pytest.mark.parametrize(
    ("text", "display"),
    [
        ("$x$", "inline"),
        ("设$x_1*y_2$为", "inline"),
        ("so $ a^2 $ is", "inline"),
        ("$5 buys $2x$", "inline"),
        (r"a \( x \) b", "inline"),
        ("$$x$$", "block"),
        (r"\[x\]", "block"),
        ("so\n$$\na\n=\nb\n- c\n$$\nthen", "block"),
        ("1. so\n   \\[\n   a\n   + b\n   \\]", "block"),
    ],
)
def test_maths_becomes_mathml(text, display):
    assert [formula.attributes["display"] for formula in rendered(text).all("math")] == [display]


@pytest.mark.parametrize(
    "text", ["$5 and $10", "$5-$10", "5$ or 10$", "US$5/US$6", "$HOME/$USER", "$ 5 and $ 10", "价格$5，现价$10", "$$ a"]
)
def test_money_and_variables_stay_text(text):
    assert render_markdown(text) == f"<p>{text}</p>"


def test_escaped_brackets_around_a_citation_are_not_maths():
    assert render_markdown(r"so \[1\] \[sic\]") == "<p>so [1] [sic]</p>"


def test_a_malformed_formula_shows_its_source():
    assert rendered("$x^1^2$").texts("code") == ["$x^1^2$"]
