import base64
from dataclasses import replace

import pytest

from agents.llm.probe import probe
from agents.runtime.model import AnsweredCall, AssistantMessage, Image, Prompt, UserMessage
from tests.conftest import API_KEY
from tests.llm.helpers import HELLO, QUESTION, ask, failure, snapshot
from tests.support.claude import claude, event, refusal, thinks, uses
from tests.support.provider import Response, says


@pytest.fixture
def llm(provider):
    return snapshot(provider, api="anthropic")


def kinds(message):
    return [block["type"] for block in message["content"]]


async def test_a_reply_streams_with_its_thinking_and_usage(provider, llm):
    cache = {"cache_read_input_tokens": 900, "cache_creation_input_tokens": 90}
    provider.will(claude(thinks("One."), thinks("Two."), "你好, there", usage=cache))
    answer = await ask(replace(llm, base_url=provider.url.removesuffix("/v1")))
    assert (answer.reasoning, answer.text) == ("One.\n\nTwo.", "你好, there")
    usage = answer.end.usage
    assert (usage.prompt_tokens, usage.cached_tokens, usage.written_tokens, usage.completion_tokens) == (
        1000,
        900,
        90,
        7,
    )
    headers = provider.headers[0]
    assert (provider.paths, headers["x-api-key"], headers["anthropic-version"]) == (
        ["/v1/messages"],
        API_KEY,
        "2023-06-01",
    )


async def test_a_round_goes_back_as_it_came(provider, llm):
    hidden = {"type": "redacted_thinking", "data": "opaque"}
    provider.will(claude(thinks("Hm."), "First ", uses("add", a=1), hidden, " ", "then", uses("add")), claude("2"))
    first = await ask(llm, replace(HELLO, system=""))
    assert [call.arguments for call in first.end.calls] == [{"a": 1}, {}]
    assert (await ask(llm, first.answered())).text == "2"
    _question, round_, results = provider.requests[1]["messages"]
    assert kinds(round_) == ["thinking", "text", "tool_use", "redacted_thinking", "text", "tool_use"]
    assert [round_["content"][at]["text"] for at in (1, 4)] == ["First ", "then"]
    assert [block["tool_use_id"] for block in results["content"]] == ["toolu_1_2", "toolu_1_6"]


async def test_images_and_failed_results_have_their_own_blocks(provider, llm):
    image = Image("image/png", b"\x89PNG")
    drawn = AnsweredCall(call_id="a", name="add", arguments={}, result="A chart", images=(image,))
    failed = AnsweredCall(call_id="b", name="add", arguments={}, result="No", is_error=True)
    provider.will(claude("Seen."))
    exchange = (UserMessage("", (image,)), AssistantMessage(calls=(drawn, failed)))
    await ask(replace(llm, vision=True), Prompt(exchanges=(exchange,)))
    asked, _calls, results = provider.requests[0]["messages"]
    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(image.data).decode()}
    assert asked["content"] == [{"type": "image", "source": source}] == results["content"][0]["content"][:1]
    assert [block.get("is_error") for block in results["content"]] == [None, True]


async def test_parameters_of_chat_completions_are_translated(provider, llm):
    given = {"max_completion_tokens": 50, "stop": "END", "reasoning_effort": "low", "tool_choice": "required"}
    provider.will(claude("Hi"))
    await ask(replace(llm, parameters=given | {"parallel_tool_calls": False, "temperature": 0}))
    sent = provider.requests[-1]
    assert (sent["max_tokens"], sent["stop_sequences"], sent["output_config"]) == (50, ["END"], {"effort": "low"})
    assert sent["tool_choice"] == {"type": "any", "disable_parallel_tool_use": True} and "temperature" not in sent
    await ask(replace(llm, parameters={"thinking": {"type": "enabled", "budget_tokens": 50_000}}))
    assert provider.requests[-1]["max_tokens"] > 50_000


@pytest.mark.parametrize(
    "words",
    [
        "max_tokens: {} > 8192, which is the maximum allowed number of output tokens",
        "'max_tokens' is too large: {}. This model's maximum context length is 8192 tokens",
        "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
    ],
)
async def test_our_own_output_limit_comes_down_for_a_model_that_takes_less(provider, llm, words):
    def answer(request):
        limit = request["max_tokens"]
        return refusal(400, "invalid_request_error", words.format(limit)) if limit > 8192 else claude("Hi")(request)

    provider.will(answer)
    earlier = (QUESTION, AssistantMessage(text="sand " * 2000))
    for _ in range(2):
        assert (await ask(llm, Prompt(exchanges=(earlier, (QUESTION,))))).notices == []
    assert [request["max_tokens"] for request in provider.requests] == [32_000, 8000, 8000]
    await failure(replace(llm, parameters={"max_tokens": 9000}))


