import random

import pytest

from agents.files import results
from agents.files.encodings import ENCODINGS
from agents.files.results import Omission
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
    ("text", "encoding", "language"),
    [
        ("Item,Price\nTea,£2.50", "cp1252", "en"),
        ("id,temperature\n" + "1,20\n" * 50_000 + "2,20°C\n", "cp1252", "de-CH"),
        ("id,name\n" + "1,Lee\n" * 5000 + "2,张三\n3,王伟\n4,销售部", "gb18030", "en"),
        ("20°C;µm;m²", "cp1252", "de"),
        ("x,1\n" * 50 + "id,name\n1,山田", "cp932", "ja"),
        ("Tea,£2.50", "cp1252", "zh-CN"),
        ("1,台北", "big5hkscs", "zh-TW"),
        ("imię;miasto\nPaweł;Łódź", "cp1250", "pl"),
        ("ime;grad\nĐorđe;Niš", "cp1250", "sr-Latn-RS"),
        ("име;град\nЂорђе;Ниш", "cp1251", "sr"),
        ("όνομα;πόλη\nΝίκος;Αθήνα", "cp1253", "el"),
        ("ad,şehir\nAyşe,İstanbul", "cp1254", "tr"),
        ("שם,עיר\nדוד,חיפה", "cp1255", "he"),
        ("الاسم,المدينة\nأحمد,دبي", "cp1256", "ar-EG"),
        ("vardas;miestas\nŽygis;Šiauliai", "cp1257", "lt"),
        ("ชื่อ,เมือง\nสมชาย,กรุงเทพ", "cp874", "th"),
        ("姓名,部门\n张三,销售部", "gb18030", "ru"),
        ("姓名,部門\n陳大文,銷售部", "big5hkscs", "en"),
        ("이름,도시\n김철수,서울", "cp949", "en"),
    ],
    ids=lambda value: ascii(value[:10]),
)
def test_an_older_encoding_is_read_and_named(text, encoding, language):
    content = read(text.encode(encoding), language=language)
    assert (content.text, content.encoding) == (text, encoding)
    assert encoding in ENCODINGS
    assert read(text.encode(), language=language).encoding == ""


def test_vietnamese_tones_join_their_letters():
    assert read(b"Vi\xea\xf2t Nam", encoding="cp1258").text == "Vi\u1ec7t Nam"


def test_bytes_that_the_encoding_lacks_are_marked_and_counted():
    cut = read(CHINESE.encode()[:-2])
    assert (cut.text, cut.omissions) == (CHINESE[:-2] + "\ufffd", [Omission("characters", "1")])
    mixed = read("José\n".encode() + "José".encode("cp1252"), encoding="utf-8")
    assert (mixed.text, mixed.encoding) == ("José\nJos\ufffd", "utf-8")


@pytest.mark.parametrize(
    "text",
    [
        "a",
        "one\n\f\ntwo\n\f\n",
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
    assert (content.text, content.media_type, content.encoding) == (text, "text/plain", "")


def test_files_without_readable_text_are_refused_with_their_cause():
    office = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)
    assert cause(b"\xef\xbb\xbf \r\n") == "no_text"
    assert cause(random.Random(1).randbytes(5000)) == "unsupported"
    assert cause(zipped({"notes.txt": "Hello"}), ".zip") == "unsupported"
    assert cause(office, ".doc") == cause(office, ".docx") == cause(rb"{\rtf1 Hello}") == "old_office"
    assert cause(office + "EncryptedPackage\0".encode("utf-16-le"), ".docx") == "encrypted"
    assert cause(b"<html>Please sign in</html>", ".pdf") == "damaged"


def test_the_limit_counts_characters(monkeypatch):
    monkeypatch.setattr(results, "MAX_CHARS", 10)
    assert read("字".encode() * 10).text == "字" * 10
    assert cause("字".encode() * 11) == "too_much_text"
