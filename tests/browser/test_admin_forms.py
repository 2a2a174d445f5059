import pytest
from playwright.sync_api import expect

from chatproject.accounts.models import User


@pytest.fixture
def admin_page(new_page, log_in):
    return log_in(new_page(), User.objects.create_superuser("root"))


def test_a_preset_fills_in_the_url_unless_one_was_typed(admin_page):
    admin_page.goto("/admin/agents/llmconfig/add/")
    provider, base_url = admin_page.get_by_label("Provider"), admin_page.get_by_label("Base URL")
    provider.select_option("openai")
    expect(base_url).to_have_value("https://api.openai.com/v1")
    expect(admin_page.get_by_label("API:")).to_have_value("responses")
    base_url.fill("http://127.0.0.1:9/v1")
    provider.select_option("ollama")
    expect(base_url).to_have_value("http://127.0.0.1:9/v1")


def test_a_service_shows_only_the_fields_of_its_protocol(admin_page):
    admin_page.goto("/admin/agents/mcpservice/add/")
    url, arguments = admin_page.get_by_label("URL:", exact=True), admin_page.get_by_label("Arguments:")
    expect(arguments).to_be_hidden()
    expect(url).to_be_visible()
    admin_page.get_by_label("Protocol").select_option("stdio")
    expect(arguments).to_be_visible()
    expect(url).to_be_hidden()
    admin_page.get_by_label("Protocol").select_option("python")
    expect(admin_page.get_by_label("Module:")).to_be_visible()
    expect(admin_page.get_by_label("Sharing:")).to_be_hidden()
    expect(admin_page.get_by_role("heading", name="Command")).to_be_hidden()


def test_a_rules_condition_is_tried_before_it_is_saved(admin_page, axe):
    admin_page.goto("/admin/agents/rule/add/")
    admin_page.get_by_label("Condition").fill("amount > 500")
    admin_page.get_by_label("Sample arguments").fill('{"amount": "900"}')
    admin_page.get_by_role("button", name="Try the condition").click()
    expect(admin_page.get_by_role("status")).to_contain_text("cannot be judged")
    axe(admin_page)
