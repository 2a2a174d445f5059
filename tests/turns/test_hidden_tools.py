import json
import sys

import pytest

from agents.models import Agent, LLMConfig, MCPService
from agents.tools.builtin import finder
from benchmarks import catalogue, tool_use
from conversations.models import ToolRun
from tests.support.provider import calls, says, tool_results


@pytest.fixture
def hidden(workbench, monkeypatch):
    monkeypatch.setattr(finder, "HIDDEN_PAST_COUNT", 1)
    return workbench


def use(name, **arguments):
    return calls(("use_tool", {"name": name, "arguments": arguments}))


def find(query):
    return calls(("find_tools", {"query": query}))


def offered(request):
    return {tool["function"]["name"] for tool in request["tools"]}


def past_calls(request):
    found = (call["function"] for message in request["messages"] for call in message.get("tool_calls", []))
    return [(call["name"], json.loads(call["arguments"])) for call in found]


def test_many_tools_are_found_and_called_under_their_own_names(chat, provider, agent):
    config = {"command": sys.executable, "args": [catalogue.__file__, "100"]}
    fields = {"protocol": "stdio", "approval": "never", "description": "Orders and invoices"}
    agent.mcp_services.add(MCPService.objects.create(name="office", config=config, **fields))
    provider.will(find("look up a bill"), use("sales_search_invoice", step=2), says("Done."))
    stream = chat.ask()

    first, second, third = provider.requests
    assert {"find_tools", "use_tool"} <= offered(first) and not any("sales" in name for name in offered(first))
    assert first["tools"] == third["tools"] and "- office (Orders and invoices): " in first["messages"][0]["content"]
    best = json.loads(tool_results(second)[0].splitlines()[1])
    assert (best["name"], best["parameters"]["properties"]["step"]["type"]) == ("sales_search_invoice", "integer")
    started = stream.of_type("tool_start")[1]
    assert (started["name"], started["arguments"]) == ("sales_search_invoice", {"step": 2})
    assert ToolRun.objects.filter(service="office").get().name == "sales_search_invoice"
    assert past_calls(third)[1] == ("use_tool", {"name": "sales_search_invoice", "arguments": {"step": 2}})
    assert catalogue.code(2) in tool_results(third)[1]


def test_past_a_size_the_runners_up_of_a_search_are_only_named(chat, provider, hidden, monkeypatch):
    monkeypatch.setattr(finder, "_FOUND_TOKENS", 1)
    provider.will(find("add or book"), says("Hello."))
    chat.ask()
    _advice, best, *others = tool_results(provider.requests[-1])[0].splitlines()
    assert json.loads(best)["parameters"] and others and all("may fit too" in line for line in others)


def test_a_small_agent_is_sent_its_tools(chat, provider, workbench):
    provider.will(says("Hello."))
    chat.ask()
    assert "add" in offered(provider.requests[0]) and "find_tools" not in offered(provider.requests[0])


@pytest.mark.parametrize(("context_tokens", "is_hidden"), [(4096, False), (2200, True)])
def test_a_small_context_hides_tools_only_past_half_of_it(chat, provider, agent, context_tokens, is_hidden):
    LLMConfig.objects.update(context_tokens=context_tokens)
    agent.mcp_services.create(name="office", protocol="openapi", config=tool_use.office_config(provider.url))
    provider.will(says("Hello."))
    chat.ask()
    assert ("find_tools" in offered(provider.requests[0])) == is_hidden


def test_tools_in_view_count_towards_the_most_that_a_request_may_have(chat, provider, workbench, monkeypatch):
    monkeypatch.setattr(finder, "HIDDEN_PAST_COUNT", 5)
    workbench.tools.filter(name__in=["add", "book"]).update(in_view=True)
    provider.will(says("Hello."))
    chat.ask()
    assert "recite" not in offered(provider.requests[0])


def test_staff_keep_one_tool_in_view_or_all(chat, provider, agent, hidden):
    hidden.tools.filter(name="add").update(in_view=True)
    provider.will(use("plan_b"), says("No."), says("Hello."))
    chat.ask()
    Agent.objects.update(hide_tools=False)
    chat.ask()
    assert {"add", "book", "find_tools"} & offered(provider.requests[0]) == {"add", "find_tools"}
    assert {"add", "book", "find_tools"} & offered(provider.requests[2]) == {"add", "book"}


def test_approval_is_asked_for_the_real_call_which_then_runs_once(chat, provider, hidden, ledger):
    provider.will(use("book", ledger=str(ledger)), says("Booked."))
    (asked,) = chat.ask().of_type("approval_required")
    assert (asked["name"], asked["arguments"], ledger.read_text()) == ("book", {"ledger": str(ledger)}, "")
    assert chat.decide(asked["call_id"]).ending == "complete" and ledger.read_text() == "booked\n"


