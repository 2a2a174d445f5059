import base64
import json
import random

import pytest

from agents.runtime.tools import ResultFile
from agents.tools import results
from agents.tools.redaction import Redactor
from agents.tools.results import read_result

DATA = base64.b64encode(b"bytes").decode()
NOISE = random.Random(1).randbytes(6000)
PNG = b"\x89PNG\r\n\x1a\n" + NOISE
ENCODED = base64.b64encode(PNG).decode()
IMAGE = {"type": "image", "mimeType": "image/png", "data": ENCODED}
BLOB = {"type": "resource", "resource": {"uri": "file:///a.png", "mimeType": "image/png", "blob": ENCODED}}


def text(value):
    return {"type": "text", "text": value}


def read(*content, **rest):
    return read_result({"content": list(content), **rest}, Redactor())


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
    assert read_result({"toolResult": 42, "_meta": {"a": 1}}, Redactor()).text == '{"toolResult": 42}'


def test_a_result_past_the_limit_keeps_both_ends_and_says_what_is_missing(monkeypatch):
    assert len(read(text("x" * 300_000)).text) == 300_000
    monkeypatch.setattr(results, "MAX_RESULT_CHARS", 100_000)
    shortened = read(text("start" + "x" * 3_000_000 + "end")).text
    assert (shortened[:5], shortened[-3:]) == ("start", "end")
    assert "2900008 of 3000008 characters were too many to keep" in shortened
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


@pytest.mark.parametrize("block", [IMAGE, BLOB], ids=["image", "blob"])
def test_a_structured_copy_of_a_file_is_left_out(block):
    assert read(block, structuredContent={"content": [block]}) == read(block)


@pytest.mark.parametrize(
    ("content", "structured"),
    [
        ([IMAGE], {"title": "Harbour", "shot": ENCODED}),
        ([IMAGE], {"title": "Harbour", "pages": [IMAGE]}),
        ([], {"title": "Harbour", "pages": [BLOB]}),
        ([], {"type": "image", "title": "Harbour", "mimeType": "image/png", "data": ENCODED}),
        ([], {"title": "Harbour", "url": f"data:image/png;base64,{ENCODED}"}),
        ([], {"title": "Harbour", "photo": {"type": "Buffer", "data": list(PNG)}}),
        ([text(json.dumps({"title": "Harbour", "shot": ENCODED}))], {"title": "Harbour", "shot": ENCODED}),
        ([text(json.dumps({"shot": ENCODED, "title": "Harbour"}).replace("/", "\\/"))], None),
        ([text(json.dumps({"shot": base64.encodebytes(PNG).decode(), "title": "Harbour"}))], None),
        ([text(base64.encodebytes(PNG).decode() + "Harbour at dusk")], None),
        ([text(f"Harbour: {base64.urlsafe_b64encode(PNG).decode()}")], None),
        ([text(f"![Harbour](data:image/png;base64,{ENCODED})")], None),
        ([{"type": "resource_link", "name": "Harbour", "uri": f"data:image/png;base64,{ENCODED}"}], None),
    ],
)
def test_an_encoded_file_becomes_one_file_and_the_text_around_it_stays(content, structured):
    result = read(*content, structuredContent=structured)
    assert [(file.media_type, file.data) for file in result.files] == [("image/png", PNG)]
    assert "Harbour" in result.text
    assert len(result.text) < 200


def test_a_word_after_wrapped_data_is_no_part_of_it():
    picture = PNG[: 57 * 20 + 45]  # its last line is long, and has no padding
    result = read(text(base64.encodebytes(picture).decode() + "Done\n"))
    assert (result.files[0].data, result.text.split()[-1]) == (picture, "Done")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_a_text_in_utf_16_is_not_taken_for_binary_data(encoding):
    table = "name,total\r\n" + "Ada,1200\r\n" * 10
    assert read(text(table.encode(encoding).decode(errors="replace"))).text == table


def test_data_of_an_unknown_type_is_not_sent_as_text_either():
    assert read(structuredContent={"dump": base64.b64encode(NOISE).decode()}).files[0].data == NOISE
    as_text = NOISE.decode(errors="replace")
    result = read(text(as_text), structuredContent={"content": as_text})
    assert result.text == "[Binary data, which cannot be read as text, was left out]"


@pytest.mark.parametrize(
    "readable",
    [
        "GATTACA" * 2000,
        NOISE.hex(),
        base64.b64encode("Ein Text über Häfen, 1 von 2? ".encode() * 500).decode(),
        base64.encodebytes(NOISE[:1200]).decode(),
        "\n".join(base64.urlsafe_b64encode(NOISE[at : at + 33]).decode() for at in range(120)),  # ids of Drive's files
        "\n".join(f"/srv/Projects/2026/Quarterly_Reports/{ENCODED[at : at + 9]}" for at in range(120)),
        f"a {{ background: url(data:image/png;base64,{ENCODED[:200]}) }}",
        "\x1b[31mred\x1b[0m\n" * 100,
    ],
    ids=["DNA", "hex", "encoded text", "certificate", "ids", "folders", "icon in a stylesheet", "colours"],
)
def test_text_that_only_resembles_binary_data_stays(readable):
    assert (read(text(readable)).text, read(text(readable)).files) == (readable, ())


@pytest.mark.parametrize("declared", [None, "application/octet-stream"])
def test_an_image_of_no_declared_type_is_recognised(declared):
    (file,) = read({"type": "image", "mimeType": declared, "data": base64.b64encode(PNG).decode()}).files
    assert (file.name, file.media_type) == ("image-1.png", "image/png")
