from django.contrib.auth.models import Group

from agents.models import Agent
from chatproject.accounts.models import User
from tests.rules.conftest import Approver, finished
from tests.support.api import API
from tests.support.provider import calls, says


def test_a_large_refund_waits_for_the_manager_and_is_on_record(walk, server, provider):
    page = walk("refund")
    assert page.shows(page.run("load_config"))
    admin, grace = User.objects.create_superuser("admin"), User.objects.create_user("grace")
    grace.groups.add(Group.objects.get(name="managers"))
    provider.will(calls(("refund", {"order": 1042, "amount": 900})), says("Refunded."))

    with API(server, admin) as requester, Approver(server, grace) as manager:
        chat = requester.chat(Agent.objects.get(slug="refunds"))
        (asked,) = chat.ask().of_type("approval_required")
        assert asked["waits_for"] == ["managers"]
        manager.answer_only()
        (run,) = finished(chat)["meta"]["mcp_tool_runs"]
        assert page.shows(run["result"])

        (record,) = page.run("export_audit").splitlines()
        fields = [line for line in page.text.splitlines() if line.startswith('"')]
        assert fields and all(field in record for field in fields)

        provider.will(calls(("refund", {"order": 1043, "amount": 40})))
        (asked,) = chat.ask().of_type("approval_required")
        assert not asked.get("waits_for")
