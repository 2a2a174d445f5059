from itertools import pairwise

import pytest

from agents.llm import retries
from agents.models import LLMConfig
from conversations.models import Message, Source
from conversations.turns import actions
from conversations.turns.start import TurnRequest
from tests.support.provider import calls, fails, says, tool_results


def texts(request):
    return [message["content"] for message in request["messages"][1:]]


def finish(server, action):
    async def run():
        return await (await action).ending()

    return server.run(run())


def test_an_edit_or_a_regeneration_branches_and_keeps_the_original(chat, server, owner, provider):
    provider.will(*(says(text) for text in ("A", "B", "B again", "C")))
    chat.ask("a")
    chat.ask("b")
    *_, question, reply = chat.messages()

    finish(server, actions.regenerate(owner, chat.id, reply["id"], Source.API))
    assert texts(provider.requests[-1]) == ["a", "A", "b"]
    edit = TurnRequest(user=owner, chat=chat.id, source=Source.API, content="c", replaces=question["id"])
    finish(server, actions.start_turn(edit))
    assert texts(provider.requests[-1]) == ["a", "A", "c"]
    assert [message["content"] for message in chat.messages()] == ["a", "A", "c", "C"]
    assert Message.objects.count() == 7


def seed(chat, exchanges):
    reply = Message.objects.filter(session=chat.id).last()
    for number in range(exchanges):
        content = f"question {number} " + "word " * 20
        question = Message.objects.create(session_id=chat.id, parent=reply, role="user", content=content)
        parts = [{"kind": "text", "text": f"answer {number}"}]
        reply = question.children.create(session_id=chat.id, role="assistant", content=parts[0]["text"], parts=parts)
        reply.turn = reply.session.turns.create(message=reply, status="complete")


def test_a_long_chat_is_sent_whole_when_no_context_size_is_set(chat, provider):
    seed(chat, 120)
    provider.will(says("ok"))
    assert chat.ask().of_type("notice") == []
    assert texts(provider.requests[0])[1::2] == [f"answer {number}" for number in range(120)]


def test_a_long_chat_loses_its_oldest_exchanges_and_says_so(chat, provider):
    seed(chat, 120)
    LLMConfig.objects.update(context_tokens=1000)
    provider.will(says("ok"))
    assert [notice["code"] for notice in chat.ask().of_type("notice")] == ["history_shortened"]
    sent = texts(provider.requests[0])
    assert sent[0].startswith("[Earlier parts") and sent[-2:] == ["answer 119", "Hello"]
    assert 10 < len(sent) < 100


def talk(chat, provider, turns):
    """The messages of every request so far, and these turns' notices."""
    notices = [notice["code"] for _turn in range(turns) for notice in chat.ask().of_type("notice")]
    return [request["messages"] for request in provider.requests], notices


def count_moves(requests):
    return sum(after[: len(before)] != before for before, after in pairwise(requests))


def test_the_cut_moves_rarely_and_only_then_is_there_a_notice(chat, provider):
    LLMConfig.objects.update(context_tokens=4000)
    provider.will(says("sand " * 200))
    requests, notices = talk(chat, provider, 20)
    assert 1 <= count_moves(requests) == len(notices) <= 3


def test_with_no_context_size_a_refusal_is_not_met_again_each_turn(chat, provider):
    seed(chat, 120)
    too_long = fails(400, "This model's maximum context length is exceeded.")
    provider.will(lambda request: too_long if len(request["messages"]) > 100 else says("ok"))
    chat.ask()
    provider.requests.clear()
    requests, notices = talk(chat, provider, 3)
    assert (len(requests), count_moves(requests), notices) == (3, 0, [])
    assert len(requests[0]) > 50


def test_a_chat_that_grows_soon_stays_below_the_size_that_was_refused(chat, provider):
    too_long = fails(400, "This model's maximum context length is exceeded.")
    provider.will(lambda request: too_long if len(str(request["messages"])) > 9000 else says("sand " * 400))
    talk(chat, provider, 10)
    provider.requests.clear()
    requests, notices = talk(chat, provider, 6)
    assert len(requests) == 6 and notices


