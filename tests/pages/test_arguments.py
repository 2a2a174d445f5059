"""A call's arguments as people read them."""

import pytest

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


@pytest.mark.parametrize(
    ("arguments", "main"),
    [
        ({"text": "Hello", "filePath": "notes.txt"}, "notes.txt"),
        ({"repo": "chat", "body": "It fails", "title": "A\n bug"}, "A bug"),
        ({"dry": True, "order_id": 17, "why": "late"}, "order_id: 17"),
        ({"a": 2, "b": 3}, "a: 2"),
        ({"path": "", "entry": "x" * 200}, f"entry: {'x' * 72}…"),
        ({}, ""),
    ],
)
def test_the_main_argument_is_the_one_that_tells_calls_apart(arguments, main):
    assert main_argument(arguments) == main


def test_a_line_in_the_inbox_has_the_short_arguments_and_a_sign_where_it_is_cut():
    line = in_brief({"note": "Sorry. " * 50, "amount": 9000, "order": "17"})
    assert line.startswith('order: "17" · amount: 9000 · note: "Sorry.') and line.endswith("…")
