import re

import pytest

from agents.models import Agent, LLMConfig
from conversations.models import Attachment, Message
from conversations.turns import archive
from tests.support.provider import calls, fails, says, tool_results

FACT = "The access code is 4471."
pytestmark = pytest.mark.usefixtures("workbench")


def recite(chars):
    return calls(("recite", {"middle": FACT, "chars": chars}))


def handle_in(request):
    return re.search(r"result:(\w+)", tool_results(request)[-1])[1]


def search_last_result(request):
    return calls(("read_result", {"id": handle_in(request), "query": "access code"}))(request)


@pytest.mark.parametrize("chars", [60_000, 3_000_000])
def test_the_model_sees_a_part_and_can_search_the_rest_and_the_user_gets_all(chat, api, provider, chars):
    provider.will(recite(chars), search_last_result, says("ok"))
    stream = chat.ask()
    part, found = tool_results(provider.requests[-1])
    assert stream.ending == "complete" and FACT in found
    assert FACT not in part and "only a part" in part and len(part) < 7000
    ended = stream.of_type("tool_end")[0]
    whole = api.get(f"/attachments/{ended['files'][0]['id']}").text if "files" in ended else ended["result"]
    assert FACT in whole and len(whole) > chars
    assert len(str(Message.objects.last().parts)) < 100_000


def test_many_long_results_do_not_end_a_reply(chat, provider):
    provider.will(calls(*[("recite", {"middle": FACT, "chars": 90_000})] * 30), search_last_result, says("ok"))
    assert chat.ask().ending == "complete" and FACT in tool_results(provider.requests[-1])[-1]


def test_a_handle_works_only_in_its_chat_and_also_once_its_message_is_left_out(chat, api, agent, provider):
    LLMConfig.objects.update(context_tokens=4000)
    provider.will(recite(200_000), says("ok"), says("sand " * 900))
    for _turn in range(5):
        chat.ask()
    handle = handle_in(provider.requests[1])
    assert handle not in str(provider.requests[-1])
    for asker, result_id, is_found in (
        (chat, f"result:{handle}", True),
        (chat, "earlier", True),
        (api.chat(agent), handle, False),
    ):
        provider.will(calls(("read_result", {"id": result_id, "query": "access code"})), says("ok"))
        assert (FACT in asker.ask().of_type("tool_end")[0]["result"]) == is_found


def test_without_a_chat_a_long_result_is_in_reach_for_its_turn_and_stored_nowhere(api, provider):
    def complete():
        body = {"model": "helper", "messages": [{"role": "user", "content": "Hi"}]}
        api.post("/v1/chat/completions", json=body).raise_for_status()
        return tool_results(provider.requests[-1])[-1]

    provider.will(recite(200_000), search_last_result, says("ok"))
    assert FACT in complete() and not Attachment.objects.exists()
    provider.will(calls(("read_result", {"id": handle_in(provider.requests[1])})), says("ok"))
    assert "no result with that id" in complete()


def test_an_agent_with_one_round_can_read_a_long_result_through(chat, provider):
    def read_on(request):
        if "This is the end" in (last := tool_results(request)[-1]):
            return says("ok")
        first = re.search(r"result:(\w+)", tool_results(request)[0])[1]
        return calls(("read_result", {"id": first, "offset": int(re.search(r"offset (\d+)", last)[1])}))(request)

    Agent.objects.update(max_rounds=1)
    provider.will(recite(95_000), read_on)
    assert chat.ask().ending == "complete" and FACT in str(provider.requests[-1])


def read_earlier(chat, provider, **arguments):
    provider.will(calls(("read_result", {"id": "earlier", **arguments})), says("ok"))
    return chat.ask().of_type("tool_end")[0]["result"]


def test_a_search_of_the_chat_takes_in_shortened_results_and_names_those_that_it_cannot(chat, provider, monkeypatch):
    provider.will(recite(200_000), says("That was long."))
    chat.ask()
    assert FACT in read_earlier(chat, provider, query="access code")
    assert "That was long." in read_earlier(chat, provider)
    monkeypatch.setattr(archive, "MAX_SEARCHED_CHARS", 1000)
    assert f"Try each id: {handle_in(provider.requests[1])}" in read_earlier(chat, provider, query="access code")


def test_pages_fit_a_context_that_only_a_refusal_has_shown(chat, provider):
    def unless_too_long(round_):
        too_long = fails(400, "This model's maximum context length is exceeded.")
        return lambda request: too_long if len(str(request["messages"])) > 12_000 else round_(request)

    def read_on(request):
        if len(tool_results(request)) > 1:
            return says("ok")
        return calls(("read_result", {"id": handle_in(request), "offset": 100}))(request)

    provider.will(recite(20_000), unless_too_long(read_on))
    page = chat.ask().of_type("tool_end")[-1]["result"]
    assert page == tool_results(provider.requests[-1])[-1] and "There is more" in page
