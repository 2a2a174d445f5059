"""Servers whose context, or whose count of tokens, is not what we took it for."""

from dataclasses import replace

import pytest

from agents.llm.probe import probe
from agents.llm.rounds import stream_round
from agents.runtime.model import AnsweredCall, AssistantMessage, Prompt, ToolSpec, UserMessage
from agents.runtime.parts import Notice
from agents.runtime.tokens import estimate_prompt_tokens
from agents.runtime.windows import Window
from tests.llm.helpers import ADD, QUESTION, ask, failure, snapshot
from tests.support.provider import calls, delta, says

SHORTENED, CUT = Notice("history_shortened"), Notice("prompt_cut")
LOADED = {"models": [{"name": "other:latest", "context_length": 512}, {"name": "m:latest", "context_length": 4096}]}


def chat(turns):
    """Of about 260 tokens a turn."""
    past = tuple((UserMessage(f"question {n}"), AssistantMessage(text="sand " * 200)) for n in range(turns))
    return Prompt(exchanges=(*past, (QUESTION,)), tools=(ADD,))


def usage(tokens):
    return {"choices": [], "usage": {"prompt_tokens": tokens, "completion_tokens": 1}}


def from_ollama(text):
    return delta(content=text) | {"system_fingerprint": "fp_ollama"}


def sizes(provider):
    return [len(request["messages"]) for request in provider.requests]


@pytest.mark.parametrize(
    ("path", "page"),
    [
        ("/api/ps", LOADED),
        ("/props", {"default_generation_settings": {"n_ctx": 4096}, "total_slots": 4}),
        ("/v1/models", {"data": [{"id": "m", "owned_by": "vllm", "max_model_len": 4096}]}),
        ("/api/v0/models", {"data": [{"id": "m", "max_context_length": 131072, "loaded_context_length": 4096}]}),
    ],
)
async def test_a_test_finds_the_context_of_each_kind_of_local_server(provider, path, page):
    provider.pages[path] = page
    provider.will(says("Hello"))
    found = [(await probe(snapshot(provider, context_tokens=stated)))[-1] for stated in (None, 32_000, 2000)]
    assert [step.context_tokens for step in found] == [4096, 4096, None]
    assert all("4096 tokens" in step.detail for step in found)


async def test_ollama_is_asked_for_its_context_before_a_chat_is_sent(provider):
    provider.pages["/api/ps"] = LOADED
    provider.will(says("ok"))
    assert (await ask(snapshot(provider, provider="ollama", context_tokens=32_000), chat(40))).notices == [SHORTENED]
    assert sizes(provider) < [25]


async def test_an_ollama_that_is_known_only_by_its_reply_has_its_answer_to_a_cut_prompt_withheld(provider):
    provider.pages["/api/ps"] = LOADED
    provider.will(says(from_ollama("wrong")), says(from_ollama("right")))
    assert (await ask(snapshot(provider), chat(40))).text == "right"
    await ask(snapshot(provider), chat(40))
    whole, fitted, later = sizes(provider)
    assert whole == 81 and later == fitted < 25


async def test_such_an_ollama_is_asked_again_only_if_that_changes_something(provider):
    provider.pages["/api/ps"] = LOADED
    provider.will(says(from_ollama("ok")))
    await ask(snapshot(provider), chat(2))
    await ask(snapshot(provider, parameters={"max_completion_tokens": 9}), chat(2))
    assert [request.get("max_tokens") for request in provider.requests] == [None, None, 9]


async def test_a_message_that_ollama_would_cut_is_refused(provider):
    provider.pages["/api/ps"] = LOADED
    prompt = Prompt(exchanges=((UserMessage("1234 " * 2000),),))
    assert "shorter message" in (await failure(snapshot(provider, provider="ollama"), prompt)).message


@pytest.mark.parametrize("reported", [4096, 2050, 3900])
async def test_behind_a_gateway_the_usage_gives_the_cut_away(provider, reported):
    provider.will(says("wrong", usage(reported)), says("right"))
    assert (await ask(snapshot(provider), chat(60))).notices == [CUT]
    assert (await ask(snapshot(provider), chat(60))).notices == [SHORTENED]
    assert sizes(provider)[1] < 25


