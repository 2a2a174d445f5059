import json
import re

import pytest

from agents.tools.builtin.reader import Readable, read

RECORDS = [{"id": f"ORD-{number:05}", "city": "Leeds", "total": number * 7} for number in range(20_000)]
RECORDS[12_345] |= {"city": "杭州", "note": 'the "blue" parcel was damaged by rainwater'}
ONE_LINE = json.dumps(RECORDS)
LOG = "".join(f"12:00:{n % 60:02} {'ERROR disk' if n % 50 == 7 else 'INFO ok'} job={n}\n" for n in range(5000))
CHINESE = "仓库今天一切正常，没有需要报告的事情。" * 2000
CHINESE = f"{CHINESE}保险柜的密码已经改为七三九一。{CHINESE}"


def told(text, query="", offset=0, context_tokens=None):
    return read(Readable(text), query, offset, context_tokens).text


@pytest.mark.parametrize(
    ("text", "query", "wanted"),
    [
        (ONE_LINE, "ord-12345", '"total": 86415'),
        (ONE_LINE, "杭州", "ORD-12345"),
        (ONE_LINE, "发往杭州的订单", "ORD-12345"),
        (ONE_LINE, 'the "blue" parcel', "ORD-12345"),
        (ONE_LINE, "which parcels had damage?", "rainwater"),
        (LOG, '"job=4321"', "job=4321\n"),
        (rf"{LOG}cannot open C:\temp\reports", "reports in temp", "cannot open"),
        (CHINESE, "保险柜密码是多少", "七三九一"),
    ],
    ids=["id", "escaped", "escaped words", "quotes", "words", "quoted", "path", "chinese"],
)
def test_a_search_finds_exact_text_and_words_in_any_shape_of_result(text, query, wanted):
    found = told(text, query)
    assert wanted in found and len(found) < 7000


def test_all_matches_are_counted_and_can_be_gone_through():
    found = [told(LOG, "error disk")]
    assert found[0].splitlines()[0].endswith(": 100]")
    while more := re.search(r"with offset (\d+)\.\]$", found[-1]):
        found.append(told(LOG, "error disk", int(more[1])))
    assert set(re.findall(r"ERROR disk job=(\d+)\n", "\n".join(found))) == {str(n) for n in range(7, 5000, 50)}


@pytest.mark.parametrize("text", [LOG, CHINESE, "x" * 50_000], ids=["log", "chinese", "unbroken"])
def test_pages_add_up_to_the_whole_and_suit_the_context(text):
    pages, offset = [], 0
    while offset is not None:
        page, note = told(text, offset=offset, context_tokens=8000).split("\n", 1)[1].rsplit("\n", 1)
        pages.append(page)
        offset = None if note == "[This is the end.]" else int(re.search(r"\d+", note)[0])
    assert "".join(pages) == text and max(len(page.encode()) for page in pages) < 10_000


def test_finding_nothing_and_bad_arguments_are_said_plainly():
    assert "Nor are there similar words" in told(LOG, "zebra (.*")
    assert "past the end" in told(LOG, offset=10**9)
    assert "too long" in told(LOG, "x" * 501)


def test_a_match_goes_under_the_heading_of_its_own_message():
    chat = Readable("Shall I order 12? No, order 7.", ((0, "your reply"), (18, "the user's message")))
    assert read(chat, "order 7", 0).text.splitlines()[1:3] == ["[At offset 18, in the user's message]", "No, order 7."]
