import asyncio

from agents.runtime.reply import Reply
from conversations.api import sse
from conversations.turns import process
from conversations.turns.feed import Update
from conversations.turns.follow import Reader
from tests.conftest import API_KEY
from tests.support.provider import CUT, calls, delta, fails, says, tool_results


def test_a_reply_streams_and_is_saved(chat, provider):
    provider.will(says(delta(reasoning_content="hm"), "你好", ", world"))
    stream = chat.ask("  Greet me\n")
    question, reply = chat.messages()
    assert stream.events[0] == {"type": "start", "message_id": reply["id"]}
    assert stream.events[-1] == {"type": "done", "message_id": reply["id"], "status": "complete"}
    assert stream.of_type("reasoning") == [{"type": "reasoning", "content": "hm"}]
    assert (question["content"], reply["content"], stream.text) == ("Greet me", "你好, world", "你好, world")
    assert "mcp_tool_runs" not in reply["meta"]
    assert provider.requests[0]["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Greet me"},
    ]


def test_each_frame_is_one_line_of_readable_text(chat, provider):
    provider.will(says("第一行\n第二行\u2028三"))
    response = chat.send().response
    assert response.headers["Content-Type"].startswith("text/event-stream")
    assert [response.headers[name] for name in ("Cache-Control", "X-Accel-Buffering", "Connection")] == [
        "no-cache",
        "no",
        "keep-alive",
    ]
    assert 'data: {"type": "delta", "content": "第一行\\n第二行\\u2028三"}' in response.read().decode().splitlines()


def test_text_arrives_while_the_model_is_still_writing(chat, provider, gate):
    provider.will(says("one", gate, " two"))
    stream = chat.send()
    assert stream.until("delta")["content"] == "one"
    gate.set()
    assert stream.finish().text == "one two"


def test_a_comment_is_sent_only_after_silence(monkeypatch):
    async def updates():
        for second, parts in ((0, []), (1, ["word"]), (2, []), (7, []), (7.5, [])):
            monkeypatch.setattr(sse, "monotonic", lambda now=second: now)
            yield Update(parts)

    async def read():
        reader = Reader(None, Reply(), updates())
        return b"".join([chunk async for chunk in sse.frames_of(reader, lambda update: update.parts)])

    monkeypatch.setattr(sse, "monotonic", lambda: 0)
    assert asyncio.run(read()) == b"data: word\n\n: keep-alive\n\n"


def test_silence_is_filled_with_comments(server, chat, provider, gate, monkeypatch):
    async def forget_timers():  # the next turn starts them again, at the quicker pace
        while process.this_process()._timers:
            process.this_process()._timers.pop().cancel()

    assert process.KEEP_ALIVE_SECONDS < 15
    monkeypatch.setattr(process, "KEEP_ALIVE_SECONDS", 0.05)
    monkeypatch.setattr(sse, "SILENCE_SECONDS", 0.2)
    server.run(forget_timers())
    provider.will(says(gate, "at last"))
    assert ": keep-alive" in chat.send().response.iter_lines()


def test_tool_rounds_are_streamed_saved_and_sent_back_later(chat, provider, workbench):
    provider.will(calls(("add", {"a": 2, "b": 3}), after=["Checking."]), says("It is 5."))
    stream = chat.ask()
    (started,), (ended,) = stream.of_type("tool_start"), stream.of_type("tool_end")
    call = {"call_id": started["call_id"], "name": "add"}
    assert started == {"type": "tool_start", **call, "arguments": {"a": 2, "b": 3}}
    assert ended == {"type": "tool_end", **call, "result": "5", "is_error": False}
    assert stream.text == chat.reply()["content"] == "Checking.\n\nIt is 5."
    assert chat.reply()["meta"]["mcp_tool_runs"] == [
        {**call, "arguments": {"a": 2, "b": 3}, "result": "5", "is_error": False, "state": "ok"}
    ]

    chat.ask("Sure?")
    sent = provider.requests[-1]["messages"]
    assert [(message["role"], message["content"]) for message in sent[1:]] == [
        ("user", "Hello"),
        ("assistant", "Checking."),
        ("tool", "5"),
        ("assistant", "It is 5."),
        ("user", "Sure?"),
    ]


def test_a_call_to_a_tool_that_does_not_exist_goes_back_to_the_model(chat, provider, workbench):
    provider.will(calls(("invented", {})), says("Sorry."))
    stream = chat.ask()
    assert [event["type"] for event in stream.events] == ["start", "tool_start", "tool_end", "delta", "done"]
    assert stream.of_type("tool_end")[0]["is_error"]
    assert "no tool of that name" in tool_results(provider.requests[-1])[0]


def test_usage_is_summed_over_rounds(chat, provider, workbench):
    def usage(prompt, completion):
        return {"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": completion}}

    provider.will(calls(("add", {"a": 1, "b": 1}), after=[usage(10, 5)]), says("2", usage(20, 2)))
    chat.ask()
    assert chat.reply()["meta"]["usage"] == {"prompt_tokens": 30, "cached_tokens": 0, "completion_tokens": 7}


def test_a_failure_keeps_the_text_and_the_chat_goes_on(chat, provider, gate):
    provider.will([delta(content="Half of"), gate, CUT], says("Fine."))
    stream = chat.send()
    stream.until("delta")
    gate.set()
    assert stream.ending == "error"
    reply = chat.reply()
    assert (reply["status"], reply["content"]) == ("failed", "Half of")
    assert reply["meta"]["error"] == stream.events[-1]["message"]
    assert chat.ask().text == "Fine."


def test_a_providers_error_never_shows_the_key(chat, provider):
    provider.will(fails(401, f"Wrong key {API_KEY}"))
    stream = chat.ask()
    assert stream.ending == "error"
    assert API_KEY not in str(stream.events) + str(chat.messages())


def test_characters_that_no_database_holds_are_replaced(chat, api, provider):
    provider.will(says("a\x00b"))
    api.post(f"{chat.url}/messages/stream", content=b'{"content": "x\\u0000\\ud83dy"}').raise_for_status()
    assert [message["content"] for message in chat.messages()] == ["x\ufffd\ufffdy", "a\ufffdb"]


def test_an_edit_in_the_admin_applies_to_the_next_turn(chat, agent, provider):
    provider.will(says("ok"))
    chat.ask()
    agent.system_prompt = "Be thorough."
    agent.save()
    chat.ask()
    assert provider.requests[-1]["messages"][0]["content"] == "Be thorough."
