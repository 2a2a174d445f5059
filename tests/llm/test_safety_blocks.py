"""A chat that a provider blocks is neither sent again nor sent to another provider."""

import pytest

from tests.llm.helpers import ask, failure, snapshot
from tests.llm.test_responses_api import YES, ended
from tests.support.provider import DONE, Response, fails, finish, says


def xai(status, words):
    return [Response(status, {"code": "The caller does not have permission", "error": words})]


def failed(code, message="No."):
    return [ended("failed", error={"code": code, "message": message})]


BLOCKS = {
    "OpenRouter's guardrail": fails(403, "Request blocked: prompt injection patterns detected", code=403),
    "OpenRouter's refusal": fails(403, "The model declined.", metadata={"error_type": "refusal"}),
    "a gateway's guardrail with status 500": fails(500, "Output blocked by guardrail"),
    "a guardrail that found a key": fails(403, "Request blocked: your API key is in the message"),
    "a guardrail that names money": fails(403, "Request blocked: sales quota detected"),
    "xAI": xai(403, "Content violates usage guidelines. Team: t, API key ID: k, Failed check: SAFETY_CHECK_TYPE_BIO"),
    "misalignment": fails(403, "Stopped.", type="invalid_request_error", code="misalignment_policy_violation"),
    "cyber": fails(400, "Stopped.", code="cyber_policy"),
    "passed on as an outage": fails(502, "Provider returned error", metadata={"raw": '{"code": "bio_policy"}'}),
    "Alibaba's, passed on": fails(502, "Upstream error from Alibaba: Output data may contain inappropriate content."),
    "a gateway's list of words": fails(500, "sensitive words detected", code="sensitive_words_detected"),
    "Gemini's, passed on": fails(500, "Gemini blocked the request: finishReason SAFETY"),
    "with the status of a rate limit": fails(429, "Your request was blocked by our safety filters."),
    "StepFun in a stream": failed("censorship_blocked"),
    "bio in a stream": failed("bio_policy"),
    "misalignment in a stream": failed("misalignment_policy_violation"),
    "an image in a stream": failed("image_content_policy_violation"),
    "invalid prompt in a stream": failed("invalid_prompt"),
    "an error event": [{"type": "error", "code": "invalid_prompt", "message": "No."}],
    "Gemini's feedback": [{"promptFeedback": {"blockReason": "SAFETY"}}, DONE],
}
UNEXPLAINED = {
    "bare": fails(403, "Forbidden"),
    "a firewall's page": [Response(403, "<h1>Attention required</h1>")],
    "naming a parameter": fails(403, "Not allowed, with or without stream_options"),
    "in a stream": [{"error": {"code": 403, "message": "No."}}],
    "in a stream, beside the error": [{"error": "No.", "status": 403}],
    "in a stream, by name": [{"type": "error", "error": {"type": "permission_error", "message": "No."}}],
}
ABOUT_THE_ACCOUNT = {
    "OpenRouter's budget": fails(403, "Budget limit exceeded for this guardrail"),
    "xAI's credit": xai(403, "Your team has either used all available credits or reached its monthly spending limit."),
    "Anthropic's key": fails(403, "Your API key does not have permission to use the specified resource."),
    "OpenAI's region": fails(403, "Not supported", code="unsupported_country_region_territory"),
    "OpenAI's project": fails(403, "Project p does not have access to model m", code="model_not_found"),
    "a suspended account": fails(403, "This account has been suspended."),
}


def with_spare(provider, reply, api):
    provider.will(lambda request: says("spare") if request["model"] == "spare" else reply)
    return snapshot(provider, api=api, fallback=snapshot(provider, name="spare", model="spare"))


@pytest.mark.parametrize("case", BLOCKS)
async def test_a_block_is_refused_with_its_cause_once(provider, case):
    error = await failure(with_spare(provider, BLOCKS[case], "responses"))
    assert "content filter" in error.message
    assert len(provider.requests) == 1


@pytest.mark.parametrize("case", UNEXPLAINED)
async def test_a_403_that_is_not_known_to_be_about_the_account_never_falls_back(provider, case):
    error = await failure(with_spare(provider, UNEXPLAINED[case], "chat"))
    assert "forbade" in error.message
    assert len(provider.requests) == 1


@pytest.mark.parametrize("case", ABOUT_THE_ACCOUNT)
async def test_a_403_about_the_account_falls_back(provider, case):
    assert (await ask(with_spare(provider, ABOUT_THE_ACCOUNT[case], "chat"))).text == "spare"
    assert len(provider.requests) == 2


@pytest.mark.parametrize(
    "reply",
    [
        finish("guardrail_intervened"),
        [{"choices": [{"delta": {}, "finish_reason": "error", "native_finish_reason": "PROHIBITED_CONTENT"}]}, DONE],
    ],
)
async def test_a_block_given_as_a_finish_reason_is_no_empty_answer(provider, reply):
    assert (await ask(with_spare(provider, reply, "chat"))).end.cut_by == "content_filter"
    assert len(provider.requests) == 1


@pytest.mark.parametrize("code", ["data_residency_mismatch", "invalid_image"])
async def test_a_refusal_inside_a_stream_is_no_outage(provider, code):
    assert "refused the request" in (await failure(with_spare(provider, failed(code), "responses"))).message
    assert len(provider.requests) == 1


async def test_a_request_of_the_wrong_form_is_corrected_though_its_code_is_invalid_prompt(provider):
    provider.will(fails(400, "Unsupported parameter: top_k", code="invalid_prompt"), [YES, ended()])
    assert (await ask(snapshot(provider, api="responses", parameters={"top_k": 3}))).text == "Yes"
