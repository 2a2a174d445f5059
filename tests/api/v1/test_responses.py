import openai
import pytest
from pydantic import BaseModel

from conversations.models import ToolRun, Turn
from tests.api.v1.helpers import HI, PORT
from tests.support.provider import CUT, calls, delta, finish, says, tool_results

TIDE = [{"type": "function", "name": "tide", "parameters": PORT, "strict": False}]


class Tide(BaseModel):
    level: str


def respond(sdk, stream, **request):
    if not stream:
        return sdk.responses.parse(model="helper", **request)
    with sdk.responses.stream(model="helper", **request) as events:
        seen = list(events)
    response = events.get_final_response()
    assert [event.sequence_number for event in seen] == list(range(len(seen)))
    assert "".join(each.delta for each in seen if each.type == "response.output_text.delta") == response.output_text
    return response


@pytest.mark.parametrize("stream", [False, True])
def test_a_turn_with_both_kinds_of_tool_ends_in_a_parsed_answer(sdk, provider, workbench, stream):
    provider.will(calls(("add", {"a": 2, "b": 3}), ("tide", {"port": "Brest"}), after=["Let me see."]))
    request = {"tools": TIDE, "text_format": Tide, "instructions": "In French.", "max_output_tokens": 40}
    (call,) = respond(sdk, stream, input="Hi", **request).output
    assert (call.name, call.arguments) == ("tide", '{"port": "Brest"}')

    provider.will(says('{"level": ', '"high"}'))
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "high"}
    response = respond(sdk, stream, input=[*HI, call.to_dict(), result], **request)
    assert response.output_parsed == Tide(level="high") and response.usage.total_tokens > 0
    sent = provider.requests[1]
    assert tool_results(sent) == ["5", "high"] and ToolRun.objects.count() == 1
    assert sent["max_tokens"] == 40 and sent["messages"][0]["content"].startswith("Be brief.\n\nIn French.")
    assert "Be brief" not in response.to_json(warnings=False)


@pytest.mark.parametrize("stream", [False, True])
def test_text_comes_with_its_annotations(sdk, provider, handbook, stream):
    provider.will(calls(("search_documents", {"query": "laptops"}), after=["Hm."]), says("Three ", "years [1]."))
    (message,) = respond(sdk, stream, input="Laptops?").output
    (text,), (citation,) = message.content, message.content[0].annotations
    assert text.text == "Hm.\n\nThree years [1]." and text.text[citation.start_index : citation.end_index] == "[1]"


def test_a_stream_that_is_cut_or_fails_says_so(sdk, provider):
    provider.will([delta(content="Cut"), *finish("length")], [delta(content="Half"), CUT])
    last = list(sdk.responses.create(model="helper", input="Hi", stream=True))[-1]
    assert (last.type, last.response.incomplete_details.reason) == ("response.incomplete", "max_output_tokens")
    with pytest.raises(openai.APIError, match="broke off"):
        list(sdk.responses.create(model="helper", input="Hi", stream=True))


def test_what_needs_a_store_or_a_hosted_tool_is_refused(sdk):
    for request, cause in [
        ({"previous_response_id": "resp_1"}, "send the whole"),
        ({"background": True}, "background"),
        ({"tools": [{"type": "web_search"}]}, "web_search"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "item_reference"),
    ]:
        with pytest.raises(openai.BadRequestError, match=cause) as refused:
            sdk.responses.create(**{"model": "helper", "input": "Hi"} | request)
        assert refused.value.code == "unsupported_parameter"
    assert not Turn.objects.exists()
