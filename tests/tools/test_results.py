import base64

import pytest

from agents.tools import results
from agents.tools.results import read_result
from agents.tools.types import ResultFile

DATA = base64.b64encode(b"bytes").decode()


def text(value):
    return {"type": "text", "text": value}


def read(*content, **rest):
    return read_result({"content": list(content), **rest})


@pytest.mark.parametrize(
    ("content", "structured", "expected"),
    [
        ([], {"stock": "四"}, '{"stock": "四"}'),
        ([text('{ "stock": 4 }')], {"stock": 4}, '{ "stock": 4 }'),
        ([text("four")], {"result": "four"}, "four"),
        ([text("1"), text("2")], {"result": [1, 2]}, "1\n2"),
        ([text("Found one")], {"id": 7, "stock": 4}, 'Found one\n{"id": 7, "stock": 4}'),
        ([], None, "The tool returned nothing."),
        ([text("a\0b")], None, "a\ufffdb"),
    ],
)
def test_the_model_is_told_everything_once(content, structured, expected):
    assert read(*content, structuredContent=structured).text == expected


def test_a_result_outside_the_protocols_keys_is_not_taken_for_nothing():
    assert read_result({"toolResult": 42, "_meta": {"a": 1}}).text == '{"toolResult": 42}'


def test_a_huge_result_keeps_both_ends_and_says_what_is_missing():
    shortened = read(text("start" + "x" * 3_000_000 + "end")).text
    assert (shortened[:5], shortened[-3:]) == ("start", "end")
    assert "2900008 of 3000008 characters are left out" in shortened
    assert len(shortened) < results.MAX_RESULT_CHARS + 200


def test_files_go_to_the_user_and_are_described_to_the_model():
    result = read(
        {"type": "audio", "mimeType": "audio/mpeg; rate=44100", "data": DATA.rstrip("=")},
        {"type": "resource", "resource": {"uri": "file:///a/..%2F%3Cb%3E.pdf", "mimeType": "<b>", "blob": DATA}},
        {"type": "resource", "resource": {"uri": "note://1", "text": "milk"}},
        {"type": "resource_link", "uri": "note://2", "name": "Second"},
    )
    assert result.files == (
        ResultFile("audio-1.mp3", "audio/mpeg", b"bytes"),
        ResultFile("_b_.pdf", "application/octet-stream", b"bytes"),
    )
    assert all(word in result.text for word in ("audio-1.mp3", "_b_.pdf", "milk", "note://2"))
    assert DATA.rstrip("=") not in result.text


@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 2), ("MAX_FILE_BYTES", 12)])
def test_files_past_a_limit_are_left_out_with_a_notice(monkeypatch, limit, value):
    monkeypatch.setattr(results, limit, value)
    result = read(*[{"type": "image", "mimeType": "image/png", "data": DATA}] * 3)
    assert len(result.files) == 2
    assert "left out" in result.text.splitlines()[2]


def test_a_damaged_image_does_not_cost_the_text_or_the_error_mark():
    result = read({"type": "image", "data": "é"}, text("closed"), isError=True)
    assert (result.text, result.outcome) == ("[The image is damaged and was left out]\nclosed", "error")
