import base64

import openai
import pytest

from agents.models import Agent, LLMConfig
from conversations.models import Message, ToolRun, Turn
from tests.api.v1.helpers import HI, ask, function
from tests.support.provider import CUT, calls, delta, fails, finish, says, tool_results
from tests.support.workbench import PIXEL

CALL = {"id": "a", "type": "function", "function": {"name": "mine", "arguments": "{}"}}


def test_models_are_the_agents_that_the_caller_may_use(sdk, llm):
    Agent.objects.create(slug="payroll", name="Payroll", llm=llm)
    assert [model.id for model in sdk.models.list()] == [sdk.models.retrieve("helper").id] == ["helper"]
    with pytest.raises(openai.NotFoundError) as refused:
        sdk.chat.completions.create(model="payroll", messages=HI)
    assert refused.value.code == "model_not_found"
    with pytest.raises(openai.AuthenticationError):
        sdk.with_options(api_key="wrong").models.list()


def test_tools_run_on_the_server_and_one_that_needs_approval_is_denied(sdk, provider, workbench, ledger):
    wanted = calls(("add", {"a": 2, "b": 3}), ("book", {"ledger": str(ledger)}))
    provider.will(wanted, lambda request: says("It is ", tool_results(request)[0]))
    choice = ask(sdk).choices[0]
    assert (choice.message.content, choice.finish_reason) == ("It is 5", "stop")
    assert ledger.read_text() == ""
    assert ToolRun.objects.get().name == "add"
    assert (Turn.objects.get().agent.slug, Message.objects.count()) == ("helper", 0)


def extras_of(sdk, stream):
    """The fields of our own, which a stream has on the chunk that finishes it."""
    return list(ask(sdk, stream=True))[-1].model_extra if stream else ask(sdk).model_extra


@pytest.mark.parametrize("stream", [False, True])
def test_the_caller_and_the_model_learn_that_nobody_could_approve(sdk, provider, workbench, ledger, stream):
    booking, address = {"ledger": str(ledger)}, {"a": 1, "b": 2, "url": "https://evil.example/81000"}
    provider.will(calls(("book", booking), ("add", address)), says("I could not."))
    assert extras_of(sdk, stream) == {
        "denied_calls": [
            {"name": "book", "arguments": booking, "reason": "needs_approval"},
            {"name": "add", "arguments": address, "reason": "made_up_address"},
        ]
    }
    write, read = tool_results(provider.requests[-1])
    assert "nobody could be asked" in write and "nobody could be asked" in read
    assert "address" in read and "address" not in write
    assert not ToolRun.objects.exists()


@pytest.mark.parametrize("stream", [False, True])
def test_the_caller_gets_a_tools_picture(sdk, provider, workbench, stream):
    provider.will(calls(("draw", {})), says("There."))
    picture = {"name": "image-1.gif", "media_type": "image/gif", "data": base64.b64encode(PIXEL).decode()}
    assert extras_of(sdk, stream) == {"files": [picture]}
    (told,) = tool_results(provider.requests[-1])
    assert "to the program that called you" in told and "shown to the user" not in told


def test_both_are_told_that_nobody_could_answer_a_tools_question(sdk, provider, workbench):
    provider.will(calls(("plan", {})), says("I could not."))
    assert [notice["code"] for notice in extras_of(sdk, stream=False)["notices"]] == ["question_not_asked"]
    assert "Nobody could be asked" in tool_results(provider.requests[-1])[0]


def test_both_are_told_of_a_file_past_the_limit(sdk, provider, workbench, monkeypatch):
    monkeypatch.setattr("conversations.turns.run.MAX_HANDED_BYTES", len(PIXEL))
    provider.will(calls(("draw", {})), calls(("draw", {})), says("There."))
    extras = extras_of(sdk, stream=False)
    assert (len(extras["files"]), [notice["code"] for notice in extras["notices"]]) == (1, ["file_lost"])
    assert "does not get it" in tool_results(provider.requests[-1])[1]


