import openai
import pytest
from pydantic import BaseModel

from agents.models import LLMConfig
from tests.api.v1.helpers import HI, ask
from tests.support.provider import calls, delta, fails, finish, says, tool_results

JSON_MODE = {"type": "json_object"}


class Leave(BaseModel):
    rule: str
    weeks: list[int]


def test_a_fallback_gets_the_options_under_its_own_limit_and_nothing_else_passes(sdk, provider, llm):
    staff = {"max_completion_tokens": 20, "temperature": 0.1}
    llm.fallback = LLMConfig.objects.create(name="spare", base_url=provider.url, model="spare", parameters=staff)
    llm.save()
    provider.will(fails(401, "revoked"), says("{}"))
    options = {"response_format": JSON_MODE, "stop": ["END"], "max_tokens": 50, "temperature": 1, "seed": 7}
    ask(sdk, **options, reasoning_effort="high", store=True, extra_body={"provider": {"order": ["other"]}})
    first, second = ({key: each[key] for key in each.keys() - {"messages", "model"}} for each in provider.requests)
    assert first == options | {"stream": True, "stream_options": {"include_usage": True}}
    del first["max_tokens"]
    assert second == first | staff


def test_values_that_mean_nothing_is_set_are_passed_over(sdk, provider):
    provider.will(says("ok"))
    messages = [{"role": "user", "content": [{"type": "text", "text": "Hi", "file": None}]}]
    ask(sdk, messages, max_tokens=-1, max_completion_tokens=2**53, tool_choice="", response_format={}, temperature=3)
    assert provider.requests[0].keys() == {"model", "messages", "stream", "stream_options", "temperature"}


def test_a_limit_that_staff_wrote_in_quotes_is_not_raised(sdk, provider):
    LLMConfig.objects.update(parameters={"max_tokens": "20"})
    provider.will(says("ok"))
    ask(sdk, max_tokens=50)
    assert provider.requests[0]["max_tokens"] == 20


@pytest.mark.parametrize("stream", [False, True])
def test_with_a_format_the_content_is_the_final_json_alone(sdk, provider, handbook, stream):
    search = calls(("search_documents", {"query": "parental leave"}), after=["Let me look."])
    provider.will(search, says('```json\n{"rule": "26 weeks [1], as in a[1] and [7]", ', '"weeks": [1]}\n``` [1]'))
    request = {"model": "helper", "messages": HI, "response_format": Leave}
    if stream:
        with sdk.chat.completions.stream(**request) as events:
            message = events.get_final_completion().choices[0].message
    else:
        message = sdk.chat.completions.parse(**request).choices[0].message
    assert message.parsed == Leave(rule="26 weeks, as in a[1] and [7]", weeks=[1])
    assert "hr/leave.md" in message.annotations[0].url_citation.title
    assert provider.requests[1]["response_format"]["json_schema"]["schema"]["required"] == ["rule", "weeks"]
    assert "put the number" not in tool_results(provider.requests[1])[0]


def test_a_server_that_takes_no_format_beside_tools_gets_it_in_a_last_round(sdk, provider, handbook):
    refusal = fails(400, "json mode cannot be combined with tool/function calling")
    provider.will(refusal, calls(("search_documents", {"query": "laptops"})), says("Three."), says('{"years": 3}'))
    assert ask(sdk, response_format=JSON_MODE).choices[0].message.content == '{"years": 3}'
    sent = [("tools" in request, "response_format" in request) for request in provider.requests]
    assert sent == [(True, True), (True, False), (True, False), (False, True)]
    assert provider.requests[-1]["messages"][-2]["content"] == "Three."


def test_an_answer_that_is_not_json_is_an_error_unless_it_was_cut(sdk, provider):
    provider.will(says("{} is all that I can say."), [delta(content='{"a": '), *finish("length")])
    with pytest.raises(openai.InternalServerError, match="did not answer in JSON"):
        ask(sdk, response_format=JSON_MODE)
    choice = ask(sdk, response_format=JSON_MODE).choices[0]
    assert (choice.message.content, choice.finish_reason) == ('{"a":', "length")


def test_an_option_that_the_provider_refuses_is_the_callers_error(sdk, provider):
    provider.will(fails(400, "Unsupported parameter: 'stop' is not supported with secret-model."), says("ok"))
    with pytest.raises(openai.BadRequestError, match="`stop`") as refused:
        ask(sdk, stop="END")
    assert "secret-model" not in refused.value.message and len(provider.requests) == 1


@pytest.mark.parametrize("stream", [False, True])
def test_each_citation_is_an_annotation(sdk, provider, handbook, server, stream):
    provider.will(calls(("search_documents", {"query": "laptops"})), says("Three years [1]. See a[1]."))
    if stream:
        with sdk.chat.completions.stream(model="helper", messages=HI) as events:
            message = events.get_final_completion().choices[0].message
    else:
        message = ask(sdk).choices[0].message
    (citation,) = [each.url_citation for each in message.annotations]
    assert (citation.start_index, citation.end_index, citation.title) == (12, 15, "it.md")
    assert citation.url.startswith(f"{server.url}/sources/")
