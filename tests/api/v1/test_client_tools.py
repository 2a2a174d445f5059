from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import openai
import pytest
from django.db import connection
from django.utils import timezone

from agents.models import Agent, LLMConfig, MCPService
from conversations.models import Handover, ToolRun, Turn
from conversations.turns.clients.handovers import Handovers, expired
from conversations.turns.clients.history import NOT_SENT
from conversations.turns.clients.sweep import sweep_client_turns
from tests.api.v1.helpers import HI, ask, function, offered
from tests.support.api import API
from tests.support.claude import claude, thinks, uses
from tests.support.provider import calls, fails, says, tool_results
from tests.support.waiting import eventually

TIDE = [function("tide")]
BREST = ("tide", {"port": "Brest"})
SUM = ("add", {"a": 2, "b": 3})


def answered(messages, completion, *results):
    message = completion.choices[0].message
    pairs = zip(message.tool_calls, results, strict=True)
    return [*messages, message, *({"role": "tool", "tool_call_id": call.id, "content": text} for call, text in pairs)]


def books_unless_it_has(book):
    return lambda request: says("Booked.") if "confirmed" in tool_results(request) else calls(book)(request)


@pytest.fixture
def book(workbench, ledger):
    """A call that changes something, and runs unasked."""
    MCPService.objects.update(approval="never")
    return "book", {"ledger": str(ledger)}


def test_the_agents_calls_run_once_and_stay_in_view(sdk, provider, book, ledger):
    provider.will(calls(book, after=["Booking."]), calls(BREST, SUM, ("tide", {"port": "Cork"})))
    with sdk.chat.completions.stream(model="helper", messages=HI, tools=[function("tide", strict=True)]) as events:
        first = events.get_final_completion()
    choice = first.choices[0]
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", "Booking.")
    assert [call.function.parsed_arguments["port"] for call in choice.message.tool_calls] == ["Brest", "Cork"]
    assert provider.requests[0]["tools"][-1]["function"]["strict"] is True

    provider.will(calls(("add", {"a": 1, "b": 1}), after=["Adding."]), says("Done."))
    messages = answered(HI, first, "high", "low")
    second = ask(sdk, messages, tools=TIDE).choices[0].message
    ask(sdk, [*messages, second, *HI], tools=TIDE)
    later = provider.requests[-1]
    assert tool_results(later) == ["confirmed", "high", "5", "low", "2"]
    assert later["messages"][:-2] == provider.requests[-2]["messages"]
    assert later["messages"][-2]["content"] == "Done."
    assert ledger.read_text() == "booked\n" and ToolRun.objects.count() == 3


def test_results_that_are_sent_again_repeat_nothing_that_followed_them(sdk, provider, book, ledger, gate):
    provider.will(calls(BREST), calls(book), [gate], fails(401, "revoked"))
    messages = answered(HI, ask(sdk, tools=TIDE), "high")
    with ThreadPoolExecutor() as pool:
        first_try = pool.submit(ask, sdk, messages, tools=TIDE)
        eventually(lambda: len(provider.requests) == 3)
        assert Handover.objects.exists()  # already, should the process die now
        with pytest.raises(openai.ConflictError, match="still working"):
            ask(sdk, messages, tools=TIDE)
        gate.set()
        assert isinstance(first_try.exception(), openai.InternalServerError)
    provider.will(books_unless_it_has(book))
    assert [ask(sdk, messages, tools=TIDE).choices[0].message.content for _ in range(2)] == ["Booked."] * 2
    assert ledger.read_text() == "booked\n"


def test_one_id_finds_the_whole_turn_however_it_is_trimmed_or_branched(sdk, provider, book, ledger):
    provider.will(calls(SUM, BREST), calls(BREST), books_unless_it_has(book))
    first = answered(HI, ask(sdk, tools=TIDE), "high")
    second = ask(sdk, first, tools=TIDE)
    ask(sdk, answered([], second, "low"), tools=TIDE)
    assert tool_results(provider.requests[-1]) == ["5", NOT_SENT, "low", "confirmed"]
    for messages in (answered(first, second, "other"), first, [*first, *HI]):
        assert ask(sdk, messages, tools=TIDE).choices[0].message.content == "Booked."
    assert ledger.read_text() == "booked\n"


