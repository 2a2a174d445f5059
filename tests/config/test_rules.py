import pytest
import yaml
from django.core.management import CommandError

from agents.models import Rule

SHOP = "mcp_services:\n  - name: shop\n    config: {url: 'https://shop.example/mcp'}\n"
RULES = """    rules:
      - {tool: refund, when: amount > 500, approvers: managers}
      - {tool: refund, approvers: legal, expiry_days: 0.5}
"""


def test_rules_are_loaded_and_dumped(load, dump):
    assert "“managers” has no active member" in load(SHOP + RULES)
    before, dumped = list(Rule.objects.values()), dump()
    assert yaml.safe_load(dumped)["mcp_services"][0]["rules"] == [
        {"tool": "refund", "when": "amount > 500", "approvers": "managers", "expiry_days": 7},
        {"tool": "refund", "approvers": "legal", "expiry_days": 0.5},
    ]
    load(dumped)
    assert list(Rule.objects.values()) == before


def test_only_a_file_that_speaks_of_rules_removes_any_and_it_says_so(load, dump):
    load(SHOP)
    older = dump()
    load(SHOP + RULES)
    for silent in (SHOP, SHOP + "    rules:\n", older):
        load(silent)
        assert Rule.objects.count() == 2
    assert "“legal” approve “refund” is removed" in load(SHOP + "    rules: []\n")
    assert not Rule.objects.exists()


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (
            "{tool: refund, when: amount = 5, approvers: x}",
            r"line 7, mcp_services\[0\].rules\[2\].when: This cannot be",
        ),
        ("{tool: refund, if: amount > 5, approvers: x}", "Unknown key"),
        ("{tool: refund}", "approvers: This key is required"),
        ("{tool: refund, approvers: }", r"\].approvers: This key is required"),
        ("{tool: refund, approvers: x, expiry_days: 0}", "expiry_days"),
        ("{tool: (prompts), approvers: x}", "never called"),
    ],
)
def test_a_faulty_rule_is_named_and_nothing_is_loaded(load, rule, cause):
    with pytest.raises(CommandError, match=cause):
        load(f"{SHOP}{RULES}      - {rule}\n")
    assert not Rule.objects.exists()
