from playwright.sync_api import expect

from agents.models import Agent
from chatproject.accounts.models import User
from tests.browser.conftest import PHONE
from tests.browser.steps import button, link
from tests.knowledge.files import without_reader_process
from tests.support.provider import fails


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_an_agent_with_a_new_model_and_a_file_is_added_on_a_phone(new_page, log_in, provider, axe, monkeypatch):
    without_reader_process(monkeypatch)
    provider.will(fails(401, "Wrong key"))
    page = log_in(new_page(viewport=PHONE), User.objects.create_superuser("root"))
    page.goto("/admin/")
    link(page, "Add an agent").first.click()
    page.locator("#id_name").fill("Travel desk")
    page.get_by_label("Base URL").fill(provider.url)
    button(page, "Save and add files").click()
    expect(page.get_by_text("The new model cannot be saved")).to_be_visible()
    assert fits(page)
    axe(page)

    page.get_by_label("Model:").fill("small")
    button(page, "Save and add files").dblclick()
    page.locator("#chosen").set_input_files({"name": "a.md", "mimeType": "text/plain", "buffer": b"Fly economy."})
    expect(page.get_by_role("status")).to_contain_text("Added: 1.")
    link(page, "Chat with “Travel desk”").click()
    expect(page.get_by_role("radio", name="Travel desk")).to_be_checked()
    assert Agent.objects.get().knowledge.get().documents.get().title == "a.md"


def test_the_admin_has_the_chats_theme_and_only_its_tables_scroll_sideways(new_page, log_in, owner, server, axe):
    other = User.objects.create_user("a.name.that.is.long", "somebody.with.a.long.name@a-long-domain.example.com")
    page = log_in(new_page(viewport=PHONE), User.objects.create_superuser("root"))
    page.goto(f"/admin/accounts/user/{owner.pk}/join/?other={other.username}")
    expect(page.get_by_role("columnheader", name=other.username)).to_be_in_viewport(ratio=1)
    assert fits(page)
    axe(page)

    page.context.add_cookies([{"name": "theme", "value": "dark", "url": server.url}])
    button(page, "Show the menu").click()
    link(page.locator("#sidebar"), "Users").click()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    expect(page.locator(".results")).to_have_attribute("tabindex", "0")
    button(page, "Staff status").click()
    link(page, "Yes").click()
    expect(button(page, "Staff status Yes")).to_be_visible()
    expect(page.locator("#result_list tbody tr")).to_have_count(1)
    assert fits(page)