def test_a_refused_message_does_not_cost_the_chat_its_history(chat, provider):
    seed(chat, 10)
    provider.will(fails(400, "This model's maximum context length is exceeded."))
    assert chat.ask().ending == "error"
    provider.will(says("ok"))
    chat.ask()
    assert texts(provider.requests[-1])[0].startswith("question 0")


def test_a_branch_has_its_own_cut_and_a_larger_context_brings_messages_back(chat, server, owner, provider):
    LLMConfig.objects.update(context_tokens=4000)
    provider.will(says("sand " * 800))
    talk(chat, provider, 6)
    messages, requests = chat.messages(), list(provider.requests)
    assert "Earlier parts" in texts(requests[-1])[0]
    finish(server, actions.regenerate(owner, chat.id, messages[-1]["id"], Source.API))
    assert provider.requests[-1] == requests[-1]
    LLMConfig.objects.update(context_tokens=40_000)
    chat.ask()
    assert texts(provider.requests[-1])[::2] == ["Hello"] * 7
    LLMConfig.objects.update(context_tokens=4000)
    edit = TurnRequest(user=owner, chat=chat.id, source=Source.API, content="Hello", replaces=messages[2]["id"])
    finish(server, actions.start_turn(edit))
    assert provider.requests[-1] == requests[1]


def test_a_fallback_gets_what_it_can_hold_and_leaves_the_usual_models_cut_alone(chat, provider, monkeypatch):
    monkeypatch.setattr(retries, "BACKOFF_SECONDS", ())
    seed(chat, 120)
    spare = LLMConfig.objects.create(name="spare", base_url=provider.url, model="large", context_tokens=50_000)
    LLMConfig.objects.exclude(pk=spare.pk).update(context_tokens=2000, fallback=spare)
    provider.will(says("ok"), fails(503, "down"), says("ok"))
    (usual, _down, fallback, usual_again), _notices = talk(chat, provider, 3)
    assert fallback[1]["content"].startswith("question 0")
    assert usual_again[: len(usual)] == usual


def test_an_agent_without_tools_can_search_what_was_left_out(chat, provider):
    LLMConfig.objects.update(context_tokens=2000)
    provider.will(says("Noted."), calls(("read_result", {"id": "earlier", "query": "locker code"})), says("ok"))
    chat.ask("The code of my locker is 4471.")
    seed(chat, 120)
    chat.ask("What was my locker code?")
    first, asked, answered = provider.requests
    assert "tools" not in first and "4471" not in str(asked) and "result:earlier" in texts(asked)[0]
    assert "the user's message]" in tool_results(answered)[0] and "4471" in tool_results(answered)[0]
    assert asked["tools"][0]["function"]["parameters"]["required"] == ["id", "query"]
    provider.will(calls(("read_result", {"id": "earlier", "query": "capital France"})), says("Paris."))
    assert "own knowledge" in chat.ask("What is the capital of France?").of_type("tool_end")[0]["result"]


def test_a_server_that_takes_no_tools_refuses_the_search_only_once(chat, provider):
    seed(chat, 120)
    LLMConfig.objects.update(context_tokens=2000)
    provider.will(lambda request: fails(400, "gemma does not support tools") if "tools" in request else says("ok"))
    (_refused, *taken), _notices = talk(chat, provider, 2)
    assert len(taken) == 2 and not count_moves(taken) and "read_result" not in str(taken)


@pytest.mark.usefixtures("workbench")
def test_messages_that_a_result_pushed_out_are_read_again_in_a_later_turn(chat, provider):
    seed(chat, 120)
    LLMConfig.objects.update(context_tokens=8000)
    recite = ("recite", {"middle": "", "chars": 6000})
    provider.will(calls(recite, recite, recite), says("sand " * 1000))
    chat.ask()
    assert "answer 119" not in str(provider.requests[-1])
    assert chat.ask().of_type("notice") == []
    assert "answer 100" in str(provider.requests[-1]) and "Earlier parts" in str(provider.requests[-1])
