from concurrent.futures import ThreadPoolExecutor

import pytest

from agents.models import Agent, Tool
from conversations.models import ToolRun
from tests.support.provider import calls, says, tool_results
from tests.support.waiting import eventually


@pytest.fixture
def ask_to_book(chat, provider, workbench, ledger):
    def ask(*entries):
        provider.will(calls(*[("book", {"ledger": str(ledger), "entry": entry}) for entry in entries]), says("Done."))
        stream = chat.ask()
        assert stream.ending == "awaiting_approval"
        return [event["call_id"] for event in stream.of_type("approval_required")]

    return ask


def test_a_writing_call_waits_with_its_exact_arguments(chat, ask_to_book, ledger):
    (call_id,) = ask_to_book("one")
    pending = {"call_id": call_id, "name": "book", "arguments": {"ledger": str(ledger), "entry": "one"}}
    assert chat.reply()["meta"]["pending_approvals"] == [pending]
    assert chat.follow().finish().of_type("approval_required") == [{"type": "approval_required", **pending}]
    assert ledger.read_text() == ""
    assert not ToolRun.objects.exists()


def test_of_simultaneous_approvals_one_counts(chat, ask_to_book, ledger):
    (call_id,) = ask_to_book("one")
    with ThreadPoolExecutor(4) as pool:
        assert sorted(stream.status for stream in pool.map(chat.decide, [call_id] * 4)) == [200, 409, 409, 409]
    assert chat.settled()["content"] == "Done."
    assert ledger.read_text() == "one\n"
    assert chat.follow().finish().of_type("approval_required") == []


def test_a_round_waits_for_all_of_its_decisions_and_then_runs_in_order(chat, ask_to_book, ledger, provider):
    first, second, third = ask_to_book("one", "two", "three")
    assert [event["type"] for event in chat.decide(third).finish().events] == ["start", "done"]
    assert chat.decide(second, approve=False).ending == "awaiting_approval"
    assert ledger.read_text() == ""
    rest = chat.decide(first).finish()
    assert [(event["call_id"], event["is_error"]) for event in rest.of_type("tool_end")] == [
        (first, False),
        (second, True),
        (third, False),
    ]
    assert len(rest.of_type("tool_start")) == 3
    assert ledger.read_text() == "one\nthree\n"
    assert "did not approve" in tool_results(provider.requests[-1])[1]


def test_an_unclear_decision_decides_nothing(chat, api, ask_to_book):
    (call_id,) = ask_to_book("one")
    for change in ({"call_id": "unknown"}, {"approve": "false"}, {"approve": 1}):
        assert api.post(f"{chat.url}/approvals", json={"call_id": call_id, "approve": True} | change).status_code == 400
    assert chat.reply()["status"] == "awaiting_approval"


@pytest.mark.parametrize("move_on", ["ask", "stop"])
def test_a_new_message_or_a_stop_denies_what_waits(chat, ask_to_book, ledger, move_on):
    first, second = ask_to_book("one", "two")
    chat.decide(first).finish()
    getattr(chat, move_on)()
    reply = chat.messages()[1]
    assert reply["status"] == "stopped"
    assert [run["state"] for run in reply["meta"]["mcp_tool_runs"]] == ["skipped", "denied"]
    assert chat.decide(second).status == 409
    assert ledger.read_text() == ""


@pytest.mark.parametrize(("ended_by", "second"), [("shutdown", "ok"), ("stop", "skipped")])
def test_continue_runs_what_was_approved_unless_the_user_stopped_it(
    server, chat, provider, workbench, ledger, ended_by, second
):
    slow, quick = {"ledger": str(ledger), "entry": "one", "seconds": 60}, {"ledger": str(ledger), "entry": "two"}
    provider.will(calls(("book", slow), ("book", quick)), says("Done."))
    for asked in chat.ask().of_type("approval_required"):
        chat.decide(asked["call_id"]).hang_up()
    eventually(ledger.read_text)
    server.end_turns() if ended_by == "shutdown" else chat.stop()
    assert [run["state"] for run in chat.settled()["meta"]["mcp_tool_runs"]] == ["unknown", "skipped"]
    assert chat.carry_on().ending == "complete"
    assert [run["state"] for run in chat.reply()["meta"]["mcp_tool_runs"]] == ["unknown", second]
    assert ledger.read_text().split() == (["one", "two"] if second == "ok" else ["one"])


def test_access_to_the_agent_is_checked_again(chat, ask_to_book, ledger):
    (call_id,) = ask_to_book("one")
    Agent.objects.update(everyone=False)
    assert chat.decide(call_id).status == 404
    assert ledger.read_text() == ""


def test_a_tool_that_was_turned_off_meanwhile_does_not_run(chat, ask_to_book, ledger):
    (call_id,) = ask_to_book("one")
    Tool.objects.filter(name="book").update(policy="off")
    assert "no longer available" in chat.decide(call_id).until("tool_end")["result"]
    assert ledger.read_text() == ""


def test_a_tools_own_policy_beats_its_services(chat, provider, workbench, ledger):
    provider.will(says("Hi"), calls(("book", {"ledger": str(ledger)})), calls(("add", {"a": 1, "b": 1})))
    chat.ask()
    Tool.objects.filter(name="book").update(policy="allow")
    Tool.objects.filter(name="add").update(policy="ask")
    assert [event["name"] for event in chat.ask().of_type("approval_required")] == ["add"]
    assert ledger.read_text() == "booked\n"
