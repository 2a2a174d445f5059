import re
import threading

import pytest
from playwright.sync_api import expect

from conversations.models import Session
from tests.browser.steps import button, composer, ended, fill_in_login, open_chat, reply, send
from tests.support.provider import calls, delta, fails, says, tool_results

RICH = (
    "**提醒：**明天 costs $5 and $10, or $x^2$.\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n"
    "- one\n- two\n\n$$\\frac{1}{2}$$\n\n```python\nprint('hi')\n```\n\nThe end."
)
HOSTILE = "<img src=x onerror=alert(1)><script>alert(1)</script>"


def blocks_html(page):
    return reply(page).locator(".blocks").inner_html()


def test_from_login_to_a_streamed_tool_using_answer_that_a_reload_finds_again(
    new_page, owner, agent, workbench, provider, gate, axe
):
    agent.suggested_prompts = ["What is 2 + 3?"]
    agent.save()
    pieces = [step for start in range(0, len(RICH), 20) for step in (RICH[start : start + 20], 0.04)]
    begun = threading.Event()
    provider.will(
        calls(("add", {"a": 2, "b": 3}), after=[delta(reasoning_content="Adding.")]), says(begun, *pieces, gate)
    )
    page = new_page(permissions=["clipboard-read", "clipboard-write"])
    page.goto("/")
    axe(page)
    fill_in_login(page, owner)
    expect(composer(page)).to_be_focused()
    axe(page)
    button(page, "What is 2 + 3?").dblclick()
    expect(page.locator(".call")).to_contain_text("Done")
    begun.set()
    expect(reply(page)).to_contain_text("The end.")
    page.locator(".call summary").click()
    page.locator(".reasoning summary").click()
    expect(page.locator(".call :is(dt, dd, pre)")).to_have_text(["a", "2", "b", "3", "5"])
    expect(page.locator("#announcer")).to_be_empty()
    axe(page)
    live = blocks_html(page)
    gate.set()
    ended(page)
    expect(page.locator("#announcer")).to_contain_text("The reply is finished. 提醒")
    expect(page.locator("#announcer")).to_contain_text("a b 1 2 one two")
    expect(page.get_by_text("Adding.")).to_be_visible()
    page.locator(".code-copy").click()
    assert page.evaluate("navigator.clipboard.readText()").strip() == "print('hi')"
    button(page, "Copy reply").click()
    assert page.evaluate("navigator.clipboard.readText()") == RICH
    page.reload()
    assert blocks_html(page) == live.replace(' open=""', "")
    expect(reply(page).locator("math")).to_have_count(2)
    assert Session.objects.count() == 1


def test_a_reply_is_reloaded_stopped_continued_and_approved(page, chat, provider, gate, workbench, ledger, axe):
    booking = calls(("book", {"ledger": str(ledger), "entry": "pay\u202e01"}))
    provider.will(says("Before", gate, " after", threading.Event()), booking, says("Booked."))
    open_chat(page, chat)
    send(page)
    expect(reply(page)).to_contain_text("Before")
    page.reload()
    gate.set()
    expect(reply(page).locator(".markdown")).to_have_text("Before after")
    button(page, "Stop").click()
    expect(ended(page, "stopped")).to_contain_text("Before after")
    assert provider.abandoned.wait(10)
    button(page, "Continue").click()
    ended(page, "awaiting_approval")
    page.reload()
    expect(page.locator(".call .arguments")).to_contain_text("payU+202E01")
    axe(page)
    assert ledger.read_text() == ""
    button(page, "Approve").press("Enter")
    expect(ended(page)).to_contain_text("Booked.")
    expect(composer(page)).to_be_focused()
    assert ledger.read_text() == "pay\u202e01\n"
    button(page, "Regenerate").click()
    expect(page.get_by_role("dialog")).to_contain_text("may have changed something")
    axe(page)
    button(page, "Regenerate anyway").click()
    expect(reply(page)).to_contain_text("2 / 2")


def test_each_call_of_a_round_is_decided_on_its_own(page, chat, provider, workbench, ledger):
    provider.will(calls(*[("book", {"ledger": str(ledger), "entry": entry}) for entry in "ab"]), says("Done."))
    open_chat(page, chat)
    send(page)
    button(page, "Deny").first.click()
    expect(button(page, "Approve")).to_have_count(1)
    button(page, "Approve").click()
    expect(ended(page).locator(".state")).to_contain_text(["Denied", "Done"])
    assert ledger.read_text() == "b\n"


