"""What the layers promise one by one, checked through all of them at once."""

import http.client
import json
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from agents.models import LLMConfig, MCPService
from tests.conftest import API_KEY
from tests.support.api import API
from tests.support.provider import calls, delta, fails, finish, says, tool_results
from tests.support.waiting import eventually
from tests.tools.support import Unruly


def test_tools_of_one_name_are_each_sent_to_their_own_service(chat, agent, provider, tmp_path):
    for name in ("east", "West (EU)"):
        config = Unruly(tmp_path / name).config | {"env": {"REGION": name}}
        agent.mcp_services.add(MCPService.objects.create(name=name, protocol="stdio", config=config))

    def call_each(request):
        return calls(*[(tool["function"]["name"], {"do": "env"}) for tool in request["tools"][:2]])(request)

    provider.will(call_each, says("ok"))
    ended = chat.ask().of_type("tool_end")
    offered = [tool["function"]["name"] for tool in provider.requests[0]["tools"][:2]]
    regions = [json.loads(result)["REGION"] for result in tool_results(provider.requests[-1])]
    assert sorted((name[:4], region) for name, region in zip(offered, regions, strict=True)) == [
        ("West", "West (EU)"),
        ("east", "east"),
    ]
    assert [event["name"] for event in ended] == ["act", "act"]


def test_a_call_keeps_its_signature_in_later_turns_and_gets_an_id_of_its_own(chat, provider, workbench):
    signed = {"google": {"thought_signature": "c2ln"}}
    call = {"index": 0, "id": "call_0", "function": {"name": "add", "arguments": '{"a": 1, "b": 1}'}}
    asks = [delta(reasoning_content="hm"), delta(tool_calls=[call | {"extra_content": signed}]), *finish("tool_calls")]
    provider.will(asks, says("2"), asks, says("2"))
    ids = {chat.ask().of_type("tool_end")[0]["call_id"] for _ in range(2)}
    sent = [message for message in provider.requests[-1]["messages"] if message.get("tool_calls")]
    assert len(ids) == len({message["tool_calls"][0]["id"] for message in sent}) == 2
    assert [message["tool_calls"][0]["extra_content"] for message in sent] == [signed, signed]
    assert sent[-1]["reasoning_content"] == "hm"


def test_the_fallback_answers_when_the_key_is_refused_and_the_user_is_told(chat, llm, provider):
    llm.fallback = LLMConfig.objects.create(name="spare", base_url=provider.url, model="second")
    llm.save()
    provider.will(lambda request: says("From the spare") if request["model"] == "second" else fails(401, "Bad key"))
    stream = chat.ask()
    assert (stream.text, stream.ending) == ("From the spare", "complete")
    assert "fallback_used" in [notice["code"] for notice in stream.of_type("notice")]


def test_stop_leaves_the_other_turns_running(api, agent, provider, gate):
    provider.will(says("still", gate, " here"))
    stopped, bystander = api.chat(agent), api.chat(agent)
    streams = [stopped.send(), bystander.send()]
    for stream in streams:
        stream.until("delta")
    stopped.stop()
    gate.set()
    assert [(stream.ending, stream.text) for stream in streams] == [("stopped", "still"), ("complete", "still here")]


def test_a_reply_outlives_the_end_of_the_request_that_began_it(chat, server, provider, gate, monkeypatch):
    """Daphne kills what is left of a request some seconds after its client has gone."""
    monkeypatch.setattr(server.daphne, "application_close_timeout", 0)
    provider.will(says("before", gate, " after"))
    stream = chat.send()
    stream.until("delta")
    requests = set(server.daphne.connections)
    stream.hang_up()
    eventually(lambda: requests.isdisjoint(list(server.daphne.connections)))
    gate.set()
    assert (chat.settled()["status"], chat.reply()["content"]) == ("complete", "before after")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_server_keeps_no_secret_in_its_files_and_no_huge_body_in_its_memory(
    start_server, owner, agent, provider, settings
):
    def peak_megabytes():
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) / 1024

    server = start_server()
    provider.will(fails(401, f"Wrong key {API_KEY}"))
    with API(server, owner) as api:
        assert api.chat(agent).ask().ending == "error"
    files = [server.log, *(path for path in settings.DATA_DIR.iterdir() if path.is_file())]
    # By another process: closing a file of the database here would drop this process's locks on it.
    found = subprocess.run(["grep", "-lF", "-e", API_KEY, "-e", api.token, "--", *files], capture_output=True)
    assert (found.returncode, found.stdout) == (1, b"")

    before, connection = peak_megabytes(), http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    with suppress(ConnectionError):
        connection.request("POST", "/api/chat", (b"x" * 2**20 for _ in range(400)))
        assert connection.getresponse().status == 413
    assert peak_megabytes() - before < 100
    server.wait_until_up()
