"""How long a turn waits for a service. A test that would wait for the gate it holds shut never ends."""

import asyncio

from agents.models import MCPService
from agents.tools.mcp import offers, pool
from agents.tools.results import SERVICE_DOWN
from tests.tools.support import Unruly, add_service, call, names, notices, tool, toolbox_of, until


async def test_a_dead_service_is_reported_and_the_others_work(unruly):
    dead = await add_service({"command": "no-such-program"}, name="dead")
    toolbox = await toolbox_of(dead, await add_service(unruly.config))
    assert notices(toolbox) == [("service_unavailable", "dead")]
    assert toolbox.notices[0].service_id == dead.pk
    assert (await call(toolbox)).outcome == "ok"


async def test_a_slow_server_gets_its_tools_into_the_first_turn(unruly, monkeypatch):
    monkeypatch.setattr(offers, "KNOWN_SECONDS", 0)
    unruly.will(start_after="go")
    opening = asyncio.create_task(toolbox_of(await add_service(unruly.config)))
    await until(lambda: unruly.logged("started"))
    unruly.release("go")
    assert names(await opening) == ["act"]


async def test_once_a_service_has_hung_no_user_waits_for_it_until_it_is_back(unruly, monkeypatch):
    unruly.will(start_after="go")
    service = await add_service(unruly.config)
    monkeypatch.setattr(offers, "FIRST_CONTACT_SECONDS", 0.05)
    assert notices(await toolbox_of(service)) == [("service_unavailable", "bench")]
    monkeypatch.setattr(offers, "FIRST_CONTACT_SECONDS", 1000)
    async with asyncio.timeout(30):
        assert notices(await toolbox_of(service, user=2)) == [("service_unavailable", "bench")]
    unruly.release("go")
    await until(lambda: not MCPService.objects.get().is_stalled)
    assert names(await toolbox_of(service)) == ["act"]


async def restarting(unruly, monkeypatch):
    service = await add_service(unruly.config)
    await toolbox_of(service)
    await pool.close()
    unruly.will(start_after="go")
    monkeypatch.setattr(offers, "KNOWN_SECONDS", 0)
    return await toolbox_of(service)


async def test_accepted_tools_are_offered_while_their_server_starts(unruly, monkeypatch):
    toolbox = await restarting(unruly, monkeypatch)
    assert (names(toolbox), notices(toolbox)) == (["act"], [])
    unruly.release("go")
    assert (await call(toolbox)).outcome == "ok"


async def test_a_tool_that_comes_back_changed_is_not_called(unruly, monkeypatch):
    toolbox = await restarting(unruly, monkeypatch)
    unruly.will(tools=[tool("act", read_only=False)])
    unruly.release("go")
    assert (await call(toolbox)).outcome == "skipped"
    assert not unruly.logged("call")


async def test_the_tools_stay_the_same_while_a_service_is_down_and_its_calls_are_not_run(unruly, tmp_path):
    east = await add_service(unruly.config, name="east")
    west = await add_service(Unruly(tmp_path / "west").config, name="west")
    assert names(await toolbox_of(east, west)) == ["east__act", "west__act"]
    west.config = {"command": "no-such-program"}
    await west.asave()
    toolbox = await toolbox_of(east, west)
    assert (names(toolbox), notices(toolbox)) == (["east__act", "west__act"], [("service_unavailable", "west")])
    assert await toolbox.call(toolbox.tools[1], {}, None) == SERVICE_DOWN
