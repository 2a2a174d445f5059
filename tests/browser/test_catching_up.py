import threading

from playwright.sync_api import expect

from tests.browser.steps import before_the_script, button, ended, open_chat, reply, send
from tests.support.provider import calls, says
from tests.support.waiting import eventually


def test_another_tab_follows_what_happens_elsewhere(page, api, chat, provider, gate):
    provider.will(says("Here", gate, " too"))
    open_chat(page, chat)
    chat.send("From my phone")
    expect(reply(page)).to_contain_text("Here")
    expect(page.locator("#chat-list")).to_contain_text("From my phone")
    gate.set()
    expect(ended(page)).to_contain_text("Here too")
    api.patch(chat.url, json={"title": "Renamed"})
    expect(page).to_have_title("Renamed · Agent Chat")
    api.delete(chat.url)
    expect(page.get_by_text("Your chats will appear here.")).to_be_visible()
    expect(page).to_have_url("/")


def test_the_list_catches_up_with_a_change_made_while_the_page_loads(page, api, chat):
    with before_the_script(page, "/"):
        api.patch(chat.url, json={"title": "Renamed meanwhile"})
    expect(page.locator("#chat-list")).to_contain_text("Renamed meanwhile")


def test_a_cold_page_with_every_kind_of_block_and_a_running_reply_takes_15_requests(page, chat, provider, workbench):
    provider.will(
        calls(("add", {"a": 1, "b": 2})), says("$x^2$\n\n```python\nprint(1)\n```\n\nDone", threading.Event())
    )
    chat.send()
    eventually(lambda: len(provider.requests) == 2)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.on("websocket", lambda socket: requests.append(socket.url))
    with page.expect_response("**/messages?*"), page.expect_response("**/stream"):
        open_chat(page, chat)
    expect(reply(page).locator(".call, math, .code-block .code-copy")).to_have_count(3)
    assert len(requests) <= 15, requests


def test_a_broken_stream_is_taken_up_again_without_doubling_text(page, chat, provider, gate, console):
    console.expect("ERR_CONNECTION_RESET")
    provider.will(says("One", gate, " two", threading.Event()))
    page.route("**/stream", lambda route: route.abort("connectionreset"), times=2)
    open_chat(page, chat)
    send(page)
    expect(reply(page)).to_contain_text("One")
    gate.set()
    expect(reply(page).locator(".markdown")).to_have_text("One two")
    assert len(console.errors) == 2


def test_the_page_outlives_its_server(page, chat, provider, start_server, console):
    console.expect("ERR_|WebSocket")
    provider.will(says("Half", threading.Event()), says(" and the rest"))
    doomed = start_server(SHUTDOWN_GRACE_SECONDS=0)
    page.goto(f"{doomed.url}/chats/{chat.id}/")
    send(page)
    eventually(lambda: chat.reply()["content"])
    doomed.process.terminate()
    doomed.process.wait()
    restarted = start_server(port=doomed.port)
    expect(ended(page, "interrupted")).to_contain_text("Half")
    button(page, "Continue").click()
    expect(ended(page)).to_contain_text("and the rest")
    chat.api.patch(chat.via(restarted).url, json={"title": "Heard over the new socket"})
    expect(page.locator("#chat-list")).to_contain_text("Heard over the new socket")
