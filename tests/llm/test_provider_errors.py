"""Errors in the words and shapes that providers really send."""

import json
from dataclasses import replace

import pytest

from agents.llm.errors import Cause, http_failure, stream_failure
from agents.runtime.model import AssistantMessage, Prompt, ToolSpec, UserMessage
from agents.runtime.parts import Notice
from tests.llm.helpers import ADD, HELLO, QUESTION, ask, failure, snapshot
from tests.support.provider import Response, calls, delta, fails, finish, says

PAST = tuple((UserMessage(f"question {n}"), AssistantMessage(text="sand " * 200)) for n in range(20))
LONG_CHAT = Prompt(exchanges=(*PAST, (QUESTION,)))
ANSWERED = [{"type": "response.output_text.delta", "delta": "ok"}, {"type": "response.completed", "response": {}}]
TOO_LARGE = (
    "Request too large for gpt-4o in organization org-1 on tokens per min (TPM): Limit 3000, Requested 9000. "
    "The input or output tokens must be reduced in order to run successfully."
)
BAD_CALL = {
    "message": "Failed to call a function. Please adjust your prompt. See 'failed_generation' for more details.",
    "type": "invalid_request_error",
    "code": "tool_use_failed",
    "failed_generation": "<function=add>{content_filter",
}


def openai(message, code=None, **fields):
    return {"error": {"message": message, "type": "invalid_request_error", "code": code, **fields}}


def google(code, status, message, *details):
    return [{"error": {"code": code, "message": message, "status": status, "details": details}}]


def gemini_limit(quota):
    return google(
        429,
        "RESOURCE_EXHAUSTED",
        "You exceeded your current quota, please check your plan and billing details.",
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "17s"},
    )


@pytest.mark.parametrize(
    ("status", "body", "advice"),
    [
        (400, openai("You have reached your specified API usage limits. You will regain access on 1 May."), "credit"),
        (400, openai("You have reached your specified workspace API usage limits."), "credit"),
        (400, openai("Organization has blocked API access.", "blocked_api_access"), "credit"),
        (400, openai("Billing hard limit has been reached", "billing_hard_limit_reached"), "credit"),
        (400, openai("Budget has been exceeded! Current cost: 10.2, Max budget: 10.0", "400"), "credit"),
        (429, gemini_limit("GenerateRequestsPerDayPerProjectPerModel-FreeTier"), "credit"),
        (400, openai("The model `gemma2-9b-it` has been decommissioned and is no longer supported."), "retired"),
        (400, openai("No.", "model_decommissioned"), "retired"),
        (404, openai("The model `gpt-4-32k` has been deprecated, learn more here", "model_not_found"), "retired"),
        (400, google(400, "INVALID_ARGUMENT", "API key expired. Please renew the API key."), "API key"),
        (400, google(400, "FAILED_PRECONDITION", "User location is not supported for the API use."), "API key"),
        (400, openai("This organization has been disabled."), "API key"),
        (400, openai("Organization has been restricted.", "organization_restricted"), "API key"),
        (400, {"type": "error", "error": {"type": "billing_error", "message": "An invoice is unpaid."}}, "credit"),
        (429, google(429, "RESOURCE_EXHAUSTED", "Your prepayment credits are depleted."), "credit"),
        (429, openai("Request too large for gpt-4o on tokens per min (TPM): Limit 0, Requested 500."), "credit"),
        (400, openai("The model `m` requires terms acceptance.", "model_terms_required"), "API key"),
        (400, openai("Your key has expired."), "API key"),
        (400, openai("claude-3-opus-20240229 has been retired."), "retired"),
        (400, openai("Unable to access model m.", "model_not_available"), "not found"),
        (400, openai("Unknown model: m", "unknown_model"), "not found"),
        (400, openai("The provided model identifier is invalid."), "not found"),
        (400, openai("Failed to load model. Try reducing the context length."), "overloaded"),
        (500, openai("The runner has terminated: no memory for context size 131072"), "overloaded"),
        (500, openai("Overloaded. context_window_fallbacks=None content_policy_fallbacks=None"), "overloaded"),
        (498, openai("Flex tier capacity exceeded.", "capacity_exceeded"), "overloaded"),
    ],
)
async def test_trouble_with_the_account_or_the_model_goes_to_the_fallback(provider, status, body, advice):
    provider.will(lambda request: says("ok") if request["model"] == "spare" else [Response(status, body)])
    assert advice in (await failure(snapshot(provider))).message
    round_ = await ask(snapshot(provider, fallback=snapshot(provider, name="spare", model="spare")))
    assert round_.notices == [Notice("fallback_used", "spare")]


