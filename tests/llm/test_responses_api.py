import pytest

from tests.llm.helpers import ask, failure, snapshot
from tests.support.provider import DONE, Response, fails

THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "theirs", "name": "add", "arguments": '{"a": 1}'}
CONTENT = [{"type": "output_text", "text": "Yes", "annotations": []}]
MESSAGE = {"type": "message", "id": "msg_1", "role": "assistant", "phase": "commentary", "content": CONTENT}


def event(kind, **fields):
    return {"type": f"response.{kind}", **fields}


def item(value):
    return [event("output_item.added", item={"type": value["type"]}), event("output_item.done", item=value)]


def ended(status="completed", **fields):
    return event(status, response={"status": status, "usage": {"input_tokens": 7, "output_tokens": 3}, **fields})


YES = event("output_text.delta", delta="Yes")
FULL_ROUND = [
    event("reasoning_summary_text.delta", delta="hm"),
    *item(THOUGHT),
    item(MESSAGE)[0],
    YES,
    item(MESSAGE)[1],
    *item(CALL),
    ended(output=[THOUGHT, MESSAGE, CALL]),
]


@pytest.fixture
def llm(provider):
    return snapshot(provider, api="responses", parameters={"max_tokens": 9, "reasoning_effort": "low", "store": True})


async def test_the_request_is_stateless_and_in_this_apis_terms(provider, llm):
    provider.will([YES, ended()])
    await ask(llm)
    [request] = provider.requests
    assert provider.paths == ["/v1/responses"]
    assert (request["store"], request["include"]) == (False, ["reasoning.encrypted_content"])
    assert (request["max_output_tokens"], request["reasoning"]) == (9, {"effort": "low", "summary": "auto"})
    assert (request["instructions"], request["tools"][0]["name"], request["tools"][0]["strict"]) == (
        "Be brief.",
        "add",
        False,
    )


@pytest.mark.parametrize(
    "steps",
    [
        FULL_ROUND,
        [ended(output=[THOUGHT, MESSAGE, CALL])],
        [Response(200, {"object": "response", **ended(output=[THOUGHT, MESSAGE, CALL])["response"]})],
    ],
    ids=["streamed", "only the last event", "not streamed"],
)
async def test_a_round_goes_back_item_by_item(provider, llm, steps):
    provider.will(steps)
    first = await ask(llm)
    assert (first.text, first.end.usage.prompt_tokens, first.end.usage.completion_tokens) == ("Yes", 7, 3)
    await ask(llm, first.answered())
    assert provider.requests[1]["input"][1:] == [
        THOUGHT,
        MESSAGE | {"status": "completed"},
        CALL | {"call_id": "ourcall00"},
        {"type": "function_call_output", "call_id": "ourcall00", "output": "2"},
    ]


async def test_another_model_gets_no_reasoning_items_or_ids(provider, llm):
    provider.will(FULL_ROUND)
    first = await ask(llm)
    await ask(snapshot(provider, api="responses", model="other"), first.answered())
    assert first.reasoning == "hm"
    assert [sent.get("id") for sent in provider.requests[1]["input"]] == [None] * 4


async def test_reasoning_that_the_provider_did_not_seal_is_not_referred_to(provider, llm):
    provider.will([*item(THOUGHT | {"encrypted_content": None}), *item(CALL), ended()])
    await ask(llm, (await ask(llm)).answered())
    assert [sent.get("id") for sent in provider.requests[1]["input"]] == [None] * 3


async def test_reasoning_sealed_for_another_account_is_dropped(provider, llm):
    provider.will(FULL_ROUND, fails(400, "Could not be verified.", code="invalid_encrypted_content"), [YES, ended()])
    assert (await ask(llm, (await ask(llm)).answered())).text == "Yes"
    assert THOUGHT not in provider.requests[2]["input"]


@pytest.mark.parametrize(("reason", "cut_by"), [("max_output_tokens", "output_limit"), ("content_filter",) * 2])
async def test_an_incomplete_response_is_cut_and_has_no_calls(provider, llm, reason, cut_by):
    provider.will([YES, *item(CALL), ended("incomplete", incomplete_details={"reason": reason})])
    end = (await ask(llm)).end
    assert (end.cut_by, end.calls) == (cut_by, ())


@pytest.mark.parametrize(
    "ending",
    [
        [],
        [DONE],
        [ended("failed", error={"code": "server_error", "message": "oops"})],
        [{"type": "error", "code": "server_error", "message": "oops"}, ended()],
        [item(CALL)[0], ended()],
    ],
)
async def test_a_broken_response_fails(provider, llm, ending):
    provider.will([YES, *ending])
    assert (await failure(llm)).text == "Yes"