def test_a_tool_shows_pictures_progress_and_its_question(page, chat, provider, workbench, tmp_path, axe):
    provider.will(calls(("draw", {}), ("wait_for", {"path": str(tmp_path / "go")}), ("plan", {})), says("Planned."))
    open_chat(page, chat)
    send(page)
    expect(page.get_by_label("halfway")).to_have_attribute("max", "2.0")
    page.get_by_label("Guests").fill("4")
    axe(page)
    (tmp_path / "go").touch()
    expect(page.locator("progress")).to_have_count(0)
    button(page, "Send answer").click()
    expect(ended(page).locator(".call img")).to_have_js_property("naturalWidth", 1)
    assert tool_results(provider.requests[-1])[-1] == "table for 4"


@pytest.mark.parametrize("has_script", [True, False])
def test_a_tools_link_opens_only_by_a_click(new_page, log_in, owner, chat, provider, kiosk, axe, has_script):
    page, visits = log_in(new_page(java_script_enabled=has_script), owner), []
    kiosk.links = ["https://p\u0430y.example/order?id=7&x=1"]
    page.context.route(re.compile("^https:"), lambda route: (visits.append(route.request), route.fulfill(body="Paid")))
    provider.will(calls(("download", {})), says("Here it is."))
    chat.send().until("question")
    open_chat(page, chat)
    card = (page if has_script else page.frame_locator("iframe")).locator(".call")
    expect(card.locator(".asked")).to_have_text("Pay <b>here</b> first.")
    expect(card.locator(".host")).to_have_text("xn--py-7kc.example")
    expect(card).to_contain_text("can imitate")
    if has_script:
        axe(page)
    assert visits == []
    with page.context.expect_page() as opened:
        card.get_by_role("link", name="Open the page").click()
    expect(opened.value.locator("body")).to_have_text("Paid")
    assert visits[0].url == "https://xn--py-7kc.example/order?id=7&x=1" and "referer" not in visits[0].headers
    kiosk.is_paid = True
    button(card, "I have finished").dblclick()
    expect(card).to_have_attribute("data-state", "ok")
    assert (chat.settled()["content"], kiosk.sold) == ("Here it is.", ["file"])


def test_a_failed_reply_says_why_and_can_be_retried(page, chat, provider, axe):
    provider.will(fails(401, "bad key"), says("Better."))
    open_chat(page, chat)
    send(page)
    expect(ended(page, "failed")).to_contain_text("API key")
    expect(page.locator("#announcer")).to_contain_text("API key")
    axe(page)
    button(page, "Retry").click()
    expect(ended(page)).to_contain_text("Better.")


def test_the_view_follows_only_at_the_end_and_a_selection_survives(page, chat, provider, gate):
    more = threading.Event()
    provider.will(says("Keep this.\n\n" + "Line\n\n" * 60 + "One.", gate, "\n\nLine" * 30, "\n\nTwo.", more, " Three."))
    open_chat(page, chat)
    send(page)
    expect(page.get_by_text("One.")).to_be_in_viewport()
    page.get_by_text("Keep this.").click(click_count=3)
    expect(button(page, "Go to the latest message")).to_be_visible()
    gate.set()
    expect(page.get_by_text("Two.")).to_be_attached()
    more.set()
    ended(page)
    expect(page.get_by_text("Keep this.").first).to_be_in_viewport()
    assert page.evaluate("getSelection().toString()").strip() == "Keep this."
    button(page, "Go to the latest message").click()
    expect(reply(page).get_by_text("Three.")).to_be_in_viewport()


def test_text_from_people_models_and_tools_stays_text(page, provider, workbench):
    provider.will(calls((HOSTILE, {HOSTILE: HOSTILE})), says(HOSTILE, " ![cat](https://cats.invalid/cat.png)"))
    page.goto("/")
    page.get_by_label("Attach files").set_input_files({"name": "<img src=x>.txt", "mimeType": "", "buffer": b"text"})
    send(page, HOSTILE)
    for _live_then_saved in range(2):
        expect(ended(page).locator(".markdown")).to_contain_text(HOSTILE)
        expect(page.locator("#chat-list")).to_contain_text(HOSTILE)
        expect(page.get_by_role("link", name="cat")).to_have_attribute("href", "https://cats.invalid/cat.png")
        expect(page.locator("body :is(img, script)")).to_have_count(0)
        page.reload()
