"""What a provider wants back goes back to it, and to no other."""

import json

import pytest

from tests.llm.helpers import ask, fragment, snapshot
from tests.support.provider import delta, fails, finish, says

SIGNED = {"google": {"thought_signature": "c2ln"}}
CALL = fragment(0, "theirs", "add", "{}")


async def sent_back(provider, /, *steps, then=None, **changes):
    provider.will([*steps, *finish()], then or says("ok"))
    first = await ask(snapshot(provider))
    assert (await ask(snapshot(provider, **changes), first.answered())).text == "ok"
    return provider.requests[-1]["messages"][1]


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
async def test_reasoning_returns_in_the_field_it_came_in(provider, field):
    message = await sent_back(provider, delta(**{field: "hm"}), CALL)
    assert message.keys() == {"role", "tool_calls", field} and message[field] == "hm"


async def test_typed_thinking_returns_as_a_typed_part(provider):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
    assert (await sent_back(provider, delta(content=[thinking]), CALL))["content"] == [thinking]


async def test_a_signature_returns_on_its_call(provider):
    message = await sent_back(provider, fragment(0, "x", "add", "{}", extra_content=SIGNED))
    assert message["tool_calls"][0]["extra_content"] == SIGNED


async def test_reasoning_details_return_whole_and_with_the_id_they_name(provider):
    text = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "data": "abc", "id": "theirs"}
    pieces = [text | {"text": "h"}, text | {"text": "m"}, text | {"signature": "sig"}, sealed]
    message = await sent_back(provider, *(delta(reasoning_details=[piece]) for piece in pieces), CALL)
    assert message["reasoning_details"] == [text | {"text": "hm", "signature": "sig"}, sealed]
    assert message["tool_calls"][0]["id"] == provider.requests[-1]["messages"][2]["tool_call_id"] == "theirs"


async def test_another_model_gets_none_of_it(provider):
    signed = fragment(0, "x", "add", "{}", extra_content=SIGNED)
    message = await sent_back(provider, delta(reasoning_content="hm"), signed, model="other")
    assert message.keys() == {"role", "tool_calls"} and "c2ln" not in json.dumps(message)


async def test_providers_that_demand_it_get_a_stand_in_for_the_calls_of_others(provider):
    assert (await sent_back(provider, CALL, model="other", provider="deepseek"))["reasoning_content"] == " "
    message = await sent_back(provider, CALL, model="other", provider="gemini")
    assert message["tool_calls"][0]["extra_content"]["google"]["thought_signature"].startswith("skip_")


@pytest.mark.parametrize(
    ("marker", "refusal"),
    [
        ("reasoning_content", "property 'reasoning_content' is unsupported"),
        ("c2ln", "Corrupted thought signature."),
    ],
)
async def test_what_is_refused_is_left_out(provider, marker, refusal):
    def picky(request):
        return fails(400, refusal) if marker in json.dumps(request) else says("ok")

    signed = fragment(0, "x", "add", "{}", extra_content=SIGNED)
    await sent_back(provider, delta(reasoning_content="hm"), signed, then=picky)
    assert len(provider.requests) == 3


@pytest.mark.parametrize(
    ("marker", "refusal"),
    [
        ("reasoning_content", "The `reasoning_content` in the thinking mode must be passed back to the API."),
        ("thought_signature", "Function call is missing a thought_signature in functionCall parts."),
    ],
)
async def test_what_is_demanded_behind_a_gateway_is_added(provider, marker, refusal):
    await sent_back(provider, CALL, then=lambda r: says("ok") if marker in json.dumps(r) else fails(400, refusal))
    assert len(provider.requests) == 3
