from playwright.sync_api import expect

from conversations.models import Attachment, Message
from tests.browser.steps import (
    attach,
    before_the_script,
    button,
    composer,
    ended,
    fill_in_login,
    link,
    open_chat,
    problem,
    send,
)
from tests.support.provider import says
from tests.support.waiting import eventually

HAND_OVER_FILE = """(element, [type, name]) => {
  const data = new DataTransfer();
  data.items.add(new File([`text of ${name}`], name));
  const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
  element.dispatchEvent(type === "paste" ? new ClipboardEvent(type, options) : new DragEvent(type, options));
}"""


def test_enter_sends_but_not_with_shift_or_while_composing(page, chat, provider):
    provider.will(says("Hi"))
    open_chat(page, chat)
    page.keyboard.type("one")
    page.keyboard.press("Shift+Enter")
    devtools = page.context.new_cdp_session(page)
    devtools.send("Input.imeSetComposition", {"text": "nihao", "selectionStart": 5, "selectionEnd": 5})
    devtools.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13})
    devtools.send("Input.insertText", {"text": "你好"})
    composer(page).dispatch_event("keydown", {"key": "Enter", "keyCode": 229})
    page.keyboard.type("!")
    page.keyboard.press("Enter")
    ended(page)
    assert Message.objects.get(role="user").content == "one\n你好!"
    page.reload()
    expect(composer(page)).to_be_empty()


def test_a_draft_survives_a_reload_a_refusal_and_an_expired_login(page, chat, owner, provider, settings, console, axe):
    console.expect("status of (413|401)")
    provider.will(says("Hi"))
    open_chat(page, chat)
    composer(page).fill("My long draft")
    attach(page, notes=b"milk")
    expect(page.locator(".file:not([aria-busy])")).to_be_visible()
    page.reload()
    settings.MAX_MESSAGE_CHARS = 5
    composer(page).press("Enter")
    expect(problem(page)).to_contain_text("the limit is 5")
    axe(page)
    settings.MAX_MESSAGE_CHARS = 100
    page.context.clear_cookies(name="sessionid")
    composer(page).press("Enter")
    link(page, "Log in again").click()
    fill_in_login(page, owner)
    expect(composer(page)).to_have_value("My long draft")
    composer(page).press("Enter")
    ended(page)
    expect(link(page, "notes.txt")).to_be_visible()


def test_a_draft_is_not_left_for_the_next_user(page, log_in, stranger):
    page.goto("/")
    composer(page).fill("Secret")
    page.goto("/chats/")
    log_in(page, stranger).go_back()
    expect(button(page, "stranger")).to_be_visible()
    expect(composer(page)).to_be_empty()
    assert page.evaluate("localStorage.length") == 0
    composer(page).fill("Also secret")
    button(page, "stranger").click()
    button(page, "Log out").click()
    expect(page).to_have_url("/login")
    assert page.evaluate("localStorage.length") == 0


def test_a_file_chosen_before_the_script_arrives_is_sent(page, chat, provider):
    provider.will(says("Read."))
    with before_the_script(page, f"/chats/{chat.id}/"):
        attach(page, notes=b"buy milk")
    send(page)
    ended(page)
    assert str(provider.requests[0]).count("buy milk") == 1


def test_files_come_by_button_paste_and_drop_and_each_bad_one_is_named(page, chat, provider, settings, console):
    console.expect("status of 400")
    settings.MAX_UPLOAD_BYTES = 1000
    provider.will(says("Read."))
    open_chat(page, chat)
    attach(page, unwanted=b"no", hollow=b"", huge=b"x" * 1001)
    expect(problem(page)).to_contain_text("“hollow.txt” is empty")
    expect(problem(page)).to_contain_text("huge.txt: This file is too large")
    expect(page.locator(".file[aria-busy]")).to_have_count(0)
    button(page, "Remove attachment").click()
    composer(page).evaluate(HAND_OVER_FILE, ["paste", "pasted.txt"])
    page.locator("#main").evaluate(HAND_OVER_FILE, ["drop", "dropped.txt"])
    send(page)
    ended(page)
    assert all(f"text of {name}.txt" in str(provider.requests[0]) for name in ("pasted", "dropped"))
    expect(page.locator(".question .file")).to_have_text(["pasted.txt", "dropped.txt"])
    eventually(lambda: Attachment.objects.count() == 2)


def test_another_encoding_is_chosen_before_and_after_sending(page, chat, provider, axe):
    def choose(encoding):
        link(page, "Choose another encoding").click()
        page.get_by_label(encoding).check()
        axe(page)
        button(page, "Save").click()

    provider.will(says("Read."))
    open_chat(page, chat)
    attach(page, cities="Łódź is a city".encode("cp1250"))
    expect(page.locator(".file")).to_contain_text("£ódŸ is")
    choose("Windows-1250")
    expect(page.locator(".file")).to_contain_text("Łódź is")
    page.reload()
    expect(page.locator(".file")).to_contain_text("Łódź is")
    send(page)
    ended(page)
    assert "Łódź" in str(provider.requests[0])
    choose("Windows-1251")
    expect(page.locator(".question .file")).to_contain_text("Cyrillic")
