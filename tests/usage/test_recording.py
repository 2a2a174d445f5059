import io
from decimal import Decimal

import pytest
from django.core.management import call_command

from agents.models import LLMConfig
from conversations.models import DailyUsage, Round, Turn
from conversations.usage import ledger
from tests.support.provider import CUT, calls, delta, fails, finish, says
from tests.support.waiting import eventually
from tests.usage.support import rounds, spend, usage

TOKENS = ("prompt_tokens", "completion_tokens", "is_estimated")
ASKED = 11  # the estimate for "Be brief." and "Hello there!!"


def test_each_round_is_priced_as_of_its_moment(chat, provider, priced, workbench):
    provider.will(calls(("add", {"a": 1, "b": 2}), after=[usage(1000, 10)]), says("3", usage(2000, 1)))
    chat.ask()
    LLMConfig.objects.update(input_price="0.1", output_price="0.2")
    chat.ask()
    assert rounds("number", "model", "outcome", *TOKENS, "cost") == [
        (1, "scripted", "complete", 1000, 10, False, Decimal("0.0026")),
        (2, "scripted", "complete", 2000, 1, False, Decimal("0.00501")),
        (1, "scripted", "complete", 2000, 1, False, Decimal("0.0002002")),
    ]
    assert all(0 <= first <= whole for first, whole in rounds("first_token_ms", "duration_ms"))
    assert chat.messages()[1]["meta"]["usage"] == {
        "prompt_tokens": 3000,
        "cached_tokens": 0,
        "completion_tokens": 11,
        "cost": 0.00761,
    }


def test_tokens_that_the_provider_does_not_report_are_estimated_and_marked(chat, provider):
    provider.will(says("abcdef" * 10, delta(reasoning_content="想" * 3)))
    chat.ask("Hello there!!")
    assert rounds(*TOKENS, "cost") == [(ASKED, 14, True, None)]
    assert chat.reply()["meta"]["usage"] == {
        "prompt_tokens": ASKED,
        "cached_tokens": 0,
        "completion_tokens": 14,
        "estimated": True,
    }


def test_a_stopped_round_counts_its_text_and_its_unfinished_call(chat, provider, gate):
    call = delta(tool_calls=[{"index": 0, "function": {"name": "add", "arguments": '{"a": "' + "1" * 400}}])
    provider.will(says(usage(70, 1), call, "abcdef" * 10, gate))
    chat.send().until("delta")
    chat.stop()
    chat.settled()
    ((outcome, prompt, completion, is_estimated),) = rounds("outcome", *TOKENS)
    assert (outcome, prompt, is_estimated) == ("stopped", 70, True)
    assert 110 <= completion <= 115


def test_broken_and_cut_rounds_count(chat, provider, settings):
    provider.will(
        [delta(content="abcdef" * 3), CUT], [delta(content="x"), usage(9, 4), *finish("length")], says("y" * 120)
    )
    chat.ask("Hello there!!")
    chat.carry_on().finish()
    settings.MAX_REPLY_CHARS = 50
    chat.carry_on().finish()
    assert rounds("outcome", "cause", "completion_tokens") == [("failed", "broken", 3), ("cut", "", 4), ("cut", "", 20)]
    assert chat.reply()["meta"]["usage"]["completion_tokens"] == Turn.objects.get().completion_tokens == 27


def test_refused_requests_cost_nothing_and_the_fallback_is_charged(chat, provider, priced, monkeypatch):
    monkeypatch.setattr("agents.llm.retries.BACKOFF_SECONDS", (0,))
    spare = LLMConfig.objects.create(name="spare", base_url=provider.url, model="big", input_price=7, output_price=7)
    LLMConfig.objects.filter(name="main").update(fallback=spare)
    provider.will(fails(503, "busy"), fails(503, "busy"), says("ok", usage(900, 100)))
    chat.ask()
    assert rounds("llm", "outcome", *TOKENS, "cost") == [
        ("main", "retried", 0, 0, False, 0),
        ("main", "failed", 0, 0, False, 0),
        ("spare", "complete", 900, 100, False, Decimal("0.007")),
    ]
    assert Turn.objects.get().llm == "spare"


