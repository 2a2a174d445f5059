from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import Group

from conversations.models import Message, Session, ToolRun, Turn
from tests.support.api import API, SESSIONS
from tests.support.provider import calls, says

ROUTES = [
    ("GET", ""),
    ("PATCH", ""),
    ("DELETE", ""),
    ("GET", "/messages"),
    ("POST", "/messages/stream"),
    ("GET", "/events"),
    ("POST", "/stop"),
    ("POST", "/approvals"),
    ("POST", "/continue"),
    ("POST", "/answers"),
]
ANY_BODY = {"title": "t", "content": "hi", "call_id": "x", "approve": True, "question_id": "x", "values": {}}


def test_every_route_is_closed_to_strangers_and_to_callers_without_a_token(chat, server, stranger):
    other = API(server, stranger)
    for method, tail in ROUTES:
        assert other.request(method, chat.url + tail, json=ANY_BODY).status_code == 404, tail
        for authorization in ("", "Bearer wrong"):
            response = other.request(method, chat.url + tail, json=ANY_BODY, headers={"Authorization": authorization})
            assert response.status_code == 401, tail
    assert other.get(SESSIONS).json()["items"] == []
    assert Session.objects.get().title == ""
    assert not Message.objects.exists()


def test_a_group_grants_an_agent_and_deleting_the_group_closes_it(api, agent, owner, provider):
    provider.will(says("Hi"))
    group = Group.objects.create(name="finance")
    agent.everyone = False
    agent.save()
    agent.groups.add(group)
    assert [api.post(SESSIONS, json={"agent": slug}).status_code for slug in ("helper", "")] == [404, 400]

    owner.groups.add(group)
    chat = api.chat(agent)
    assert chat.ask().text == "Hi"

    group.delete()
    assert chat.send().status == 404
    assert [message["content"] for message in chat.messages()] == ["Hello", "Hi"]


def test_a_deactivated_users_token_stops_working(api, owner):
    owner.is_active = False
    owner.save()
    assert api.get(SESSIONS).status_code == 401


def test_a_login_cookie_needs_the_csrf_header(api, agent, owner, client):
    client.force_login(owner)
    token = "a" * 32
    headers = {"Authorization": "", "Cookie": f"sessionid={client.cookies['sessionid'].value}; csrftoken={token}"}
    assert api.get(SESSIONS, headers=headers).status_code == 200
    assert api.post(SESSIONS, json={"agent": "helper"}, headers=headers).status_code == 403
    assert api.post(SESSIONS, json={"agent": "helper"}, headers=headers | {"X-CSRFToken": token}).status_code == 201


def test_the_first_message_titles_a_session_that_has_no_title(chat, api, provider):
    provider.will(says("ok"))
    assert api.get(chat.url).json()["title"] == "New chat"
    api.patch(chat.url, json={"title": "New chat", "pinned": True})  # a client sends back what it was shown
    chat.ask("  How do\ntides work? " + "x" * 100)
    chat.ask("And waves?")
    assert api.get(chat.url).json()["title"] == "How do tides work? " + "x" * 40 + "…"


def test_a_title_counts_combining_marks_since_the_database_does(chat, api, provider):
    provider.will(says("ok"))
    chat.ask("a" + "\u0301" * 900)
    assert len(api.get(chat.url).json()["title"]) == 60


def test_a_title_of_the_users_own_is_kept(chat, api, provider):
    provider.will(says("ok"))
    assert api.patch(chat.url, json={"title": " 我的 chat "}).json()["title"] == "我的 chat"
    chat.ask()
    assert api.get(chat.url).json()["title"] == "我的 chat"
    assert [api.patch(chat.url, json={"title": title}).status_code for title in (" ", "x" * 201, 7)] == [400] * 3


def test_a_change_at_the_same_moment_as_another_loses_neither(api, agent):
    chats = [api.chat(agent) for _ in range(8)]
    with ThreadPoolExecutor(2) as pool:
        for chat in chats:
            list(pool.map(lambda change, url=chat.url: api.patch(url, json=change), [{"title": "A"}, {"pinned": True}]))
    assert set(Session.objects.values_list("title", "is_pinned")) == {("A", True)}


def test_a_trailing_slash_changes_nothing(api, agent, provider):
    provider.will(says("ok"))
    assert api.post("/v1/responses/", json={"model": "helper", "input": "Hi"}).status_code == 200
    assert api.post(f"{SESSIONS}/", json={"agent": "helper"}).status_code == 201
    assert [api.get(path).status_code for path in (f"{SESSIONS}/", "/api/chat/health/", "/v1/models/")] == [200] * 3


def test_sessions_are_listed_by_last_use_in_pages(api, agent, provider):
    provider.will(says("ok"))
    first, second, third = (api.chat(agent) for _ in range(3))
    first.ask()
    pages = [api.get(SESSIONS, params={"limit": 2, "offset": offset}).json() for offset in (0, 2)]
    assert [[item["id"] for item in page["items"]] for page in pages] == [[first.id, third.id], [second.id]]
    assert [page["has_more"] for page in pages] == [True, False]


def test_messages_come_in_pages_from_the_end(chat, provider):
    provider.will(says("ok"))
    for text in "abc":
        chat.ask(text)
    latest = chat.messages(limit=2)
    assert [message["content"] for message in latest] == ["c", "ok"]
    assert [message["content"] for message in chat.messages(before=latest[0]["id"])] == ["a", "ok", "b", "ok"]


def test_deleting_a_session_removes_its_text_and_keeps_its_usage(chat, api, provider, workbench):
    usage = {"choices": [], "usage": {"prompt_tokens": 11, "completion_tokens": 3}}
    provider.will(calls(("add", {"a": 1, "b": 2})), says("Three", usage))
    chat.ask()
    assert api.delete(chat.url).status_code == 204
    assert api.get(chat.url).status_code == 404
    assert not Message.objects.exists()
    assert Turn.objects.get().prompt_tokens >= 11
    assert ToolRun.objects.get().name == "add"


@pytest.mark.parametrize("tail", ["/99999999999999999999999999", "/0/messages"])
def test_an_impossible_id_is_not_found(api, tail):
    assert api.get(SESSIONS + tail).status_code == 404


def test_the_openapi_page_describes_the_routes(api):
    assert api.get("/api/docs").status_code == 200
    assert api.get("/static/ninja/swagger-ui-bundle.js").status_code == 200
    paths = api.get("/api/openapi.json").json()["paths"]
    assert (
        "text/event-stream" in paths[SESSIONS + "/{session_id}/messages/stream"]["post"]["responses"]["200"]["content"]
    )
    assert "/api/chat/health" in paths
