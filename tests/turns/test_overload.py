import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import mcp
import pytest
from django.utils import timezone

from agents.models import LLMConfig
from agents.runtime.model import UserMessage
from chatproject.core.refusals import OverLimit, Overloaded
from conversations.api.auth import USER_HEADER, user_key
from conversations.api.programs import ask_agent
from conversations.models import Message, Session, Trigger, TriggerRun, Turn
from conversations.triggers.backlog import start_queued
from conversations.triggers.firing import fire_due
from conversations.turns import actions
from conversations.turns.admission import AT_ONCE, Admission
from conversations.turns.process import this_process
from conversations.turns.start import TurnRequest
from tests.api.test_mcp_server import over_mcp  # noqa: F401
from tests.pages.conftest import visit, visitor  # noqa: F401
from tests.support.overload import busy
from tests.support.provider import calls, says
from tests.support.waiting import eventually
from tests.triggers.conftest import issues, morning, post  # noqa: F401

STEP = 0.25


async def simulate(arrivals, starts_per_second, seconds):
    """The waits of those who start, and of those who are refused. `arrivals` gives the number a second at a time."""
    queue, finish = Admission(), asyncio.Semaphore(0)
    now, started, refused, tasks = 0.0, [], [], []

    async def ask(asked):
        try:
            async with queue.place():
                await finish.acquire()
            started.append(now - asked)
        except Overloaded:
            refused.append(now - asked)

    while now < seconds:
        tasks += [asyncio.create_task(ask(now)) for _ in range(int(arrivals(now) * STEP))]
        await asyncio.sleep(0)
        for _ in range(min(int(starts_per_second * STEP), len(tasks) - len(started) - len(refused))):
            finish.release()
            await asyncio.sleep(0)
        now += STEP
        queue.look(now)
        await asyncio.sleep(0)
    assert len(started) + len(refused) == len(tasks)
    return started, refused


async def test_a_burst_that_is_worked_off_in_a_few_seconds_loses_nobody():
    started, refused = await simulate(lambda now: 200 * (now < 5), starts_per_second=72, seconds=15)
    assert (len(started), refused) == (1000, [])


@pytest.mark.parametrize("pace", [8, 40])
async def test_lasting_overload_is_refused_at_once_and_shortens_the_wait_on_any_machine(pace):
    started, refused = await simulate(lambda now: 4 * pace * (now < 50), pace, seconds=60)
    assert len(started) >= 50 * pace
    assert max(started) < 14 + AT_ONCE / pace and max(started[-5 * pace :]) < 3 + AT_ONCE / pace
    assert sorted(refused)[len(refused) * 9 // 10] == 0


async def test_of_a_flood_those_who_would_wait_too_long_soon_hear_of_it():
    started, refused = await simulate(lambda now: 4000 * (now == 0), starts_per_second=20, seconds=20)
    assert 240 < len(started) < 360 and max(refused) < 4


async def test_while_the_event_loop_is_late_turns_start_one_at_a_time():
    queue, inside, leave = Admission(), [], asyncio.Event()

    async def ask():
        async with queue.place():
            inside.append(1)
            await leave.wait()

    queue.look(0, is_late=True)
    tasks = asyncio.gather(*[ask() for _ in range(5)])
    await asyncio.sleep(0)
    assert len(inside) == 1
    queue.look(STEP)
    await asyncio.sleep(0)
    assert len(inside) == 5
    leave.set()
    await tasks


def test_each_way_in_refuses_in_its_own_shape_and_stores_nothing(server, api, chat, visitor, provider):  # noqa: F811
    provider.will(says("Served"))
    LLMConfig.objects.update(chat_api=True, is_default=True)
    scripted, asked = (
        {USER_HEADER: user_key(api.user)},
        {"model": "helper", "messages": [{"role": "user", "content": "Hi"}]},
    )
    call = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "helper", "arguments": {}}}
    with busy(server):
        ours = [
            api.post(f"{chat.url}/messages/stream", json={"content": "Hi"}),
            api.post(f"{chat.url}/continue"),
            api.post("/api/chat", json={"prompt": "Hi"}),
            api.post("/api/chat/stream", json={"prompt": "Hi"}),
            visitor.post("/chats/new", data={"agent": "helper", "content": "Hi"}, headers=scripted),
        ]
        openais = [api.post("/v1/chat/completions", json=asked), api.post("/v1/responses", json={"input": "Hi"})]
        form = visitor.post(f"/chats/{chat.id}/send", data={"content": "What I typed"})
        by_mcp = api.post("/mcp", json=call)
        assert api.get("/api/chat/ready").is_success
    for each in [*ours, *openais, form, by_mcp]:
        assert (each.status_code, "too busy" in each.text) == (503, True)
        assert 1 <= int(each.headers["Retry-After"]) <= 24
    assert all("too busy" in each.json()["error"] for each in ours)
    assert {each.json()["error"]["code"] for each in openais} == {"server_is_overloaded"}
    assert "What I typed</textarea>" in form.text
    assert by_mcp.json()["id"] == 7
    assert [model.objects.count() for model in (Session, Message, Turn)] == [1, 0, 0]
    assert chat.ask().text == "Served"


