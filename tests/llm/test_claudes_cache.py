"""Claude keeps a prompt only up to its marks, and looks for an entry only a little way back from each."""

import json
from dataclasses import replace

import pytest

from agents.llm.registry import describe
from agents.llm.rounds import stream_round
from agents.runtime.model import AnsweredCall, AssistantMessage, Prompt, ToolSpec, UserMessage
from tests.llm.helpers import ADD, ask, snapshot
from tests.support.claude import claude, thinks, unmarked, uses
from tests.support.provider import fails, says

READER = ToolSpec("read_result", "Reads.", {"type": "object", "properties": {}})
OPENROUTER = {"provider": "openrouter", "model": "anthropic/claude"}
LOOKBACK = 20


def blocks_of(request):
    blocks = [*request["tools"], *request.get("system", ())]
    for message in request["messages"]:
        content = message.get("content") or []
        blocks += [{"type": "text", "text": content}] if isinstance(content, str) else content
        blocks += message.get("tool_calls", [])
    return blocks


def read_from_cache(requests):
    """The text that each request finds there."""
    entries = set()
    for request in requests:
        blocks = blocks_of(request)
        marks = {len(blocks), *(at for at, block in enumerate(blocks, 1) if "cache_control" in block)}
        assert len(marks) <= 4
        texts = [json.dumps(block) for block in unmarked(blocks)]
        tried = {"".join(texts[:end]) for mark in marks for end in range(max(mark - LOOKBACK, 0), mark + 1)}
        yield max(tried & entries, key=len, default="")
        entries |= {"".join(texts[:mark]) for mark in marks}


def a_round(number, chars):
    return AssistantMessage(
        calls=(AnsweredCall(call_id=f"call{number:05}", name="add", arguments={}, result="x" * chars),)
    )


@pytest.mark.parametrize("config", [{"api": "anthropic"}, OPENROUTER])
@pytest.mark.parametrize(("chars", "turns"), [(17_000, 6), (2400, 28)])
async def test_shortening_old_results_leaves_what_is_before_them_in_the_cache(provider, config, chars, turns):
    provider.will(claude("ok") if "api" in config else says("ok"))
    llm = snapshot(provider, **config)
    small_jobs = (UserMessage("Begin.", id=1), *(a_round(100 + number, 5) for number in range(12)))
    prompt = Prompt(system="Be brief.", exchanges=(small_jobs,), tools=(ADD, READER))
    for number in range(1, turns):
        exchange = (UserMessage(f"question {number}.", id=number + 1), a_round(number, chars))
        asked = replace(prompt, exchanges=(*prompt.exchanges, exchange))
        sending, *_rest = [event async for event in stream_round(llm, asked)]
        answered = (*exchange, AssistantMessage(text="ok"))
        prompt = replace(prompt, exchanges=(*prompt.exchanges, answered), windows=(sending.window,))
    whole = [json.dumps(request).count("x" * chars) for request in provider.requests]
    steps = [at for at in range(1, len(whole)) if whole[at] <= whole[at - 1]]
    assert len(steps) >= 2
    read = list(read_from_cache(provider.requests))
    for at in steps:
        first_whole_before = at - whole[at - 1] + 1
        assert f"question {first_whole_before}." in read[at]


async def test_a_marked_request_is_still_shown_as_one_of_its_own_wire(provider):
    provider.will(says("ok"))
    prompt = Prompt(exchanges=((UserMessage("Add."), a_round(1, 5000)),), tools=(ADD, READER))
    await ask(snapshot(provider, **OPENROUTER), prompt)
    assert [result["role"] for result in describe(provider.requests[0]).results] == ["tool"]


async def test_a_mark_that_comes_and_goes_leaves_signed_thinking_valid(provider):
    provider.will(claude(thinks("Hm."), uses("add")), claude("ok"))
    llm = snapshot(provider, api="anthropic")
    prompt = Prompt(exchanges=((UserMessage("Add.", id=1), a_round(1, 5000)),), tools=(ADD, READER))
    signed = (await ask(llm, prompt)).answered().messages[-1]
    await ask(llm, replace(prompt, exchanges=((*prompt.messages, signed),)))
    uncached = replace(llm, parameters={"cache_control": None})
    await ask(uncached, replace(prompt, exchanges=((*prompt.messages, signed),)))
    assert [json.dumps(request).count("signature") for request in provider.requests] == [0, 1, 1]


async def test_a_refused_cache_loses_all_its_marks(provider):
    provider.will(fails(400, "cache_control: Extra inputs are not permitted"), says("ok"))
    await ask(snapshot(provider, **OPENROUTER, parameters={"cache_control": {"type": "ephemeral", "ttl": "1h"}}))
    assert "cache_control" not in json.dumps(provider.requests[1])