async def test_a_call_that_rests_on_a_cut_prompt_is_never_run(provider):
    provider.will(calls(("add", {"a": 0}), after=[usage(4096)]), calls(("add", {"a": 1})))
    round_ = await ask(snapshot(provider), chat(60))
    assert ([call.arguments for call in round_.end.calls], round_.notices) == ([{"a": 1}], [SHORTENED])


@pytest.mark.parametrize("name", ["custom", "ollama"])
@pytest.mark.parametrize(("question", "reported"), [("Why?", 12), ("Why?", 270), ("tide " * 1700, 2048)])
async def test_a_server_that_reports_only_uncached_tokens_raises_no_alarm(provider, name, question, reported):
    provider.will(says("ok", usage(reported)))
    prompt = Prompt(exchanges=(*chat(60).exchanges[:-1], (UserMessage(question),)))
    for _ in range(2):
        round_ = await ask(snapshot(provider, provider=name), prompt)
        assert (round_.notices, round_.end.window) == ([], None)
    assert sizes(provider) == [121, 121]


def after(*messages, **fields):
    return Prompt(exchanges=((QUESTION, *messages), (QUESTION,), *chat(1).exchanges), **fields)


CALL = AnsweredCall(call_id="a", name="add", arguments={}, result="2")
READ_WHOLE = {
    "four characters to a token, in Chinese": (after(AssistantMessage(text="潮水很高" * 1700)), 1950),
    "words for tokens, in one message": (Prompt(exchanges=((UserMessage("3.14159,2.71828 " * 1900),),)), 1900),
    "tools left uncounted": (replace(chat(7), tools=(ToolSpec("add", "sand " * 5000, {}),)), 1900),
    "old reasoning left out": (after(AssistantMessage(reasoning="sand " * 5000, calls=(CALL,))), 1900),
    "padding, which takes few tokens": (after(AssistantMessage(text=f"|{'-' * 80}|{' ' * 80}|\n" * 200)), 1900),
    "half of a context that it is within": (chat(6), 1026),
}


@pytest.mark.parametrize("case", READ_WHOLE)
async def test_a_server_that_counts_differently_is_not_taken_for_one_that_cuts(provider, case):
    prompt, reported = READ_WHOLE[case]
    provider.will(says("ok", usage(reported)), says("ok"))
    assert (await ask(snapshot(provider), prompt)).notices == []
    assert (await ask(snapshot(provider), chat(60))).notices == []


async def test_a_server_that_has_read_more_does_not_cut_at_a_figure_that_comes_by_chance(provider):
    provider.will(says("ok", usage(5000)), says("ok", usage(4096)))
    await ask(snapshot(provider), chat(20))
    assert (await ask(snapshot(provider), chat(24))).notices == []


async def test_ollama_may_need_far_fewer_tokens_for_one_message_than_was_estimated(provider):
    provider.pages["/api/ps"] = LOADED
    provider.will(says("ok", usage(2200)))
    prompt = Prompt(exchanges=((UserMessage("ยินดีต้อนรับ" * 420),),))
    assert (await ask(snapshot(provider, provider="ollama"), prompt)).notices == []


async def test_the_servers_own_word_clears_a_suspicion(provider):
    provider.pages["/props"] = {"default_generation_settings": {"n_ctx": 32768}}
    provider.will(says("ok", usage(4096)))
    assert (await ask(snapshot(provider), chat(60))).notices == []


@pytest.mark.parametrize(
    ("scale", "ratio", "learnt"),
    [(1, 0.9, 1), (1, 1.1, 1.25), (1, 1.9, 1.95), (1, 0.7, 0.8), (1, 0.4, 0.64), (1.25, 0.95, 1.25), (1, 50, 1)],
)
async def test_the_estimate_learns_in_coarse_steps(provider, scale, ratio, learnt):
    prompt = replace(chat(10), windows=(Window("m", 32_000, token_scale=scale),))
    provider.will(says("ok", usage(int(estimate_prompt_tokens(prompt) * ratio))))
    end = (await ask(snapshot(provider, context_tokens=32_000), prompt)).end
    assert (end.window or prompt.windows[0]).token_scale == learnt


async def test_a_round_that_reports_no_usage_is_charged_by_the_corrected_estimate(provider):
    prompt = replace(chat(10), windows=(Window("m", token_scale=0.64),))
    provider.will(says("ok"))
    sending, *_rest = [event async for event in stream_round(snapshot(provider), prompt)]
    assert sending.estimated_prompt_tokens == round(estimate_prompt_tokens(prompt) * 0.64)