def test_an_empty_answer_that_is_asked_again_is_charged(chat, provider, monkeypatch):
    monkeypatch.setattr("agents.llm.retries.BACKOFF_SECONDS", (0,))
    provider.will(says(usage(50, 30)), says("ok", usage(50, 1)))
    chat.ask()
    assert rounds("outcome", *TOKENS) == [("retried", 50, 30, False), ("complete", 50, 1, False)]


def test_a_request_that_cannot_be_made_is_a_free_error(chat, provider):
    LLMConfig.objects.update(context_tokens=256)
    assert chat.ask("word " * 2000).ending == "error"
    assert (rounds("outcome", "cause", *TOKENS), provider.requests) == ([("failed", "too_long", 0, 0, False)], [])


def test_apis_and_commands_are_recorded(api, agent, provider, tmp_path):
    provider.will(says("ok", usage(5, 2)))
    api.post("/api/chat", json={"prompt": "Hi"})
    api.post("/v1/chat/completions", json={"model": "helper", "messages": [{"role": "user", "content": "Hi"}]})
    call_command("chat", "Hi", agent="helper", stdout=io.StringIO())
    (script := tmp_path / "script.yaml").write_text("agent: helper\nturns: [Hi]")
    call_command("chat", "--script", str(script), stdout=io.StringIO(), stderr=io.StringIO())
    assert rounds("agent_id", *TOKENS) == [(0, 5, 2, False), *[(agent.pk, 5, 2, False)] * 3]


def test_usage_outlives_a_chat_deleted_midway_and_its_user(chat, provider, gate, owner):
    provider.will(says("abcdef" * 5, gate))
    chat.send("Hello there!!").until("delta")
    chat.api.delete(chat.url).raise_for_status()
    eventually(lambda: Turn.objects.get().status == "stopped")
    user_id = owner.pk
    owner.delete()
    assert rounds("user_id", *TOKENS) == [(user_id, ASKED, 5, True)]


def test_a_crash_leaves_estimates_that_continuing_adds_to(
    api, chat, provider, gate, start_server, age_heartbeats, staff_with
):
    doomed = start_server()
    provider.will(says("abcdef" * 10, gate), says("abcdef" * 500, gate), says(gate), says("more", usage(100, 1)))
    chat.via(doomed).send("Hello there!!").until("delta")
    stateless = api.open("POST", f"{doomed.url}/api/chat/stream", {"prompt": "Hi"})
    next(iter(stateless))
    silent = api.chat(Turn.objects.earliest("pk").agent).via(doomed).send()
    eventually(lambda: chat.reply()["content"] and Round.objects.filter(completion_tokens=500))
    eventually(lambda: Round.objects.count() == 3 and len(provider.requests) == 3)
    doomed.kill()
    silent.hang_up()
    age_heartbeats()

    assert staff_with("view_dailyusage").client.get("/admin/").status_code == 200
    assert rounds("outcome", *TOKENS) == [
        ("interrupted", ASKED, 10, True),
        ("interrupted", 6, 500, True),
        ("interrupted", 9, 0, True),
    ]
    assert chat.carry_on().ending == "complete"
    assert rounds("outcome", *TOKENS)[:2] == [("interrupted", ASKED, 10, True), ("complete", 100, 1, False)]
    assert chat.reply()["meta"]["usage"] == {
        "prompt_tokens": 100 + ASKED,
        "cached_tokens": 0,
        "completion_tokens": 11,
        "estimated": True,
    }


@pytest.mark.parametrize("tokens", [100, 40, 700])
def test_writing_a_round_again_replaces_what_it_counted(owner, tokens):
    spend(owner, tokens=100)
    for _ in range(2):
        again = Round.objects.get()
        again.prompt_tokens = tokens
        ledger.record([again])
    assert DailyUsage.objects.values_list("rounds", "tokens").get() == (1, tokens)
