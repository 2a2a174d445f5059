"""A client of the session API."""

import json
import ssl

import httpx2

from chatproject.accounts.models import APIToken
from tests.support.waiting import eventually

SESSIONS = "/api/agent-chat-sessions"
_TLS = ssl.create_default_context()  # slow to make, and never used on loopback


class Stream:
    """A response whose events are read as they come. `events` keeps all that were read."""

    def __init__(self, response):
        self.response, self.status, self.events = response, response.status_code, []
        self._frames = self._parse()

    def _parse(self):
        assert self.status == 200, self.response.read()
        pending = b""
        for data in self.response.iter_raw():
            *frames, pending = (pending + data).split(b"\n\n")
            for frame in frames:
                if not frame.startswith(b":"):
                    assert frame.startswith(b"data: ") and b"\n" not in frame, frame
                    self.events.append("[DONE]" if frame == b"data: [DONE]" else json.loads(frame[6:]))
                    yield self.events[-1]

    def __iter__(self):
        return self._frames

    def until(self, kind):
        found = next((event for event in self if event["type"] == kind), None)
        assert found, f"no {kind} in {self.events}"
        return found

    def finish(self):
        list(self)
        return self

    def hang_up(self):
        self.response.close()

    def of_type(self, kind):
        return [event for event in self.events if event["type"] == kind]

    @property
    def text(self):
        return "".join(event["content"] for event in self.of_type("delta"))

    @property
    def ending(self):
        """The status in the last event, or "error"."""
        return self.finish().events[-1].get("status", self.events[-1]["type"])

    @property
    def refusal(self):
        return self.status, json.loads(self.response.read())["error"]


class API(httpx2.Client):
    def __init__(self, server, user=None, token=None):
        self.user, self.token = user, token or APIToken.objects.issue(user)
        headers, limits = {"Authorization": f"Bearer {self.token}"}, httpx2.Limits(max_keepalive_connections=0)
        super().__init__(base_url=server.url, headers=headers, timeout=60, limits=limits, verify=_TLS, trust_env=False)

    def open(self, method, path, body=None):
        return Stream(self.send(self.build_request(method, path, json=body), stream=True))

    def chat(self, agent):
        response = self.post(SESSIONS, json={"agent": agent.slug})
        assert response.status_code == 201, response.text
        return Chat(self, response.json()["id"], str(self.base_url).rstrip("/"))


class Chat:
    def __init__(self, api, id, server_url):
        self.api, self.id, self.url = api, id, f"{server_url}{SESSIONS}/{id}"

    def via(self, server):
        return Chat(self.api, self.id, server.url)

    def send(self, content="Hello", **fields):
        return self.api.open("POST", f"{self.url}/messages/stream", {"content": content, **fields})

    def ask(self, content="Hello", **fields):
        return self.send(content, **fields).finish()

    def follow(self):
        return self.api.open("GET", f"{self.url}/events")

    def decide(self, call_id, approve=True, **fields):
        return self.api.open("POST", f"{self.url}/approvals", {"call_id": call_id, "approve": approve, **fields})

    def carry_on(self):
        return self.api.open("POST", f"{self.url}/continue")

    def stop(self):
        self.api.post(f"{self.url}/stop").raise_for_status()

    def messages(self, **page):
        return self.api.get(f"{self.url}/messages", params=page).raise_for_status().json()["items"]

    def reply(self):
        return self.messages()[-1]

    def settled(self, seconds=30):
        return eventually(lambda: (reply := self.reply())["status"] != "running" and reply, seconds)
