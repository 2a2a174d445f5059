import codecs
import csv
import io

import httpx2
import pytest

from agents.models import Agent
from conversations.usage import spreadsheet
from tests.usage.support import spend


@pytest.fixture
def export(server, staff_with):
    cookies = {"sessionid": staff_with("view_dailyusage").client.cookies["sessionid"].value}
    url = f"{server.url}/admin/conversations/turn/export/"
    return lambda **query: httpx2.get(url, params=query, cookies=cookies, trust_env=False, timeout=60).content


def read(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def test_cached_tokens_have_their_columns(export, owner):
    spend(owner, tokens=1000, cached_tokens=750, written_tokens=50)
    (row,) = read(export())
    assert (row["cached_tokens"], row["cache_write_tokens"]) == ("750", "50")


def test_each_round_of_the_selection_comes_once(export, owner, stranger, agent, monkeypatch):
    monkeypatch.setattr(spreadsheet, "PAGE", 2)
    Agent.objects.update(name='助手, "one"')
    for tokens, days_ago in [(3, 0), (1, 2), (4, 0), (5, 0), (6, 0), (2, 1), (7, 40)]:
        spend(owner, agent, tokens, days_ago)
    spend(stranger, None, 8, price=None, is_estimated=True)
    content = export(user_id=owner.pk)
    assert content.startswith(codecs.BOM_UTF8) and content.endswith(b"\r\n")
    assert [row["prompt_tokens"] for row in read(content)] == list("123456")
    assert [read(content)[0][name] for name in ("user", "agent", "cost")] == ["owner", '助手, "one"', "0.000010000"]
    assert [read(export())[-1][name] for name in ("user", "agent", "cost", "estimated")] == ["stranger", "", "", "1"]


def test_no_name_becomes_a_formula(export, owner, agent):
    owner.username = "@SUM"
    owner.save()
    Agent.objects.update(name=" =1+1")
    spend(owner, agent, llm="a;-2", model="＋3\n+4")
    (row,) = read(export())
    assert [row[name] for name in ("user", "agent", "llm", "model")] == ["'@SUM", "' =1+1", "a;'-2", "'＋3\n'+4"]