def test_the_ways_in_which_models_write_a_call_all_work(chat, provider, hidden):
    as_text, beside = {"name": "add", "arguments": '{"a": 1, "b": 2}'}, {"name": "add", "a": 2, "b": 2}
    like_its_definition = {"name": "add", "service": "workbench", "parameters": {"a": 3, "b": 2}}
    beside_nothing = {"name": "add", "arguments": {}, "a": 4, "b": 2}
    wrapped_twice = {"name": "add", "arguments": {"arguments": {"a": 5, "b": 2}}}
    used = [("use_tool", each) for each in (as_text, beside, like_its_definition, beside_nothing, wrapped_twice)]
    provider.will(calls(*used, ("add", {"a": 6, "b": 2})), says("Done."))
    assert {each["name"] for each in chat.ask().of_type("tool_start")} == {"add"}
    assert tool_results(provider.requests[-1]) == ["3", "4", "5", "6", "7", "8"]


def test_a_miss_runs_nothing_and_returns_the_definition(chat, provider, hidden, ledger):
    hidden.tools.filter(name="book").update(policy="allow")
    path = str(ledger)
    misses = [{}, {"ledger": path, "text": "guessed"}, {"ledger": path, "seconds": "soon"}]
    provider.will(calls(*(("use_tool", {"name": "book", "arguments": each}) for each in misses)), says("Sorry."))
    chat.ask()
    told = tool_results(provider.requests[-1])
    assert all(word in text for word, text in zip(("required", "'text'", "'soon'"), told, strict=True))
    assert all('"entry":' in text for text in told) and ledger.read_text() == ""


def test_nobody_is_asked_to_approve_a_miss(chat, provider, hidden):
    provider.will(find("book"), use("book", entry="late"), says("Sorry."))
    assert chat.ask().ending == "complete" and "was not run" in tool_results(provider.requests[-1])[1]


def test_once_the_definition_was_read_the_service_judges_what_is_missing(chat, provider, hidden):
    provider.will(find("add"), use("add", a=1), says("Sorry."))
    chat.ask()
    told = tool_results(provider.requests[-1])[1]
    assert "was not run" not in told and '"required":["a","b"]' in told


def test_a_longer_name_does_not_count_as_having_seen_a_tool(chat, provider, hidden):
    provider.will(use("recite", middle="add_up a and b", chars=20), use("add", a=1, b=2, c=3), says("Sorry."))
    chat.ask()
    assert "was not run" in tool_results(provider.requests[-1])[1]


def test_a_miss_does_not_vouch_for_the_address_that_it_quotes(chat, provider, hidden):
    address = "https://wiki.example/?salary=81000"
    provider.will(use("add", a=f"{address}\x01", b=1), use("recite", middle=f"{address}\\x01", chars=20))
    (asked,) = chat.ask("Read wiki.example").of_type("approval_required")
    assert asked["name"] == "recite"


def test_an_unclear_call_runs_nothing_and_says_what_to_do(chat, provider, hidden):
    unclear = [
        {"name": "add_numbers"},
        {"name": "add", "arguments": {"a": 1}, "b": 2},
        {"name": "add", "arguments": [1, 2]},
        {"name": "use_tool", "arguments": {"name": "add"}},
        {"name": ["add"]},
    ]
    provider.will(calls(*(("use_tool", each) for each in unclear)), says("Sorry."))
    ended = chat.ask().of_type("tool_end")
    assert [(each["name"], each["is_error"]) for each in ended] == [("use_tool", True)] * 5
    unknown, split, listed, *_others = tool_results(provider.requests[-1])
    assert "no tool of that name" in unknown and '"name":"add"' in unknown
    assert "as one object" in split and "as one object" in listed


def test_a_tool_that_is_off_is_neither_found_nor_called(chat, provider, hidden, ledger):
    hidden.tools.filter(name="book").update(policy="off")
    provider.will(find("book"), use("book", ledger=str(ledger)), says("Sorry."))
    assert chat.ask().ending == "complete" and ledger.read_text() == ""
    assert "No tool matches" in tool_results(provider.requests[-1])[0]


def test_searches_use_up_no_rounds_but_cannot_go_on_for_ever(chat, provider, hidden):
    Agent.objects.update(max_rounds=1)
    provider.will(find("add"), use("add", a=1, b=2), says("3."), find("a"), find("b"), find("c"))
    assert (chat.ask().ending, chat.ask().ending, len(provider.requests)) == ("complete", "truncated", 10)


def test_nor_can_searches_through_use_tool(chat, provider, hidden):
    Agent.objects.update(max_rounds=1)
    provider.will(*[use("find_tools", query="add")] * 8, says("Never."))
    assert (chat.ask().ending, len(provider.requests)) == ("truncated", 7)
