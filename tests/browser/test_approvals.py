import pytest
from django.contrib.auth.models import Group
from playwright.sync_api import expect

from agents.models import Rule
from tests.browser.conftest import PHONE
from tests.browser.steps import button, ended, link, open_chat, send
from tests.support.provider import calls, says, tool_results


@pytest.fixture
def book(workbench, ledger):
    return lambda entry: ("book", {"ledger": str(ledger), "entry": entry})


def test_a_job_is_allowed_once_and_folds_around_what_the_reader_has_opened(
    page, chat, provider, book, ledger, tmp_path, axe
):
    waits = ("wait_for", {"path": str(tmp_path / "go")})
    provider.will(calls(*map(book, "abc")), calls(book("d"), waits), calls(book("e")), says("Done."))
    open_chat(page, chat)
    send(page)
    expect(page).to_have_title("● Needs your approval · Hello · Agent Chat")
    link(page, "Deny with a reason").first.click()
    page.get_by_label("Reason").fill("Too early")
    page.keyboard.press("Enter")
    expect(page.locator(".call summary").nth(1)).to_be_focused()
    button(page, "Allow for this chat").first.click()
    cards = page.locator(".call:visible")
    expect(cards).to_contain_text(["wait_for"])
    expect(page.locator(".fold")).to_contain_text("4 steps, 1 denied")
    expect(cards).to_have_count(1)
    cards.locator("summary").click()
    button(page, "Ask again before each call of book").click()
    expect(page.locator("#allowances")).to_be_hidden()
    (tmp_path / "go").touch()
    button(page, "Approve").click()
    expect(ended(page).locator(".fold")).to_contain_text("6 steps")
    expect(cards.locator(".returned")).to_have_count(1)
    expect(cards.locator(".returned")).to_be_visible()
    page.locator(".fold summary").click()
    expect(cards).to_have_count(6)
    axe(page)
    page.locator(".fold summary").click()
    expect(cards).to_have_count(0)
    assert ledger.read_text().split() == list("bcde") and "Too early" in tool_results(provider.requests[-1])[0]


def test_an_approver_on_a_phone_decides_and_the_requesters_page_goes_on(
    page, new_page, log_in, stranger, chat, provider, workbench, book, ledger, axe, console
):
    Rule.objects.create(service=workbench, tool="book", approvers=Group.objects.create(name="managers"))
    stranger.groups.set(Group.objects.all())
    provider.will(calls(book("refund")), says("Paid."))
    phone = log_in(new_page(viewport=PHONE), stranger)
    phone.goto("/approvals/")
    open_chat(page, chat)
    send(page)
    expect(ended(page, "awaiting_approval")).to_contain_text("Waits for someone in managers")
    expect(phone.locator("#inbox-link")).to_have_text("Approvals 1")
    axe(phone)
    phone.get_by_role("link", name="refund").click()
    phone.get_by_label("Comment").fill("This once")
    axe(phone)
    phone.context.clear_cookies(name="sessionid")
    console.expect("401")
    button(phone, "Approve").click()
    expect(link(phone, "Log in again")).to_have_attribute("target", "_blank")  # so the comment stays
    log_in(phone, stranger)
    button(phone, "Approve").dblclick()
    expect(phone.get_by_role("heading", name="owner asks to run book")).to_be_focused()
    expect(phone.get_by_text("Approved by stranger")).to_be_in_viewport()
    expect(ended(page).locator(".decided")).to_have_text("Approved by stranger (managers). This once")
    assert ledger.read_text() == "refund\n"