@pytest.mark.parametrize(
    "message",
    ["`temperature` is deprecated for this model.", "For this model functions is deprecated", "Invalid 'user': no"],
)
def test_a_fault_of_the_request_is_not_taken_for_one_of_the_account(message):
    assert http_failure(400, {}, json.dumps(openai(message))).cause is Cause.REFUSED


@pytest.mark.parametrize(
    "refusal",
    [
        fails(429, TOO_LARGE, type="tokens", code="rate_limit_exceeded"),
        [{"type": "error", "error": {"type": "tokens", "code": "rate_limit_exceeded", "message": TOO_LARGE}}],
        [Response(400, {"object": "error", "message": "max_tokens must be at least 1, got -160.", "code": 400})],
    ],
)
async def test_a_request_that_can_never_fit_is_shortened(provider, refusal):
    provider.will(lambda request: refusal if len(request["messages"]) > 15 else says("ok"))
    assert (await ask(snapshot(provider), LONG_CHAT)).notices == [Notice("history_shortened")]
    assert len(provider.requests) <= 3 and len(provider.requests[-1]["messages"]) > 5


async def test_a_full_shared_cache_is_waited_for_and_costs_no_history(provider):
    provider.will(fails(500, "Context size has been exceeded.", code=500, type="server_error"), says("ok"))
    assert (await ask(snapshot(provider), LONG_CHAT)).notices == []
    assert provider.requests[0] == provider.requests[1]


@pytest.mark.parametrize(
    "refusal",
    [
        fails(
            400,
            "Invalid 'tools[1].function.description': string too long. Expected a string with maximum length 1024, "
            "but got a string with length 4394 instead.",
            code="string_above_max_length",
        ),
        fails(400, "'Reads the context window of a content filter.' is too long - 'tools.1.function.description'"),
    ],
)
async def test_a_long_description_is_shortened_and_the_chat_is_not(provider, refusal):
    provider.will(refusal, says("ok"))
    prompt = replace(LONG_CHAT, tools=(ADD, ToolSpec("wordy", "Reads. " * 600, {})))
    await ask(snapshot(provider), prompt)
    await ask(snapshot(provider), prompt)
    first, second, later = provider.requests
    assert [len(tool["function"]["description"]) for tool in second["tools"]] == [len(ADD.description), 1024]
    assert first["messages"] == second["messages"] and later == second


@pytest.mark.parametrize(
    ("body", "seconds"),
    [
        (gemini_limit("GenerateRequestsPerMinutePerProjectPerModel"), 17),
        (google(429, "RESOURCE_EXHAUSTED", "Please retry in 57.8s.", {"retryDelay": "57s"}), 57.8),
        (openai("Rate limit reached. Used 29000. Please try again in 1m26.4s. Visit", "rate_limit_exceeded"), 86.4),
        (openai("Rate limit reached. Please try again in 644ms.", "rate_limit_exceeded"), 0.644),
        (openai("Requests have exceeded the token rate limit. Please retry after 6 seconds.", "429"), 6),
        (openai("Too Many Requests", "too_many_requests"), None),
    ],
)
def test_a_wait_is_read_from_the_body_or_the_stream(body, seconds):
    for failed in (http_failure(429, {}, json.dumps(body)), stream_failure(body[0] if type(body) is list else body)):
        assert (failed.cause, failed.retry_after_seconds) == (Cause.RATE_LIMITED, pytest.approx(seconds))


async def test_a_rate_limit_after_nothing_but_reasoning_is_waited_for(provider):
    limit = openai("Rate limit reached. Please try again in 5ms.", "rate_limit_exceeded")
    provider.will([delta(reasoning="Hm."), limit], says("ok"))
    assert (await ask(snapshot(provider))).text == "ok"


@pytest.mark.parametrize(
    "mistake",
    [
        [Response(400, {"error": BAD_CALL})],
        [delta(reasoning="I need add."), {"error": BAD_CALL | {"status_code": 400}}],
        fails(500, "error parsing tool call: raw='{', err=unexpected end of JSON input"),
        finish("function_call_filter: MALFORMED_FUNCTION_CALL"),
    ],
)
async def test_a_call_that_the_server_could_not_read_is_asked_for_again(provider, mistake):
    provider.will(mistake, mistake, mistake, calls(("add", {"a": 1})))
    assert [call.arguments for call in (await ask(snapshot(provider))).end.calls] == [{"a": 1}]
    assert provider.requests[-1]["messages"][0]["content"].count("was not valid") == 1
    provider.will(mistake)
    assert "valid tool call" in (await failure(snapshot(provider))).message
    assert len(provider.requests) == 8


