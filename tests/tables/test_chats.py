"""Tables in a chat: what the model is told, whose tables it reaches, and what the user gets."""

import json
import signal
import subprocess

import pytest

from conversations.models import AttachedTable, Attachment, Message
from tests.support.api import API
from tests.support.provider import calls, says, tool_results
from tests.support.waiting import eventually
from tests.tables.samples import xlsx

SALES = "region,amount\nNorth,10.10\n<b>South</b>,0.20\nWest,n/a\nTotal,10.30\n"
in_process = pytest.mark.usefixtures("no_processes")


def first_message(provider):
    return next(each["content"] for each in provider.requests[-1]["messages"] if each["role"] == "user")


def test_the_user_gets_the_query_its_table_a_chart_and_the_files(ask, attach, chat, api, visitor, server, stranger):
    end = ask("select region, amount from sales", attach("sales.csv", SALES), chart="bar")
    assert "| North | 10.10 |" in end["result"] and "'n/a' in row 4" in end["result"]
    assert "result.csv" not in end["result"] and "chart.svg is shown" in end["result"]
    assert [file["name"] for file in end["files"]] == ["result.csv", "chart.svg"]
    download = f"/attachments/{end['files'][0]['id']}"
    assert api.get(download).content.decode("utf-8-sig").split() == [
        "region,amount",
        "North,10.10",
        "<b>South</b>,0.20",
        "West,",
    ]
    with API(server, stranger) as other:
        assert other.get(download).status_code == 404
    page = visitor.get(f"/chats/{chat.id}/").text
    assert "<td>&lt;b&gt;South&lt;/b&gt;</td>" in page and "<b>South" not in page
    assert "<title>Bar chart of amount by region</title>" in page and "left out as totals: 1." in page
    assert "| --- | --: |\n| North | 10.10 |" in api.get(f"/export/{chat.id}").text
    exported = api.get("/export").json()["sessions"][0]["messages"][1]["parts"][0]
    assert exported["table"]["rows"][0] == ["North", "10.10"]
    api.delete(chat.url).raise_for_status()
    assert not AttachedTable.objects.exists()


@in_process
def test_a_large_table_is_described_and_a_small_one_is_also_sent_whole(chat, provider, attach):
    large = "n,code\n" + "".join(f"{number},0{number}\n" for number in range(3000))
    provider.will(says("ok"))
    chat.ask(attachments=[attach("销售 2026.csv", large), attach("sales.csv", SALES)])
    told = first_message(provider)
    assert 'Table "销售_2026" (A1:B3001) has 3000 rows.\nColumns: "n" BIGINT, "code" VARCHAR' in told
    assert "| 4 | 04 |" in told and "2999" not in told and SALES in told
    chat.ask()
    first, last = provider.requests
    assert last["messages"][: len(first["messages"])] == first["messages"] and last["tools"] == first["tools"]


@in_process
def test_a_second_file_of_one_name_gets_a_number_and_goes_with_its_branch(ask, attach, chat, provider, visitor):
    provider.will(says("ok"))
    chat.ask(attachments=[attach("sales.csv", "n\n1\n")])
    chat.ask("Second")
    second = Message.objects.get(content="Second")
    assert "| 1 | 2 |" in ask("from sales, sales_2", attach("Sales.csv", "n\n2\n"))["result"]
    provider.will(calls(("query_tables", {"sql": "from sales_2"})), says("ok"))
    visitor.post(f"/chats/{chat.id}/messages/{second.pk}/edit", data={"content": "Other"})
    chat.settled()
    (result,) = tool_results(provider.requests[-1])
    assert "sales_2 does not exist" in result and 'The tables are: "sales".' in result


@in_process
def test_another_chat_has_no_tables(chat, api, agent, provider, attach):
    provider.will(says("ok"))
    chat.ask(attachments=[attach("sales.csv", SALES)])
    api.chat(agent).ask(attachments=[attach("note.txt", "Hello")])
    assert ["query_tables" in json.dumps(request) for request in provider.requests] == [True, False]


def test_stop_ends_the_query(chat, provider, attach, monkeypatch):
    file, started = attach("sales.csv", SALES), []

    class Noted(subprocess.Popen):
        def communicate(self, *arguments):
            started.append(self)
            return super().communicate(*arguments)

    monkeypatch.setattr(subprocess, "Popen", Noted)
    provider.will(calls(("query_tables", {"sql": "select sum(range) from range(1000000000000)"})))
    events = chat.send(attachments=[file])
    eventually(lambda: started)
    chat.stop()
    events.finish()
    assert started[0].wait(10) == -signal.SIGKILL


@in_process
def test_a_csv_that_the_last_release_stored_becomes_a_table(ask, owner):
    old = Attachment.objects.create(user=owner, name="sales.csv", media_type="text/plain", text=SALES)
    assert "| 10.30 |" in ask("select sum(amount) from sales", str(old.pk))["result"]


@in_process
def test_the_table_follows_another_encoding(ask, attach, chat, provider, api):
    file = attach("towns.csv", "Город;n\nТверь;1\n".encode("cp1251"))
    provider.will(says("ok"))
    chat.ask(attachments=[file])
    assert "Город" not in first_message(provider)
    api.patch(f"/api/attachments/{file}", json={"encoding": "cp1251"}).raise_for_status()
    assert "| Тверь |" in ask("select Город from towns")["result"]
    assert '"Город" VARCHAR' in first_message(provider)


@in_process
def test_a_wide_workbook_and_a_large_result_fit_a_small_context(chat, provider, attach, llm):
    llm.context_tokens = 4096
    llm.save()
    rows = [[f"a long name {number}" for number in range(300)], *[list(range(300))] * 30]
    provider.will(calls(("query_tables", {"sql": "from wide_b"})), says("ok"))
    events = chat.ask(attachments=[attach("wide.xlsx", xlsx(A=rows, B=rows))])
    assert events.text == "ok" and 'Table "wide_b"' in first_message(provider)
    assert len(json.dumps(provider.requests[-1])) < 3 * 4096
