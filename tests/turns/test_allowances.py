"""Allowing a tool for a whole chat, and denying a call with a reason."""

import pytest
from django.contrib.auth.models import Group

from agents.models import Rule, Tool
from conversations.models import Allowance
from tests.support.api import API
from tests.support.provider import calls, says, tool_results


@pytest.fixture
def book(workbench, ledger):
    return lambda entry: ("book", {"ledger": str(ledger), "entry": entry})


@pytest.fixture
def allowed(chat, api, provider, book):
    """The address of the chat's allowance for `book`, which has run once."""
    provider.will(calls(book("first")), says("Done."))
    assert chat.decide(asked(chat.ask())[0], remember=True).ending == "complete"
    (item,) = api.get(f"{chat.url}/allowances").json()["items"]
    assert (item["service"], item["name"]) == ("workbench", "book")
    return f"{chat.url}/allowances/{item['id']}"


def asked(stream):
    return [event["call_id"] for event in stream.finish().of_type("approval_required")]


def test_it_covers_the_rest_of_the_round_and_later_turns_of_that_chat_only(chat, api, agent, provider, book, ledger):
    provider.will(calls(book("a"), book("b"), book("c")), calls(book("d")), says("Done."))
    first, second, _third = asked(chat.ask())
    chat.decide(second, approve=False, reason="Not on a Friday").finish()
    assert chat.decide(first, remember=True).ending == "complete"
    assert tool_results(provider.requests[-1])[1].endswith("Not on a Friday")
    provider.will(calls(book("e")), says("Done."), calls(book("elsewhere")))
    assert chat.ask().ending == "complete"
    assert api.chat(agent).ask().ending == "awaiting_approval"
    assert ledger.read_text().split() == ["a", "c", "d", "e"]


def test_withdrawn_in_the_middle_of_a_round_it_covers_none_of_the_rest(
    chat, api, server, stranger, provider, book, ledger, allowed, tmp_path
):
    provider.will(calls(book("a"), ("wait_for", {"path": str(tmp_path / "go")}), book("b"), book("c")))
    stream = chat.send()
    stream.until("tool_progress")
    with API(server, stranger) as other:
        assert [other.delete(allowed).status_code, other.get(f"{chat.url}/allowances").status_code] == [404, 404]
    assert [api.delete(allowed).status_code for _ in range(2)] == [204, 204]
    (tmp_path / "go").touch()
    assert len(asked(stream)) == 2
    assert ledger.read_text().split() == ["first", "a"]


def test_it_never_overrides_a_rule(chat, provider, workbench, book, ledger, allowed):
    Rule.objects.create(service=workbench, tool="book", approvers=Group.objects.create(name="managers"))
    provider.will(calls(book("ruled")))
    (call_id,) = asked(chat.ask())
    assert chat.decide(call_id, remember=True).status == 403
    assert ledger.read_text() == "first\n"


def test_it_ends_for_good_when_the_tools_definition_changes(chat, provider, book, allowed):
    tool = Tool.objects.get(name="book")
    for digests in (["another"], tool.accepted_digests):
        tool.accepted_digests = digests
        tool.save()
    provider.will(calls(book("again")))
    assert chat.ask().ending == "awaiting_approval"


def test_it_ends_when_the_service_leads_elsewhere(workbench, allowed):
    workbench.description = "Renamed things"
    workbench.save()
    assert Allowance.objects.exists()
    workbench.config = workbench.config | {"args": ["another.py"]}
    workbench.save()
    assert not Allowance.objects.exists()


def test_staff_can_forbid_it_also_after_the_user_was_asked(chat, api, agent, provider, book, allowed):
    provider.will(calls(book("elsewhere")), calls(book("again")))
    other = api.chat(agent)
    (earlier,) = asked(other.ask())
    Tool.objects.filter(name="book").update(ask_each_time=True)
    (later,) = asked(chat.ask())
    assert [other.decide(earlier, remember=True).status, chat.decide(later, remember=True).status] == [403, 403]
    assert other.reply()["status"] == "awaiting_approval" and api.get(f"{chat.url}/allowances").json()["items"] == []


@pytest.mark.parametrize("tool", ["add", "book"])
def test_it_does_not_cover_an_address_that_the_model_made_up(chat, provider, book, tool):
    Tool.objects.filter(name="add").update(policy="ask")

    def call(text):
        return book(text) if tool == "book" else ("add", {"a": 1, "b": 2, "source": text})

    seen, leak = call("https://seen.example/"), call("https://stranger.example/81000")
    provider.will(calls(seen, call("plain"), leak), calls(seen, call("plain"), leak))
    first, _plain, leaking = asked(chat.ask())
    assert chat.decide(first, remember=True).ending == "awaiting_approval"
    (again,) = chat.decide(leaking, approve=False).finish().of_type("approval_required")
    assert again["arguments"] == leak[1]
    assert chat.decide(again["call_id"], remember=True).status == 403


def test_a_decision_that_contradicts_itself_or_is_too_long_decides_nothing(chat, provider, book):
    provider.will(calls(book("a")))
    (call_id,) = asked(chat.ask())
    assert chat.decide(call_id, approve=False, remember=True).status == 400
    assert chat.decide(call_id, reason="Only half of it").status == 400
    assert chat.decide(call_id, approve=False, reason="x" * 2001).status == 413
    assert chat.reply()["status"] == "awaiting_approval"
