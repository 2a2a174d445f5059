from playwright.sync_api import expect

from conversations.models import Budget
from tests.browser.conftest import PHONE
from tests.browser.steps import button, composer, ended, fill_in_login, link, open_chat
from tests.support.provider import says
from tests.support.stored_chats import stored_chat
from tests.usage.support import usage


def test_a_chat_is_shared_carried_on_and_revoked(page, new_page, owner, stranger, agent, provider, axe, console):
    console.expect("status of 404")
    Budget.objects.create(name="Trial", user=stranger, max_tokens=100)
    open_chat(page, stored_chat(owner, agent, title="Tides"))
    page.get_by_role("main").get_by_label("Chat options").click()
    link(page, "Share").click()
    page.get_by_label("Title").fill("Tide tables")
    button(page, "Include").first.click()
    expect(button(page, "Leave out")).to_be_visible()
    expect(page.get_by_label("Title")).to_have_value("Tide tables")
    axe(page)
    button(page, "Create link").dblclick()
    address = page.get_by_label("Link", exact=True).input_value()
    axe(page)

    other = new_page(viewport=PHONE)
    other.goto(address)
    fill_in_login(other, stranger)
    expect(other.get_by_text("Answer 1")).to_be_visible()
    axe(other)
    button(other, "Carry on in a copy").dblclick()
    provider.will(says("At six.", usage(80, 5)))
    composer(other).fill("And tomorrow?")
    button(other, "Send").click()
    expect(ended(other)).to_contain_text("At six.")
    expect(other.get_by_text("Left: 15 of 100 tokens")).to_be_visible()
    link(other, "See your usage").click()
    axe(other)

    button(page, "Revoke").click()
    expect(page.get_by_text("The link is revoked.")).to_be_visible()
    assert other.goto(address).status == 404 and stranger.chats.count() == 1
