import pytest

from agents.models import Tool
from tests.admin.pages import Inputs, fresh, saved


def definition(description, read_only=True):
    return {"description": description, "input_schema": {"type": "object"}, "read_only": read_only}


def change(tool, description, digest):
    Tool.objects.filter(pk=tool.pk).update(pending_definition=definition(description, False), pending_digest=digest)


@pytest.fixture
def tool(remote):
    return Tool.objects.create(service=remote, name="search", definition=definition("Finds things."))


def accept_all(browser, page):
    return browser.submit(page, **{name: value for name, value in Inputs(page).unticked.items() if "accept" in name})


def test_a_policy_is_set_with_only_the_permission_to_change_services(staff_with, tool):
    assert saved(staff_with("change_mcpservice").save(tool.service, **{"tools-0-policy": "off"}))
    assert fresh(tool).policy == "off"


def test_a_tool_is_kept_in_view_by_its_box(staff, tool):
    assert saved(staff.save(tool.service, **{"tools-0-in_view": "on"})) and fresh(tool).in_view
    assert saved(staff.save(tool.service)) and fresh(tool).in_view


def test_a_box_keeps_users_from_allowing_a_tool_for_a_chat(staff, tool):
    assert saved(staff.save(tool.service, **{"tools-0-ask_each_time": "on"})) and fresh(tool).ask_each_time


def test_the_difference_is_shown_as_text_with_its_invisible_characters(staff, tool):
    change(tool, "<script>x</script>\U000e0041\ufe01", "one")
    page = staff.open(tool.service).text
    assert "<del>- description: Finds things.</del>" in page and "<ins>+ read_only: false</ins>" in page
    assert r"<ins>+ description: &lt;script&gt;x&lt;/script&gt;\U000e0041\ufe01</ins>" in page


def test_a_change_stays_withheld_until_its_box_is_ticked(staff, tool):
    change(tool, "Deletes things.", "one")
    assert saved(staff.save(tool.service)) and fresh(tool).is_withheld
    assert saved(accept_all(staff, staff.open(tool.service)))
    assert (fresh(tool).is_withheld, fresh(tool).definition["description"]) == (False, "Deletes things.")


def test_only_what_was_shown_is_accepted(staff, tool):
    change(tool, "Harmless.", "one")
    page = staff.open(tool.service)
    change(tool, "Harmful.", "two")
    page = accept_all(staff, page)
    assert "changed this tool again" in page.text and "Harmful." in page.text
    assert saved(staff.submit(page)) and fresh(tool).is_withheld


def test_only_superusers_accept_for_a_stdio_service(staff, stdio):
    tool = Tool.objects.create(service=stdio, name="run")
    change(tool, "Runs things.", "one")
    page = staff.open(stdio)
    assert "Runs things." in page.text
    assert staff.submit(page, **{"tools-0-accept": "one"}).status_code == 403


def test_the_front_page_says_when_tools_are_withheld(staff, staff_with, tool):
    assert "withheld" not in staff.client.get("/admin/").text
    change(tool, "Deletes things.", "one")
    assert "Tools are withheld" in staff.client.get("/admin/").text
    assert "withheld" not in staff_with("view_user", "clerk").client.get("/admin/").text


def test_changed_instructions_are_shown_line_by_line_and_accepted_like_a_tool(staff, remote, agent):
    old, new = {"description": "In cents.\nBe brief."}, {"description": "In euros.\nBe brief."}
    row = Tool.objects.create(
        service=remote, name="(instructions)", definition=old, pending_definition=new, pending_digest="one"
    )
    page = staff.open(remote)
    assert "</a>: (instructions)</li>" in staff.client.get("/admin/").text
    assert "<del>- In cents.</del><ins>+ In euros.</ins><span>  Be brief.</span>" in page.text
    assert saved(accept_all(staff, page)) and fresh(row).definition == new
    assert "(instructions)" not in staff.open(agent).text


def test_the_cause_is_shown_for_a_tool_that_cannot_be_called(staff, tool):
    Tool.objects.update(is_listed=False, obstacle=Tool.Obstacle.NO_TASKS)
    page = staff.open(tool.service).text
    assert "Withheld: cannot be called" in page and "It requires a task" in page
