"""A call's arguments as people read them."""

import pytest

from conversations.chats.unseen import revealed
from conversations.templatetags.arguments import as_fields, in_brief, main_argument

ALIKE = [5, 5.0, "5", " 5", "5 ", "5\n", "5\t", "5\r\n", [5], ["5"], {"5": 5}, {"": 5}, {" ": 5}, True, "true"]
EMPTY = [None, "null", "", " ", "empty text", [], "[]", "empty list", {}, [[]], [""], [None]]


def test_values_that_differ_are_shown_differently():
    shown = {as_fields({"amount": value}) for value in ALIKE + EMPTY}
    assert len(shown) == len(ALIKE + EMPTY)


def test_each_field_has_its_label_and_text_keeps_its_lines():
    html = as_fields({"to": ["ada"], "items": {"count": 2}, "body": "Dear Ada,\n\nthanks"})
    assert '<dt>to</dt><dd><ol><li><q dir="auto">ada</q></li></ol></dd>' in html
    assert "<dt>items</dt><dd><dl><dt>count</dt><dd><code>2</code></dd></dl></dd>" in html
    assert ">Dear Ada,\n\nthanks</q>" in html


@pytest.mark.parametrize("depth", [0, 3, 4, 100])
def test_at_any_depth_nothing_is_markup_hidden_or_cut(depth):
    value = {"<b>\u202e": f"<b>\u200b{'x' * 20_000}end"}
    for _ in range(depth):
        value = {"in": value}
    html = as_fields(value)
    assert "<b>" not in html and "U+202E" in html and "U+200B" in html and f"{'x' * 20_000}end" in html


def test_a_long_value_does_not_bury_the_short_ones():
    html = as_fields({"a": "word " * 9000, "b": list(range(5000)), "amount": 9000})
    assert "<dl><dt>amount</dt>" in html


@pytest.mark.parametrize("show", [as_fields, in_brief, main_argument])
@pytest.mark.parametrize("name", ["\u0455\u0441\u043e\u0440\u0435", "\u0131d", "a: 5 · b"])
def test_a_name_that_could_pass_for_another_stands_in_quotation_marks(show, name):
    assert f'"{name}"' in show({name: 5}) or f">{name}</q>" in show({name: 5})


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("p\u0430ypal.com", "p<mark>\u0430 U+0430</mark>ypal.com"),
        ("\uff41mount", "<mark>\uff41 U+FF41</mark>mount"),
        ("a" + "\u200b" * 50_000 + "\u202e", "a<mark>U+200B ×50000 U+202E</mark>"),
        ("e" + "\u0301" * 60, "e" + "\u0301" * 4 + "<mark>U+0301 ×56</mark>"),
        ("fine\n" + " \n" * 300 + "pay", "fine\n<mark>300 empty lines</mark>\npay"),
        ("A" + " " * 3000 + "B", "A<mark>3000 spaces</mark>B"),
        ("DE12 א 34 56 <78>", '<span class="ltr">DE12</span> א <span class="ltr">34 56 &lt;78</span>&gt;'),
        ("❤\ufe0f\ufe0f", "❤\ufe0f<mark>U+FE0F</mark>"),
    ],
    ids=lambda text: ascii(text[:12]),
)
def test_text_cannot_pose_as_other_text_or_push_it_out_of_sight(text, shown):
    assert revealed(text) == shown


@pytest.mark.parametrize(
    "text", ["⚠️ 👩🏽‍💻 ❤️‍🔥", "می\u200cخواهم", "IT-отдел, 5 μm, 10 kΩ", "退款A-1001", "a\n\n\n    b"]
)
def test_honest_text_raises_no_alarm(text):
    assert revealed(text) == text


@pytest.mark.parametrize(
    ("arguments", "main"),
    [
        ({"text": "Hello", "filePath": "notes.txt"}, 'notes.txt · text: "Hello"'),
        ({"body": "It fails. " * 20, "title": "A\n bug"}, "A bug …"),
        ({"dry": True, "order_id": 17}, "order_id: 17 · dry: true"),
        ({"status": "closed", "ticket": 7}, 'ticket: 7 · status: "closed"'),
        ({"path": "", "entry": "x" * 200}, f'entry: "{"x" * 71}…'),
        ({}, ""),
    ],
)
def test_the_main_argument_comes_first_and_the_short_ones_tell_calls_apart(arguments, main):
    assert main_argument(arguments) == main


def test_a_line_in_the_inbox_has_the_short_arguments_and_a_sign_where_it_is_cut():
    line = in_brief({"note": "Sorry. " * 50, "amount": 9000, "order": "17"})
    assert line.startswith('order: "17" · amount: 9000 · note: "Sorry.') and line.endswith("…")
