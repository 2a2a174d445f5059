from agents.models import LLMConfig
from conversations.models import Message, Source
from conversations.turns import actions
from conversations.turns.start import TurnRequest
from tests.support.provider import says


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
    for number in range(exchanges):
        Message.objects.create(session_id=chat.id, role="user", content=f"question {number} " + "word " * 20)
        parts = [{"kind": "text", "text": f"answer {number}"}]
        reply = Message.objects.create(session_id=chat.id, role="assistant", content=parts[0]["text"], parts=parts)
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