async def test_zeros_at_the_end_of_a_stream_do_not_replace_the_prompts_count(provider, llm):
    end = event("message_delta", delta={"stop_reason": "end_turn"}, usage={"input_tokens": 0, "output_tokens": 7})
    provider.will(lambda request: [*claude("Hi", usage={"cache_read_input_tokens": 90})(request)[:-2], end])
    assert (await ask(llm)).end.usage.prompt_tokens == 100


@pytest.mark.parametrize(
    ("reason", "cut_by"),
    [("max_tokens", "output_limit"), ("model_context_window_exceeded", "output_limit"), ("refusal", "content_filter")],
)
async def test_a_cut_round_keeps_its_text_and_runs_no_call(provider, llm, reason, cut_by):
    provider.will(claude("So far", uses("add", a=1), stop=reason))
    answer = await ask(llm)
    assert (answer.text, answer.end.cut_by, answer.end.calls) == ("So far", cut_by, ())


async def test_overload_in_the_middle_of_thinking_is_retried(provider, llm):
    overload = event("error", error={"type": "overloaded_error", "message": "Overloaded"})
    provider.will(lambda request: [*claude(thinks("Hm."))(request)[:4], overload], claude(thinks("So."), uses("add")))
    first = await ask(llm)
    provider.will(claude("2"))
    await ask(llm, replace(HELLO, exchanges=first.answered().exchanges))
    assert [block.get("thinking") for block in provider.requests[-1]["messages"][1]["content"]] == ["So.", None]


async def test_a_stream_without_a_stop_reason_fails(provider, llm):
    provider.will(lambda request: [*claude("Half", uses("add", a=1))(request)[:-2], event("message_stop")])
    error = await failure(llm)
    assert (error.text, error.message) == ("Half", "The model's reply broke off. Try again.")


async def test_overload_is_retried_as_a_status_and_inside_the_stream(provider, llm):
    overloaded = event("error", error={"type": "overloaded_error", "message": "Overloaded"})
    provider.will(refusal(529, "overloaded_error", "Overloaded"), [event("ping"), overloaded], claude("Here"))
    assert (await ask(llm)).text == "Here"


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (refusal(401, "authentication_error", "invalid x-api-key"), "API key"),
        (refusal(404, "not_found_error", "model: m"), "not found"),
        (refusal(400, "invalid_request_error", "Your credit balance is too low to access the API."), "credit"),
        (refusal(400, "invalid_request_error", "prompt is too long: 205000 tokens > 200000 maximum"), "too long"),
    ],
)
async def test_errors_name_their_cause(provider, llm, answer, advice):
    provider.will(answer)
    assert advice in (await failure(llm)).message


async def test_a_server_that_ignores_stream_is_understood(provider, llm):
    content = [{"type": "text", "text": "Sure"}, uses("add", a=1) | {"id": "x"}]
    provider.will([Response(200, {"type": "message", "content": content, "stop_reason": "tool_use"})])
    answer = await ask(llm)
    assert (answer.text, answer.end.calls[0].arguments) == ("Sure", {"a": 1})


async def test_save_and_test_makes_a_signed_call(provider, llm):
    provider.will(claude("Hello"), claude(thinks("Add."), uses("add", a=17, b=25)), claude("42"))
    assert all(step.ok for step in await probe(llm))
    assert kinds(provider.requests[2]["messages"][1]) == ["thinking", "tool_use"]


async def test_the_cache_is_asked_for_unless_nothing_can_follow(provider, llm):
    provider.will(claude("Hi"))
    await ask(llm)
    await ask(llm, Prompt(system="Be brief.", exchanges=((QUESTION,),)))
    await ask(replace(llm, parameters={"cache_control": None}))
    with_tools, *others = provider.requests
    assert with_tools["cache_control"] == with_tools["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert "cache_control" not in str(others)


async def test_openrouter_is_asked_to_cache_claude_alone(provider):
    provider.will(says("Hi"))
    for model in ("anthropic/claude-sonnet-5.5", "qwen/qwen3"):
        await ask(snapshot(provider, provider="openrouter", model=model))
    of_claude, of_qwen = provider.requests
    assert of_claude["cache_control"] == of_claude["messages"][0]["content"][0]["cache_control"]
    assert "cache_control" not in str(of_qwen)


async def test_a_chat_keeps_its_cache_key_and_a_server_may_refuse_it(provider):
    llm = snapshot(provider, provider="openai")
    unknown = [Response(400, {"error": {"message": "Unknown parameter: 'prompt_cache_key'."}})]
    provider.will(says("Hi"), says("Hi"), says("Hi"), unknown, says("Hi"))
    await ask(llm)
    await ask(llm, replace(HELLO, exchanges=((QUESTION, AssistantMessage(text="Hi")), (UserMessage("More"),))))
    await ask(llm, replace(HELLO, exchanges=((UserMessage("Another chat"),),)))
    await ask(llm)
    first, later, other, _refused, without = [request.get("prompt_cache_key") for request in provider.requests]
    assert first == later != other and without is None
