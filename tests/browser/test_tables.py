from playwright.sync_api import expect

from tests.browser.steps import open_chat, reply, send
from tests.support.provider import calls, says

SALES = "month;north;south\n" + "".join(
    f"01.{month:02}.2026;{month * 1300},50;{9000 - month * 900}\n" for month in range(1, 13)
)


def test_a_result_and_its_chart_fit_a_phone_and_survive_a_reload(page, chat, provider, axe):
    sql = "select *, 'a note that is much too long for the screen of a phone' as note from sales"
    provider.will(
        calls(("query_tables", {"sql": sql}), ("query_tables", {"sql": "from sales", "chart": "line"})), says("Done.")
    )
    page.set_viewport_size({"width": 360, "height": 740})
    open_chat(page, chat)
    page.get_by_label("Attach files").set_input_files(
        {"name": "sales.csv", "mimeType": "text/csv", "buffer": SALES.encode()}
    )
    send(page)
    expect(reply(page)).to_have_attribute("data-status", "complete")
    expect(page.get_by_role("img", name="Line chart of north, south by month")).to_be_visible()
    expect(page.get_by_role("cell", name="15600.50")).to_have_count(2)
    assert page.locator(".call").first.bounding_box()["width"] < 360
    axe(page)
    live = page.locator(".result").all_inner_texts()
    page.reload()
    assert page.locator(".result").all_inner_texts() == live