def test_a_refusal_that_comes_after_a_wait_has_the_same_shape(server, api, chat):
    with busy(server, is_refusing=False) as refuse, ThreadPoolExecutor(1) as pool:
        asked = pool.submit(api.post, f"{chat.url}/messages/stream", json={"content": "Hi"})
        eventually(lambda: server.run(starts_in(chat)))
        refuse()
        answer = asked.result()
    assert (answer.status_code, "Retry-After" in answer.headers) == (503, True)
    assert "too busy" in answer.json()["error"] and not Message.objects.exists()


def test_an_mcp_client_is_told_why(server, over_mcp):  # noqa: F811
    async def ask(client):
        with pytest.raises(mcp.MCPError, match="too busy"):
            await client.call_tool("helper", {"message": "Hi"})

    with busy(server):
        over_mcp(ask)


def test_stop_following_decisions_and_schedules_get_through(
    server,
    api,
    agent,
    provider,
    gate,
    workbench,
    ledger,
    morning,  # noqa: F811
):
    running, waiting = api.chat(agent), api.chat(agent)
    provider.will(says("Half", gate))
    running.send().until("delta")
    provider.will(calls(("book", {"ledger": str(ledger), "entry": "one"})), says("Done."))
    call_id = waiting.send().until("approval_required")["call_id"]
    waiting.settled()
    Trigger.objects.update(next_at=timezone.now() - timedelta(seconds=1))
    with busy(server):
        assert running.follow().until("delta")["content"] == "Half"
        running.stop()
        assert running.reply()["status"] == "stopped"
        assert waiting.decide(call_id).ending == "complete"
        server.run(fire_due())
        assert morning.runs.get().session_id
    assert ledger.read_text() == "one\n"


async def starts_in(chat):
    return this_process().starts_in(chat.api.user, chat.id)


def test_a_stop_also_ends_the_message_that_waits_to_start(server, chat, provider, gate, monkeypatch):
    provider.will(says("Half", gate))
    stops, mark = [], actions._mark_stopped
    monkeypatch.setattr(actions, "_mark_stopped", lambda *chat: stops.append(chat) or mark(*chat))
    with ThreadPoolExecutor(2) as pool:
        with busy(server, is_refusing=False):
            sent = pool.submit(chat.ask)
            eventually(lambda: server.run(starts_in(chat)))
            pool.submit(chat.stop)
            eventually(lambda: stops)
        assert sent.result().ending == "stopped"


def test_a_webhook_keeps_what_its_limit_allows_since_its_sender_may_not_try_again(server, issues, provider, settings):  # noqa: F811
    provider.will(says("Triaged"))
    settings.MAX_WEBHOOKS_PER_MINUTE = 1
    with busy(server):
        kept, excess = post(server), post(server)
    assert (kept.status_code, excess.status_code, "Retry-After" in excess.headers) == (202, 503, True)
    assert (TriggerRun.objects.get().outcome, provider.requests) == (TriggerRun.Outcome.QUEUED, [])
    server.run(start_queued())
    eventually(Turn.objects.filter(status="complete").exists)


def test_one_users_flood_takes_only_a_share_of_the_queue(server, owner, stranger, agent, provider):
    provider.will(says("Served"))

    async def ask(user, count):
        request = TurnRequest(user=user, chat=agent, source="api", content="")  # refused when its turn comes
        asked = [asyncio.create_task(actions.start_turn(request)) for _ in range(count)]
        await asyncio.sleep(0.01)
        return asked

    async def answers(asked):
        return await asyncio.gather(*asked, return_exceptions=True)

    with busy(server, is_refusing=False):
        flood, other = server.run(ask(owner, 100)), server.run(ask(stranger, 1))
        assert [isinstance(each.exception(), OverLimit) for each in flood if each.done()] == [True] * (100 - AT_ONCE)
        assert not other[0].done()
    server.run(answers(flood + other))
    assert "empty" in str(server.run(answers(server.run(ask(owner, 1))))[0])


def test_a_program_that_leaves_the_queue_starts_no_turn(server, owner, agent):
    async def ask_and_leave():
        asking = asyncio.create_task(ask_agent(owner, "helper", ((UserMessage("Hi"),),), "mcp", "key"))
        while not (starts := this_process().starts_in(owner, "key")):
            await asyncio.sleep(0.01)
        asking.cancel()
        return starts

    with busy(server, is_refusing=False):
        starts = server.run(ask_and_leave())
    server.run(asyncio.wait(starts))
    assert not Turn.objects.exists()
