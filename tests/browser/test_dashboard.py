from datetime import timedelta
from pathlib import Path

from django.utils import timezone
from playwright.sync_api import expect

from chatproject.accounts.models import User
from conversations.models import Budget
from tests.browser.conftest import PHONE
from tests.usage.support import spend


def test_staff_narrow_the_charts_and_export_what_they_see(new_page, log_in, owner, stranger, agent, axe):
    spend(owner, agent, 700, first_token_ms=250)
    spend(stranger, agent, 300, is_estimated=True, outcome="failed")
    spend(owner, agent, 2000, days_ago=10)
    Budget.objects.create(name="Each person", is_per_person=True, period="day", max_tokens=800)
    page = log_in(new_page(), User.objects.create_superuser("root"))
    page.goto("/admin/")
    tokens = page.locator(".chart.tokens .headline strong")
    expect(tokens).to_have_text("3,000")
    expect(page.get_by_role("link", name="Enter its prices")).to_be_visible()
    axe(page)

    page.get_by_role("link", name="7 days").click()
    expect(tokens).to_have_text("1,000")
    page.get_by_role("link", name="owner").click()
    expect(tokens).to_have_text("700")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    _, row = Path(download.value.path()).read_text("utf-8-sig").splitlines()
    assert ",owner,Helper," in row and ",700," in row

    earlier = (timezone.localdate() - timedelta(10)).isoformat()
    page.get_by_label("From").fill(earlier)
    page.get_by_label("To", exact=True).fill(earlier)
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    _, row = Path(download.value.path()).read_text("utf-8-sig").splitlines()
    assert row.startswith(earlier) and ",2000," in row

    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.get_by_role("link", name="Each person").click()
    expect(page.get_by_role("row", name="owner")).to_contain_text("700 of 800")
    axe(page)
