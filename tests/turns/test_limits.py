from tests.support.api import API
from tests.support.provider import calls, fails, says
from tests.support.waiting import eventually

ADD = ("add", {"a": 1, "b": 1})


def cut_by(stream):
    assert stream.ending == "truncated"
    return stream.of_type("notice")[-1]["code"]


def test_rounds_are_bounded_and_continue_allows_more(chat, agent, provider, workbench):
    agent.max_rounds = 2
    agent.save()
    provider.will(calls(ADD))
    for stream in (chat.ask(), chat.carry_on().finish()):
        assert cut_by(stream) == "round_limit"
        assert len(stream.of_type("tool_end")) == 2


def test_a_round_with_too_many_calls_runs_none(chat, provider, workbench, settings):
    settings.MAX_CALLS_PER_ROUND = 3
    provider.will(calls(*[ADD] * 4))
    stream = chat.ask()
    assert cut_by(stream) == "call_limit"
    assert stream.of_type("tool_start") == []


def test_a_model_that_never_stops_is_cut_by_length(chat, provider, gate, settings):
    settings.MAX_REPLY_CHARS = 1000
    provider.will(says("x" * 1001, gate))
    assert cut_by(chat.ask()) == "length_limit"
    assert provider.abandoned.wait(10)


def test_a_turn_is_cut_by_time_and_keeps_its_text(chat, provider, gate, settings):
    settings.MAX_TURN_SECONDS = 2
    provider.will(says("Slow", gate))
    assert cut_by(chat.ask()) == "time_limit"
    assert chat.reply()["content"] == "Slow"


def test_running_turns_are_limited_per_user_across_all_ways_in(api, agent, server, stranger, provider, gate, settings):
    settings.MAX_RUNNING_TURNS_PER_USER = 2
    provider.will(says("open", gate))
    running = [api.chat(agent).send(), api.open("POST", "/api/chat/stream", {"prompt": "Hi"})]
    refused = api.chat(agent)
    assert refused.send().status == api.post("/api/chat", json={"prompt": "Hi"}).status_code == 429
    assert refused.messages() == []
    assert API(server, stranger).chat(agent).send().status == 200
    gate.set()
    for stream in running:
        stream.finish()
    assert refused.ask().ending == "complete"


def test_turns_per_minute_count_continuations_and_deleted_chats(api, agent, chat, provider, settings):
    settings.MAX_TURNS_PER_MINUTE = 3
    provider.will(fails(401, "no"))
    assert [stream.ending for stream in (chat.ask(), chat.carry_on().finish(), chat.carry_on().finish())] == [
        "error"
    ] * 3
    api.delete(chat.url)
    assert api.chat(agent).send().refusal == (429, "You have reached the limit of 3 messages a minute.")


def test_readers_are_limited_per_user_and_a_place_comes_free(chat, provider, gate, settings):
    settings.MAX_READERS_PER_USER = 2
    provider.will(says("open", gate))
    chat.send().until("delta")
    readers = [chat.follow() for _ in range(3)]
    assert [reader.status for reader in readers] == [200, 200, 429]
    readers[0].hang_up()
    eventually(lambda: chat.follow().status == 200)