def test_a_call_under_another_id_runs_nothing_again(sdk, provider, book, ledger):
    provider.will(calls(book), calls(BREST), books_unless_it_has(book))
    completion = ask(sdk, tools=TIDE)
    (call,) = completion.choices[0].message.tool_calls
    given, call.id = call.id, "call_0"
    with pytest.raises(openai.BadRequestError, match="under another id"):
        ask(sdk, answered(HI, completion, "high"), tools=TIDE)
    call.id = f"toolu_{given}|fc_1"
    ask(sdk, answered(HI, completion, "high"), tools=TIDE)
    assert ledger.read_text() == "booked\n" and not Handover.objects.exclude(fingerprint="").exists()


def test_a_turn_that_grew_while_its_history_was_read_is_refused(sdk, provider, book, monkeypatch):
    provider.will(calls(BREST), books_unless_it_has(book))
    messages = answered(HI, ask(sdk, tools=TIDE), "high")
    ask(sdk, messages, tools=TIDE)
    monkeypatch.setattr(Handovers, "load", lambda *_: {})  # as it was before that request
    with pytest.raises(openai.ConflictError):
        ask(sdk, messages, tools=TIDE)


def test_claude_gets_its_signed_thinking_back(sdk, provider, workbench):
    LLMConfig.objects.update(api="anthropic")
    provider.will(claude(thinks("first"), uses("add", a=2, b=3)), claude(thinks("then"), uses("tide", z=1, a=2)))
    messages = answered(HI, ask(sdk, tools=TIDE), "high")
    provider.will(claude("Done."))
    ask(sdk, messages, tools=TIDE)
    blocks = [block for message in provider.requests[-1]["messages"] for block in message["content"]]
    assert [block["thinking"] for block in blocks if "thinking" in block] == ["first", "then"]


def test_what_is_kept_is_sealed_and_serves_one_user_and_agent_for_a_week(sdk, provider, workbench, server, stranger):
    provider.will(calls(("recite", {"middle": "Salaries", "chars": 1})), calls(BREST), says("Done."))
    messages = answered(HI, ask(sdk, tools=TIDE), "high")
    with connection.cursor() as cursor:
        cursor.execute("SELECT state FROM conversations_handover")
        assert "Salaries" not in cursor.fetchone()[0]

    def is_refused(client, model="helper"):
        with pytest.raises(openai.BadRequestError) as refused:
            client.chat.completions.create(model=model, messages=messages, tools=TIDE)
        return refused.value.code == "turn_expired"

    Agent.objects.create(slug="other", name="Other", llm=LLMConfig.objects.get(), everyone=True)
    with API(server, stranger) as theirs:
        assert is_refused(sdk.with_options(api_key=theirs.token)) and is_refused(sdk, "other")
    Handover.objects.update(used_at=timezone.now() - timedelta(days=6))
    ask(sdk, messages, tools=TIDE)
    assert Handover.objects.get().used_at > timezone.now() - timedelta(hours=1)
    Handover.objects.update(used_at=timezone.now() - timedelta(days=8))
    assert is_refused(sdk) and Turn.objects.count() == 2
    server.run(sweep_client_turns())
    assert not Handover.objects.exists()
    ask(sdk, [*messages, {"role": "assistant", "content": "Done."}, *HI], tools=TIDE)  # a later turn goes on without
    assert tool_results(provider.requests[-1]) == ["high"]


def test_the_rows_of_a_turn_expire_together(sdk, provider, workbench):
    provider.will(calls(SUM, BREST))
    ask(sdk, answered(HI, ask(sdk, tools=TIDE), "high"), tools=TIDE)
    first = Handover.objects.earliest("created_at")
    Handover.objects.filter(pk=first.pk).update(used_at=timezone.now() - timedelta(days=8))
    assert not expired().exists()
    assert len(Handovers(first.user_id, first.agent_id).load([first.turn_key])[first.turn_key]) == 2


