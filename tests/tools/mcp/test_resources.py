import base64
import json
import re

import pytest
from django.utils import timezone
from mcp.server.mcpserver import MCPServer

from agents.models import MCPService, Tool
from agents.tools.mcp import features, pool, resources
from tests.support.library import make_library, picture
from tests.support.provider import calls, says
from tests.tools.mcp.test_transports import serve, use_generation
from tests.tools.support import add_service, call, names, tool, toolbox_of, until

KEY = "sk-4f1c9b7e2d8a6053"
ONE = {"result": {"resources": [{"uri": "notes://1"}]}}


async def with_resources(unruly, replies):
    unruly.will(hello={"capabilities": {"tools": {}, "resources": {}}}, replies={"resources/list": [ONE]} | replies)
    return await add_service(unruly.config | {"env": {"KEY": KEY}})


@pytest.mark.parametrize("year", [2025, 2026])
async def test_text_files_and_templates_are_listed_and_read(web, monkeypatch, year):
    use_generation(monkeypatch, year)
    toolbox = await toolbox_of(await serve(web, "http", make_library()))
    listed = [json.loads(line) for line in (await call(toolbox, "resources_list")).text.splitlines()]
    assert [each.get("uri") or each["uriTemplate"] for each in listed] == [
        "library://books/{number}",
        "library://rules",
        "library://map.png",
    ]
    assert json.loads((await call(toolbox, "resources_list", query="HOUSE")).text)["uri"] == "library://rules"
    assert (await call(toolbox, "resources_read", uri="library://books/三")).text == "The text of book 三"
    (file,) = (await call(toolbox, "resources_read", uri="library://map.png")).files
    assert (file.name, file.data) == ("map.png", picture())
    for arguments, cause in [
        ({"uri": "library://nothing"}, "library://nothing"),
        ({}, "`uri` must be"),
        ({"uri": "library://rules", "offset": -1}, "`offset` must be"),
        ({"uri": "library://rules", "offset": 50}, "only 9 characters"),
    ]:
        result = await call(toolbox, "resources_read", **arguments)
        assert result.outcome == "error" and cause in result.text


async def test_a_server_that_only_declares_resources_and_prompts_gets_no_entries_for_them(web):
    server = MCPServer("bare")
    server.tool(name="act")(lambda: "")
    assert names(await toolbox_of(await serve(web, "http", server))) == ["act"]
    assert await Tool.objects.acount() == 1


async def test_a_long_list_is_read_to_its_end_whatever_the_servers_pages(unruly):
    entries = [{"uri": f"notes://{number}", "description": f"{KEY} " + "." * 100} for number in range(400)]
    toolbox = await toolbox_of(await with_resources(unruly, {}))
    pages = [
        {"result": {"resources": [*entries[:390], 7], "nextCursor": "b"}},
        {"result": {"resources": entries[390:]}},
    ]
    found, offset = [], 0
    while offset is not None:
        unruly.will(replies={"resources/list": [ONE] * len(unruly.asked("resources/list")) + pages})
        text = (await call(toolbox, "resources_list", offset=offset)).text
        assert len(text) < resources.LIST_CHARS + 500 and KEY not in text
        found += re.findall(r"notes://\d+", text)
        offset = next(iter(re.findall(r"offset (\d+)", text)), None)
    assert found == [entry["uri"] for entry in entries]
    assert unruly.asked("resources/list")[-1]["cursor"] == "b"


async def test_a_long_text_is_read_in_parts_and_no_cut_shows_a_secret(unruly):
    text = "a " * (resources.READ_CHARS // 2 - 3) + KEY + " b" * 20_000
    blob = {"uri": "notes://1", "mimeType": "text/csv", "blob": base64.b64encode(text.encode()).decode()}
    toolbox = await toolbox_of(await with_resources(unruly, {"resources/read": [{"result": {"contents": [blob]}}]}))
    first, notice = (await call(toolbox, "resources_read", uri="notes://1")).text.split("\n")
    rest = await call(toolbox, "resources_read", uri="notes://1", offset=int(re.search(r"offset (\d+)", notice)[1]))
    assert first + rest.text == text.replace(KEY, "***")


async def test_a_link_shows_that_a_server_with_empty_lists_has_resources(unruly):
    service = await with_resources(unruly, {"resources/list": [{"result": {"resources": []}}]})
    toolbox = await toolbox_of(service)
    assert names(toolbox) == ["act"]
    await call(toolbox, result={"content": [{"type": "resource_link", "uri": "notes://1", "name": "Note"}]})
    await toolbox_of(service)
    assert [row.name async for row in Tool.objects.withheld()] == ["resources/list", "resources/read"]


async def test_a_tool_that_a_config_file_names_is_there_although_the_lists_are_empty(unruly):
    service = await with_resources(unruly, {"resources/list": [{"result": {"resources": []}}]})
    await Tool.objects.acreate(service=service, name="resources/read", policy="ask", is_listed=False)
    assert "resources_read" in names(await toolbox_of(service))


async def test_a_slow_first_list_gives_the_same_tools_and_a_tool_of_the_servers_keeps_its_name(unruly, monkeypatch):
    monkeypatch.setattr(features, "LOOK_SECONDS", 0.01)
    unruly.will(tools=[tool("resources_list")])
    service = await with_resources(unruly, {"resources/list": [ONE | {"after": "gate"}]})
    for _connection in range(2):
        assert names(await toolbox_of(service)) == ["resources_list", "bench__resources_list", "resources_read"]
        await pool.close()


async def test_a_slow_list_of_a_pinned_service_waits_for_staff_once_it_shows_something(unruly, monkeypatch):
    monkeypatch.setattr(features, "LOOK_SECONDS", 0.01)
    service = await with_resources(unruly, {"resources/list": [ONE | {"after": "gate"}]})
    await MCPService.objects.aupdate(pinned_at=timezone.now())
    await toolbox_of(service)
    assert [row.name async for row in Tool.objects.all()] == ["act"]
    unruly.release("gate")
    with next(iter(pool._connections())).held():
        await until(Tool.objects.withheld().filter(name="resources/read").exists)


async def test_resources_are_listed_although_the_templates_cannot_be(unruly):
    failure = {"error": {"code": -32603, "message": "Unknown method"}}
    toolbox = await toolbox_of(await with_resources(unruly, {"resources/templates/list": [failure]}))
    result = await call(toolbox, "resources_list")
    assert result.outcome == "ok" and "notes://1" in result.text and "Unknown method" in result.text


def test_a_made_up_uri_asks_first_and_an_agents_choice_of_tools_holds(chat, agent, provider, library_service):
    reading = [calls(("resources_read", {"uri": uri})) for uri in ("library://rules", "library://books/my-secret")]
    provider.will(calls(("resources_list", {"query": "library rules"})), *reading, says("ok"))
    turn = chat.ask()
    assert turn.of_type("tool_end")[1]["result"] == "Be quiet."
    assert [event["name"] for event in turn.of_type("approval_required")] == ["resources/read"]
    agent.tools.add(Tool.objects.get(name="find"))
    chat.ask()
    assert [each["function"]["name"] for each in provider.requests[-1]["tools"]] == ["find", "read_result"]