async def test_words_before_such_a_call_stay_apart_from_the_next_attempts(provider):
    provider.will([delta(content="Let me add."), {"error": BAD_CALL}], says("It is", " 5."))
    assert (await ask(snapshot(provider))).text == "Let me add.\n\nIt is 5."


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("reasoning_effort", "Model grok-4 does not support parameter reasoningEffort."),
        ("reasoning_effort", '"granite" does not support thinking'),
        ("reasoning_effort", "`reasoning_effort` must be one of `none` or `default`"),
        ("presence_penalty", "Argument not supported on this model: presencePenalty"),
        ("presence_penalty", "Penalty is not enabled for models/gemini-2.5-flash"),
    ],
)
async def test_a_refused_parameter_is_known_by_its_other_names(provider, name, message):
    provider.will(fails(400, message), says("ok"))
    await ask(snapshot(provider, parameters={"reasoning_effort": "low", "presence_penalty": 1, "top_p": 1}))
    assert provider.requests[0].keys() - provider.requests[1].keys() == {name}


@pytest.mark.parametrize(
    ("refusal", "left"),
    [
        (
            fails(400, "Unsupported value: 'low' is not supported with this model.", param="text.verbosity"),
            {"reasoning": {"effort": "low", "summary": "auto"}},
        ),
        (
            fails(400, "Unsupported parameter: 'reasoning.effort' is not supported with this model."),
            {"reasoning": {"summary": "auto"}, "text": {"verbosity": "low"}},
        ),
        (
            fails(400, "Your organization must be verified to generate reasoning summaries."),
            {"reasoning": {"effort": "low"}, "text": {"verbosity": "low"}},
        ),
    ],
)
async def test_of_an_object_only_the_refused_member_goes_and_that_is_remembered(provider, refusal, left):
    provider.will(refusal, ANSWERED)
    llm = snapshot(provider, api="responses", parameters={"reasoning_effort": "low", "verbosity": "low"})
    await ask(llm)
    await ask(llm)
    _first, second, later = provider.requests
    assert {name: second[name] for name in ("reasoning", "text") if name in second} == left and later == second


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("output_config", "This model does not support the effort parameter."),
        ("thinking", "adaptive thinking is not supported on this model"),
        ("temperature", "`temperature` is not supported when thinking is enabled."),
        ("temperature", "`temperature` may only be set to 1 when thinking is enabled."),
        ("temperature", "`temperature` must be unset when thinking is enabled."),
    ],
)
async def test_claude_loses_only_the_parameter_that_it_refuses(provider, name, message):
    provider.will(fails(400, message, type="invalid_request_error"), fails(401, "enough"))
    parameters = {"reasoning_effort": "low", "thinking": {"type": "adaptive"}, "temperature": 0}
    await failure(snapshot(provider, api="anthropic", parameters=parameters))
    assert provider.requests[0].keys() - provider.requests[1].keys() == {name}


@pytest.mark.parametrize(("parameters", "sent"), [({}, {"summary": "auto"}), ({"reasoning": {"summary": None}}, None)])
async def test_a_summary_of_the_reasoning_is_asked_for_and_shown_even_if_it_comes_whole(provider, parameters, sent):
    item = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "A greeting."}]}
    provider.will([{"type": "response.output_item.done", "item": item}, *ANSWERED])
    assert (await ask(snapshot(provider, api="responses", parameters=parameters))).reasoning == "A greeting."
    assert provider.requests[0].get("reasoning") == sent


@pytest.mark.parametrize("name", ["deepseek", "ollama"])
async def test_the_output_limit_goes_by_the_name_that_the_provider_heeds(provider, name):
    provider.will(says("ok"))
    await ask(snapshot(provider, provider=name, parameters={"max_completion_tokens": 9}))
    assert provider.requests[0]["max_tokens"] == 9 and "max_completion_tokens" not in provider.requests[0]


async def test_an_unknown_server_that_writes_past_the_limit_gets_the_other_name_from_then_on(provider):
    provider.will(says("ok", {"usage": {"prompt_tokens": 9, "completion_tokens": 72}}))
    for _ in range(2):
        await ask(snapshot(provider, parameters={"max_completion_tokens": 9}), HELLO)
    assert [request.get("max_tokens") for request in provider.requests] == [None, 9]
