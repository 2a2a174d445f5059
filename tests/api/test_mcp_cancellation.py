import json
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from http.client import HTTPConnection

import pytest

from conversations.api.mcp import cancellation
from conversations.models import Turn
from conversations.turns.process import this_process
from tests.support.api import API
from tests.support.overload import busy
from tests.support.provider import says
from tests.support.waiting import eventually

ACCEPT = {"Accept": "application/json, text/event-stream"}
MODERN_META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


class Client:
    """Speaks the protocol by hand, so that it chooses its ids and keeps its stream open after it has cancelled."""

    def __init__(self, api, kind="session"):
        self.api, self.is_modern, self.headers = api, kind == "modern", dict(ACCEPT)
        if kind == "session":
            info = {"name": "test", "version": "1"}
            hello = self.post(
                "initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info}, id=0
            )
            self.headers["Mcp-Session-Id"] = hello.headers["Mcp-Session-Id"]

    def post(self, method, params, url="/mcp", **id):
        headers = self.headers
        if self.is_modern:
            params = params | {"_meta": MODERN_META}
            headers = headers | {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": method, "Mcp-Name": "helper"}
        return self.api.post(url, json={"jsonrpc": "2.0", "method": method, "params": params, **id}, headers=headers)

    def ask(self, request_id):
        return self.post("tools/call", {"name": "helper", "arguments": {"message": "Hi"}}, id=request_id)

    def cancel(self, request_id, **where):
        assert self.post("notifications/cancelled", {"requestId": request_id}, **where).status_code == 202


@pytest.fixture
def asking(agent, provider, gate):
    """Starts a request whose reply waits for the gate, and returns its future answer."""
    provider.will(says("Half", gate, " and whole"))

    def start(client, request_id=1):
        count = len(provider.requests)
        answer = threads.submit(client.ask, request_id)
        eventually(lambda: len(provider.requests) > count)
        return answer

    with ThreadPoolExecutor() as threads:
        yield start
        gate.set()


def is_unanswered(response):
    is_stream = response.headers["Content-Type"].startswith("text/event-stream")
    return response.status_code == 200 and is_stream and "data:" not in response.text


def stop_requests():
    return list(Turn.objects.order_by("pk").values_list("stop_requested", flat=True))


@pytest.mark.parametrize("kind", ["session", "no session", "modern"])
def test_only_the_callers_own_request_stops(kind, api, server, owner, stranger, asking, provider, gate):
    client = Client(api, kind)
    with API(server, owner) as other_token, API(server, stranger) as other_user:
        others = [Client(each, kind) for each in (other_token, other_user)]
        for other in others:
            other.headers = client.headers
        bystanders = [*map(asking, others), asking(Client(api)), asking(client, 2), asking(client, "1")]
        cancelled = asking(client)
        client.cancel(1)
        assert is_unanswered(cancelled.result(10)) and provider.abandoned.wait(10)
        assert stop_requests() == [False] * 5 + [True]
        gate.set()
        assert all("Half and whole" in each.result(10).text for each in bystanders)


def test_a_notification_that_could_be_anothers_stops_nothing(api, asking):
    for _client in range(2):
        asking(Client(api, "modern"))
    Client(api, "modern").cancel(1)
    assert stop_requests() == [False, False]


def test_a_notification_that_crosses_its_answer_does_not_stop_anothers_turn(api, asking, provider):
    asking(Client(api, "no session"))
    provider.will(says("Quick"))
    late = Client(api, "no session")
    assert "Quick" in late.ask(1).text
    late.cancel(1)
    assert stop_requests() == [False, False]


def test_a_call_that_is_stopped_by_anything_else_is_answered(api, asking):
    answer = asking(Client(api))
    Turn.objects.update(stop_requested=True)
    assert "The reply was stopped." in answer.result(10).text


def test_a_client_that_hangs_up_and_then_notifies_does_not_stop_anothers_turn(api, server, asking, provider):
    asking(Client(api, "no session"))
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "helper", "arguments": {"message": "Hi"}},
    }
    headers = ACCEPT | {"Authorization": f"Bearer {api.token}", "Content-Type": "application/json"}
    with closing(HTTPConnection("127.0.0.1", server.port)) as leaving:
        leaving.request("POST", "/mcp", json.dumps(call), headers)
        eventually(lambda: len(provider.requests) == 2)
    eventually(Turn.objects.filter(status="stopped").exists)
    Client(api, "no session").cancel(1)
    assert stop_requests() == [False, False]


def test_an_id_can_be_used_and_cancelled_again(api, asking):
    client = Client(api, "no session")
    for _time in range(2):
        answer = asking(client)
        client.cancel(1)
        assert is_unanswered(answer.result(10))


def test_a_notification_waits_for_the_request_that_it_overtook(api, asking, monkeypatch, gate):
    monkeypatch.setattr(cancellation, "OVERTAKING_SECONDS", 30)
    client, looks, query = Client(api), [], cancellation.query

    async def noted(work):
        looks.append(await query(work))
        return looks[-1]

    monkeypatch.setattr(cancellation, "query", noted)
    with ThreadPoolExecutor() as threads:
        threads.submit(client.cancel, 1)
        eventually(lambda: looks)
        assert is_unanswered(client.ask(1))


def test_a_notification_waits_for_a_request_in_the_queue(server, api, asking, monkeypatch, gate):
    monkeypatch.setattr(cancellation, "OVERTAKING_SECONDS", 0)
    client = Client(api)
    key = cancellation.request_key(api.build_request("POST", "/mcp", headers=client.headers).headers, 1)

    async def queued():
        return this_process().starts_in(api.user, key)

    with ThreadPoolExecutor() as threads:
        with busy(server, is_refusing=False):
            answer = threads.submit(client.ask, 1)
            eventually(lambda: server.run(queued()))
            wait([threads.submit(client.cancel, 1)], timeout=0.3)
        wait([answer], timeout=10)
        gate.set()
    assert is_unanswered(answer.result())


def test_a_notification_may_reach_another_process(api, asking, start_server):
    client, elsewhere = Client(api), start_server()
    answer = asking(client)
    client.cancel(1, url=f"{elsewhere.url}/mcp")
    assert is_unanswered(answer.result(10))


def test_a_notification_that_names_no_request_is_ignored(api, asking):
    asking(Client(api, "no session"))
    for request_id in (2, None, [1], True, "\ud800"):
        body = json.dumps({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request_id}})
        assert api.post("/mcp", content=body, headers=ACCEPT | {"Content-Type": "application/json"}).status_code < 500
    assert stop_requests() == [False]
