import json

import pytest

from agents.runtime.model import AnsweredCall, AssistantMessage, Image, Prompt, UserMessage
from agents.runtime.parts import Notice
from agents.runtime.tokens import estimate_tokens
from tests.llm.helpers import QUESTION, ask, failure, snapshot
from tests.support.provider import fails, says, tool_results

SHORTENED = [Notice("history_shortened")]
PAST = tuple((UserMessage(f"question {n}"), AssistantMessage(text="sand " * 200)) for n in range(30))
LONG_CHAT = Prompt(system="Be brief.", exchanges=(*PAST, (QUESTION,)))


async def test_a_chat_that_fits_goes_whole_and_without_a_notice(provider):
    provider.will(says("ok"))
    assert (await ask(snapshot(provider, context_tokens=32_000), LONG_CHAT)).notices == []
    assert len(provider.requests[0]["messages"]) == 62


async def test_the_oldest_exchanges_go_first_and_the_system_prompt_stays(provider):
    provider.will(says("ok"))
    assert (await ask(snapshot(provider, context_tokens=1200), LONG_CHAT)).notices == SHORTENED
    sent = [message["content"] for message in provider.requests[0]["messages"] if message["role"] != "assistant"]
    assert (sent[0], sent[2:]) == ("Be brief.", ["question 29", "Hello?"])
    assert sent[1].startswith("[Earlier parts of this chat are left out") and sent[1].endswith("question 28")


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "This model's maximum context length is 8192 tokens."),
        (400, "prompt is too long: 250000 tokens > 200000 maximum"),
        (400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."),
        (400, "Your request exceeded model token limit: 262144"),
        (400, "Range of input length should be [1, 30720]"),
        (500, "the request exceeds the available context size"),
        (413, "Payload Too Large"),
    ],
)
async def test_too_long_leads_to_shorter_requests(provider, status, message):
    provider.will(lambda request: fails(status, message) if len(json.dumps(request)) > 6000 else says("ok"))
    assert (await ask(snapshot(provider), LONG_CHAT)).notices == SHORTENED
    assert len(provider.requests[-1]["messages"]) > 4


async def test_a_huge_result_loses_its_middle_and_says_so(provider):
    provider.will(says("ok"))
    calls = tuple(
        AnsweredCall(call_id=name * 9, name=name, arguments={}, result=result)
        for name, result in (("a", f"first {'潮' * 100_000} last"), ("b", "small"))
    )
    prompt = Prompt(exchanges=(*PAST, (QUESTION, AssistantMessage(calls=calls))))
    assert (await ask(snapshot(provider, context_tokens=4000), prompt)).notices == SHORTENED
    huge, small = tool_results(provider.requests[0])
    assert huge.startswith("first") and huge.endswith("last") and "left out" in huge and small == "small"
    assert 1500 < estimate_tokens(huge) < 3000


async def test_the_users_own_message_is_refused_rather_than_cut(provider):
    provider.will(fails(400, "too long", code="context_length_exceeded"))
    prompt = Prompt(exchanges=(*PAST, (UserMessage("tide " * 20_000),)))
    assert "shorter message" in (await failure(snapshot(provider, context_tokens=4000), prompt)).message
    assert provider.requests == []
    assert "shorter message" in (await failure(snapshot(provider), prompt)).message
    assert {request["messages"][-1]["content"].count("tide ") for request in provider.requests} == {20_000}


async def test_only_a_model_that_sees_gets_images(provider):
    provider.will(says("ok"))
    prompt = Prompt(exchanges=((UserMessage("Look", (Image("image/png", b"png"),)),),))
    await ask(snapshot(provider, vision=True), prompt)
    assert (await ask(snapshot(provider), prompt)).notices == []
    seeing, blind = (request["messages"][0]["content"] for request in provider.requests)
    assert seeing[1]["image_url"]["url"] == "data:image/png;base64,cG5n"
    assert blind.startswith("Look") and "image was left out" in blind