def test_long_results_and_sources_outlast_the_handover(sdk, provider, workbench, handbook):
    wanted = calls(("recite", {"middle": "The needle", "chars": 900_000}), ("search_documents", {"query": "laptops"}))
    provider.will(wanted, calls(BREST))
    messages = answered(HI, ask(sdk, tools=TIDE), "high")

    def reads(request):
        long_call = request["messages"][2]["tool_calls"][0]["id"]
        return calls(("read_result", {"id": long_call, "query": "needle"}))(request)

    provider.will(reads, says("Three years [1]."))
    (annotation,) = ask(sdk, messages, tools=TIDE).choices[0].message.annotations
    assert "The needle" in tool_results(provider.requests[-1])[-1] and annotation.url_citation.title == "it.md"


def test_a_callers_tool_takes_the_place_of_none_of_the_agents(sdk, provider, workbench, ledger, monkeypatch):
    monkeypatch.setattr("agents.tools.builtin.finder.HIDDEN_PAST_COUNT", 1)
    tools, booking = [function("book"), function("use_tool")], {"name": "book", "arguments": {"ledger": str(ledger)}}
    provider.will(calls(("client__book", {})), calls(("use_tool", booking)), says("I could not."))
    first = ask(sdk, tools=tools)
    assert offered(provider.requests[0]) == [
        "find_tools",
        "use_tool",
        "read_result",
        "client__book",
        "client__use_tool",
    ]
    assert first.choices[0].message.tool_calls[0].function.name == "book" and not Handover.objects.exists()
    second = ask(sdk, answered(HI, first, "mine"), tools=tools)
    assert provider.requests[1]["messages"][2]["tool_calls"][0]["function"]["name"] == "client__book"
    assert second.denied_calls[0]["name"] == "book" and ledger.read_text() == ""


def test_a_named_tool_is_the_answer_and_the_agent_may_work_first(sdk, provider, workbench):
    Agent.objects.update(max_rounds=1)
    provider.will(calls(SUM), calls(BREST))
    choice = ask(sdk, tools=[*TIDE, function("wind")], tool_choice=function("tide")).choices[0]
    assert choice.finish_reason == "tool_calls" and "wind" not in offered(provider.requests[0])
    named = {"type": "function", "function": {"name": "tide"}}
    assert [request["tool_choice"] for request in provider.requests] == ["required", named]


def test_allowed_tools_narrow_what_is_offered(sdk, provider):
    provider.will(calls(BREST))
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [*TIDE, function("moon")]}}
    ask(sdk, tools=[*TIDE, function("wind"), function("moon")], tool_choice=allowed)
    assert (offered(provider.requests[0]), provider.requests[0]["tool_choice"]) == (["tide", "moon"], "required")


def test_choosing_none_leaves_the_agent_its_own_tools(sdk, provider, workbench):
    provider.will(says("ok"))
    ask(sdk, tools=[*TIDE, {"type": "custom"}], tool_choice="none")
    (request,) = provider.requests
    assert "add" in offered(request) and "tide" not in offered(request) and "tool_choice" not in request


def test_one_call_at_a_time_holds_whatever_the_model_does(sdk, provider):
    provider.will(calls(BREST, ("tide", {"port": "Cork"})))
    assert len(ask(sdk, tools=TIDE, parallel_tool_calls=False).choices[0].message.tool_calls) == 1


def test_calls_from_elsewhere_are_history_like_any_other(sdk, provider):
    provider.will(says("High."))
    call = {"id": "toolu_01", "type": "function", "function": {"name": "tide", "arguments": '{"port": "Brest"}'}}
    result = {"role": "tool", "tool_call_id": "toolu_01", "content": "high"}
    ask(sdk, [*HI, {"role": "assistant", "tool_calls": [call]}, result], tools=TIDE)
    (request,) = provider.requests
    assert tool_results(request) == ["high"] and request["messages"][2]["tool_calls"][0]["function"] == call["function"]
