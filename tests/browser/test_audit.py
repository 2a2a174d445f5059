from playwright.sync_api import expect

from chatproject.accounts.models import User
from conversations.audit.records import record
from tests.browser.conftest import PHONE


def test_an_auditor_finds_a_call_and_a_change(new_page, log_in, agent, axe):
    record("call", "", user="ada", service="shop", tool="refund", arguments={"amount": 9000}, outcome="ok")
    agent.system_prompt = "Be thorough."
    agent.save()
    page = log_in(new_page(), User.objects.create_superuser("root"))
    page.goto("/admin/conversations/auditrecord/")
    axe(page)
    page.get_by_role("row").filter(has_text="system_prompt").get_by_role("link").click()
    expect(page.locator("ins")).to_have_text("+ Be thorough.")
    axe(page)

    page.set_viewport_size(PHONE)
    page.go_back()
    page.get_by_label("Tool").fill("refund")
    page.get_by_role("button", name="Filter").click()
    page.locator(".audit-records tbody a").click()
    expect(page.locator(".arguments")).to_contain_text("9000")