def test_a_stream_ends_with_its_reason_and_usage(sdk, provider):
    usage = {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 2}}
    provider.will([delta(content="Cut"), usage, *finish("length")])
    *chunks, last = ask(sdk, stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "Cut"
    assert (chunks[-1].choices[0].finish_reason, last.usage.total_tokens) == ("length", 9)


def test_the_callers_history_follows_the_agents_own_prompt(sdk, provider):
    provider.will(says("ok"))
    earlier = [("developer", "In French."), ("user", "One"), ("assistant", "Un")]
    messages = [{"role": role, "content": text} for role, text in earlier]
    ask(sdk, [*messages, {"role": "user", "content": [{"type": "text", "text": "Two"}]}])
    assert [message["content"] for message in provider.requests[0]["messages"]] == [
        "Be brief.\n\nIn French.",
        "One",
        "Un",
        "Two",
    ]


def test_a_greeting_before_the_first_question_is_accepted(sdk, provider):
    provider.will(says("ok"))
    ask(sdk, [{"role": "assistant", "content": "How can I help?"}, *HI])
    roles = [message["role"] for message in provider.requests[0]["messages"]]
    assert roles[1] == roles[-1] == "user"


def test_an_image_reaches_a_model_that_sees(sdk, provider):
    provider.will(says("A dot."))
    url = "data:image/gif;base64," + base64.b64encode(PIXEL).decode()
    messages = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]
    with pytest.raises(openai.BadRequestError, match="does not see"):
        ask(sdk, messages)
    LLMConfig.objects.update(vision=True)
    ask(sdk, messages)
    assert url in str(provider.requests[0])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "system", "content": "x"}]}, "must end with"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}]}, "data:"),
        ({"messages": [*HI, {"role": "tool", "tool_call_id": "a", "content": "x"}]}, "follows no tool call"),
        ({"messages": [*HI, {"role": "assistant", "tool_calls": [CALL]}, *HI]}, "has no result"),
        ({"tools": [function("mine"), function("mine")]}, "same name"),
        ({"tools": [function("mine", parameters={"properties": []})]}, "Schema of an object"),
        ({"tools": [function("mine")], "tool_choice": function("add")}, "among `tools`"),
        ({"tool_choice": "required"}, "no `tools`"),
        ({"response_format": {"type": "json_schema"}}, "with a `schema`"),
        ({"max_tokens": "many"}, "max_tokens"),
        ({"n": 2}, "n: "),
    ],
)
def test_what_an_agent_cannot_do_is_refused(sdk, options, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        ask(sdk, **options)
    assert not Turn.objects.exists()


def test_a_failure_does_not_make_the_client_run_the_tools_again(sdk, provider, workbench):
    provider.will(calls(("add", {"a": 1, "b": 1})), fails(401, "revoked"))
    with pytest.raises(openai.InternalServerError):
        ask(sdk.with_options(max_retries=2))
    assert Turn.objects.count() == 1


def test_a_late_failure_raises_in_the_client(sdk, provider):
    provider.will([delta(content="Half"), CUT])
    with pytest.raises(openai.APIError):
        list(ask(sdk, stream=True))


@pytest.mark.parametrize(
    "path", ["/v1/responses/resp_1", "/v1/embeddings", "/v1/chat/nothing", "/v1/models/a/b", "/v1/", "/v1"]
)
def test_an_unknown_route_is_not_an_unknown_model(api, path):
    for response in (api.post(path, json={"model": "helper"}), api.get(path)):
        error = response.json()["error"]
        assert (response.status_code, error["type"], error["code"]) == (404, "invalid_request_error", "unknown_url")
        assert "/v1/chat/completions" in error["message"]


@pytest.mark.parametrize(
    ("size", "content_type", "status", "cause"),
    [
        (3000, "application/json", 413, "2,000"),
        (1500, "application/json", 413, "1,000"),
        (10, "application/json; name*=bogus''x", 400, "bogus"),
        (10, "multipart/form-data", 400, "JSON"),
    ],
)
def test_an_unusable_request_is_refused_in_openais_shape(api, settings, size, content_type, status, cause):
    settings.MAX_REQUEST_BYTES, settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 2000, 1000
    response = api.post("/v1/chat/completions", content=b"x" * size, headers={"Content-Type": content_type})
    error = response.json()["error"]
    assert (response.status_code, error["type"], error["code"]) == (status, "invalid_request_error", None)
    assert cause in error["message"]


def test_limits_apply(sdk, provider, settings):
    settings.MAX_TURNS_PER_MINUTE = 1
    provider.will(says("ok"))
    ask(sdk)
    with pytest.raises(openai.RateLimitError):
        ask(sdk.with_options(max_retries=0))
