import json

from playwright.sync_api import expect

from agents.models import MCPService
from chatproject.accounts.models import User
from tests.tools.openapi.conftest import quick_reader  # noqa: F401
from tests.tools.openapi.support import document


def test_operations_are_filtered_and_ticked_together(new_page, log_in, quick_reader):  # noqa: F811
    paths = {
        f"/{tag}/{number}": {"get": {"tags": [tag]}, "put": {"tags": [tag]}} for tag in "xy" for number in range(20)
    }
    config = {"document": json.dumps(document(paths)), "base_url": "https://shop.test"}
    service = MCPService.objects.create(name="shop", protocol="openapi", config=config)
    page = log_in(new_page(), User.objects.create_superuser("root"))
    page.goto(f"/admin/agents/mcpservice/{service.pk}/operations/")
    page.get_by_label("Filter", exact=True).fill("/Y/ 7")
    page.get_by_label("Show", exact=True).select_option(label="Read-only")
    page.get_by_role("button", name="Tick those shown", exact=True).click()
    expect(page.locator("#total")).to_have_text("Ticked: 2")
    page.get_by_label("Filter", exact=True).fill("nothing of the kind")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("The document gives 2 tools")).to_be_visible()
    assert [tool.name for tool in service.tools.all()] == ["get_y_17", "get_y_7"]
