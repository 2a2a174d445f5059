import random

import pytest

from agents.files import results
from tests.files.samples import cause, read, zipped

MIXED = "name,city\nJosé,Zürich\n张三,北京\n😀,“here”\n"
CHINESE = "明天上午十点在三楼会议室开会，请大家准时参加，并带上本季度的销售报告。\n"
JAPANESE = "明日の会議は午前十時から三階の会議室で行います。①資料を持参してください。\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *[(MIXED, each) for each in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")],
        (CHINESE, "gbk"),
        (JAPANESE, "cp932"),
    ],
)
def test_text_reads_the_same_however_it_was_saved(text, encoding):
    assert read(text.replace("\n", "\r\n").encode(encoding)).text == text


@pytest.mark.parametrize(
    "data",
    [
        ("id,temperature\n" + "1,20\n" * 50 + "2,20°C\n").encode("cp1252"),
        "ad,şehir\nAyşe,İstanbul\n".encode("cp1254"),
        "name,city\nJosé,Zürich\n".encode("mac_roman"),
        ("# 计算总数\n" + "x = 1\n" * 100).encode("gbk"),
        "José\n".encode() * 20 + "José\n".encode("cp1252"),
        CHINESE.encode()[:-2],
    ],
    ids=["windows", "turkish", "mac", "little-chinese", "two-encodings", "cut"],
)
def test_an_encoding_that_cannot_be_told_is_refused_rather_than_guessed(data):
    assert cause(data) == "unknown_encoding"


@pytest.mark.parametrize(
    "text",
    [
        "a",
        "BMI,age\n22,40\n" * 9,
        "\x1b[31mfailed\x1b[0m\n" * 20,
        "# coding: latin-1\nname = 'é'",
        "a+b-c +AGEAYgBj- x",
        "x" * 250_000 + "é",
        "<svg><script>alert(1)</script></svg>",
    ],
    ids=lambda text: ascii(text[:12]),
)
def test_text_that_looks_like_something_else_is_read_as_it_is(text):
    content = read(text.encode(), ".txt")
    assert (content.text, content.media_type) == (text, "text/plain")


def test_files_without_readable_text_are_refused_with_their_cause():
    office = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)
    assert cause(b"\xef\xbb\xbf \r\n") == "no_text"
    assert cause(random.Random(1).randbytes(5000)) == "unsupported"
    assert cause(zipped({"xl/workbook.xml": "<a/>"}), ".xlsx") == "unsupported"
    assert cause(office, ".doc") == cause(office, ".docx") == cause(rb"{\rtf1 Hello}") == "old_office"
    assert cause(office + "EncryptedPackage\0".encode("utf-16-le"), ".docx") == "encrypted"
    assert cause(b"<html>Please sign in</html>", ".pdf") == "damaged"


def test_the_limit_counts_characters(monkeypatch):
    monkeypatch.setattr(results, "MAX_CHARS", 10)
    assert read("字".encode() * 10).text == "字" * 10
    assert cause("字".encode() * 11) == "too_much_text"
