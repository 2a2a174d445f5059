import pytest
from django.contrib.auth.models import Group

from agents.models import Rule
from tests.admin.pages import fresh, saved, url_of
from tests.rules.test_services import LIVE, add_service


@pytest.fixture
def shop(db):
    return add_service("shop", LIVE)


@pytest.fixture
def entered(shop):
    return {
        "service": shop.pk,
        "tool": "refund",
        "when": "amount > 500",
        "approvers": Group.objects.create(name="x").pk,
    }


def test_a_condition_is_tried_without_saving_and_then_saved(staff, entered):
    page = staff.open(Rule)
    for sample, said in [
        ('{"amount": 900}', "This call would need approval</h2>"),
        ('{"amount": 5}', "would not apply"),
        ('{"amount": "5"}', "does not take this text for “amount”"),
        ("[5]", "Enter a JSON object"),
    ]:
        page = staff.submit(page, **entered, sample=sample, _try="1")
        assert said in page.text and not Rule.objects.exists()
    page = staff.submit(page)
    assert saved(page) and "has no active member" in page.text
    rule = Rule.objects.get()
    assert "would not apply" in staff.save(rule, when="false", sample="{}", _try="1").text
    assert fresh(rule).when == "amount > 500"
    assert "would need approval" in staff.save(Rule, when="a > 1", sample='{"a": 2}', _try="1").text


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"when": "amount >> 5"}, "cannot be read at character 9"), ({"tool": "refnud"}, "Did you mean “refund”?")],
)
def test_a_mistake_is_refused_with_its_cause(staff, entered, change, cause):
    assert cause in staff.save(Rule, **entered | change).text
    assert not Rule.objects.exists()


def test_staff_who_edit_services_see_rules_and_cannot_drop_them(staff, staff_with, shop, entered):
    staff.save(Rule, **entered | {"when": 'amount > 500 || "<b>" == ""'})
    rule, editor = Rule.objects.get(), staff_with("_mcpservice$", "editor")
    Group.objects.all().delete()
    page = editor.open(shop).text
    assert "amount &gt; 500 || &quot;&lt;b&gt;" in page and "has been deleted" in page and url_of(rule) not in page
    assert "has been deleted" in staff.client.get("/admin/").text
    assert "has been deleted" in staff.open(Rule, "changelist").text
    assert [editor.open(target).status_code for target in (rule, Rule)] == [403, 403]
    assert "Try the condition" not in staff_with("view_rule", "viewer").open(rule).text
    assert saved(editor.submit(editor.open(shop, "delete"), post="yes"))
    assert add_service("shop", LIVE).rules.get() == rule
