"""What a rule covers when its service or its tool changes."""

import pytest
from asgiref.sync import async_to_sync
from django.db import transaction

from agents.models import APIHosts, MCPService, Rule
from agents.problems import all_problems
from agents.rules.gate import approvers_of
from agents.tools.definitions import Definition
from agents.tools.pinning import Stored, record_listing
from agents.tools.source import Offer
from agents.tools.toolbox import offered_tools
from agents.versions.snapshots import service_snapshot

pytestmark = pytest.mark.django_db(transaction=True)

LIVE, STAGING = "https://shop.example/mcp", "https://staging.shop.example/mcp"
READ_ONLY = {"orders"}


@transaction.atomic
def serve(service, *names):
    """As if its server listed these tools, and staff accepted them."""
    schema = {"type": "object", "properties": {"amount": {"type": "number"}}}
    definitions = {
        name: {"description": name, "input_schema": schema, "read_only": name in READ_ONLY} for name in names
    }
    record_listing(service_snapshot(service), {name: Definition.of(each) for name, each in definitions.items()})
    for tool in service.tools.all():
        tool.accept()
    service.refresh_from_db()
    return service


def add_service(name, url, tools=("refund", "note", "orders"), **config):
    return serve(MCPService.objects.create(name=name, config={"url": url, **config}, approval="never"), *tools)


def held(service, amount=900):
    """The tools for which a call needs approval."""
    snapshot = service_snapshot(service)
    stored = Stored.load(snapshot, None)
    tools = offered_tools([Offer(snapshot, stored, stored.accepted())])
    return {tool.name for tool in tools if async_to_sync(approvers_of)(tool, {"amount": amount})}


def told():
    return " ".join(problem.cause for problem in all_problems())


@pytest.fixture
def shop(finance, owner):
    owner.groups.add(finance)
    service = add_service("shop", LIVE)
    Rule.objects.create(service=service, tool="refund", when="amount > 500", approvers=finance)
    return service


def test_a_rule_holds_only_for_its_tool_its_condition_and_its_server(shop):
    assert (held(shop), held(shop, 5), held(add_service("staging", STAGING)), told()) == ({"refund"}, set(), set(), "")


def test_a_rule_follows_a_service_that_is_renamed_and_moved_and_stays_at_the_old_address(shop):
    shop.name, shop.config = "store", {"url": STAGING}
    shop.save()
    assert held(shop) == held(add_service("new", LIVE)) == {"refund"}


@pytest.mark.parametrize(("name", "url"), [("shop", STAGING), ("store", LIVE)])
def test_a_service_that_is_deleted_and_added_again_gets_its_rules_back(shop, name, url):
    shop.delete()
    assert "Its service has been deleted" in told()
    again = add_service(name, url)
    assert (held(again), again.rules.count(), told()) == ({"refund"}, 1, "")


@pytest.mark.parametrize("url", ["http://SHOP.example:443/mcp/?x=1", "https://shop.example./v1/sse"])
def test_a_second_service_for_the_same_server_obeys_whatever_its_own_rule_says(shop, finance, url):
    twin = add_service("twin", url, headers={"X-Key": "other"})
    Rule.objects.create(service=twin, tool="refund", when="amount > 5000", approvers=finance)
    assert (held(twin), held(twin, 5), held(add_service("part", url, ["note"]))) == ({"refund"}, set(), set())


def test_a_command_is_the_same_server_with_a_new_key_and_another_one_with_other_variables(finance):
    def add_command(name, **env):
        config = {"command": "shop-mcp", "env": env}
        return serve(MCPService.objects.create(name=name, protocol="stdio", config=config), "refund")

    Rule.objects.create(service=add_command("shop", SHOP="live", SHOP_KEY="old"), tool="refund", approvers=finance)
    assert held(add_command("again", SHOP="live", SHOP_KEY="new")) == {"refund"}
    assert held(add_command("staging", SHOP="staging", SHOP_KEY="old")) == set()


def test_an_api_is_the_same_server_wherever_its_document_is(finance):
    def add_api(name, origin, **config):
        service = MCPService.objects.create(name=name, protocol="openapi", config=config)
        if name == "shop":  # as in a config file, before the document is read
            Rule.objects.create(service=service, tool="refund", approvers=finance)
        APIHosts.pin(service.pk, config, [origin], [])
        return serve(service, "refund")

    live, staging, document = "https://api.example", "https://staging.example", "https://docs.example/shop.json"
    add_api("shop", live, url=document)
    assert held(add_api("based", live, url=document, base_url=f"{live}/v1")) == {"refund"}
    assert held(add_api("pasted", live, document="…")) == {"refund"}
    assert held(add_api("staging", staging, url=document, base_url=staging)) == set()


def test_a_tool_that_has_gone_closes_no_other_server_on_its_host(shop):
    neighbour, twin = add_service("hr", "https://shop.example/hr", ["hire"]), add_service("twin", f"{LIVE}/sse")
    for service in (shop, twin):
        serve(service, "pay_back")
    assert (held(neighbour), held(twin)) == (set(), {"pay_back"})


def test_while_its_tool_is_gone_a_rule_holds_for_all_that_could_be_it(shop):
    serve(shop, "pay_back", "note", "orders")
    twin = add_service("twin", LIVE, ["pay_back", "note", "orders"])
    assert held(shop, 5) == held(twin, 5) == {"pay_back", "note"}
    assert "“refund” has gone" in told()
    Rule.objects.update(tool="pay_back")
    assert (held(shop), told()) == ({"pay_back"}, "")


def test_a_misspelt_tool_closes_the_whole_service(shop):
    Rule.objects.update(tool="refnud")
    assert held(shop, 5) == {"refund", "note", "orders"}
    assert "lists no tool “refnud”" in told()


def test_staff_are_told_of_a_group_that_cannot_decide_and_of_a_misspelt_argument(shop, finance, owner):
    Rule.objects.update(when="amuont > 500")
    owner.is_active = False
    owner.save()
    assert "“finance” has no active member" in told() and "does not have: amuont" in told()
    finance.delete()
    assert "“finance” has been deleted" in told()
    assert held(shop, 5) == {"refund"}
