import re

from playwright.sync_api import expect

from tests.browser.conftest import PHONE
from tests.browser.steps import button, ended, link, open_chat
from tests.support.provider import says
from tests.support.stored_chats import stored_chat


def test_a_chat_is_put_on_a_schedule_and_tried(new_page, log_in, owner, agent, provider, axe):
    owner.is_staff = owner.is_superuser = True
    owner.save()
    provider.will(says("Two refunds."))
    page = log_in(new_page(viewport=PHONE, timezone_id="Asia/Tokyo"), owner)
    open_chat(page, stored_chat(owner, agent))
    link(page, "Chat options").click()
    link(page, "Run on a schedule").click()
    expect(page.get_by_label("Sunday")).to_be_hidden()
    page.get_by_label("Repeat").select_option("weekly")
    page.get_by_label("Monday").uncheck()
    page.get_by_label("Sunday").check()
    expect(page.locator("#next-times li")).to_contain_text([re.compile("Sun .* 08:00 JST")] * 3)
    axe(page)
    button(page, "Save").dblclick()
    button(page, "Run now").click()
    expect(ended(page)).to_contain_text("Two refunds.")
    page.goto("/schedules/")
    axe(page)
    page.locator(".entries a").click()  # which is refused if there are two
    expect(page.get_by_text("Every Sunday at 08:00")).to_be_visible()
    axe(page)
    page.goto(f"/admin/conversations/trigger/{owner.triggers.get().pk}/change/")
    expect(page.get_by_role("cell", name="Run now")).to_be_visible()
    axe(page)
    link(page, "All runs").click()
    axe(page)
