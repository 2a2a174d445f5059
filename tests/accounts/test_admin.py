import pytest
from django.contrib.auth.models import Group

from chatproject.accounts.models import APIToken, User
from tests.admin.pages import saved


def revoke_all(browser):
    chosen = list(APIToken.objects.values_list("pk", flat=True))
    browser.client.post("/admin/accounts/apitoken/", {"action": "revoke", "_selected_action": chosen})


def test_a_token_made_in_the_admin_keeps_its_expiry(root):
    root.save(APIToken, expires_at_0="2099-01-02", expires_at_1="00:00")
    assert APIToken.objects.get().expires_at.year == 2099


def test_staff_revoke_tokens_but_not_those_of_a_higher_account(staff_with, root, owner):
    lower, higher = APIToken.objects.issue(owner), APIToken.objects.issue(root.user)
    revoke_all(staff_with("_apitoken$"))
    assert (APIToken.objects.user_for(lower), APIToken.objects.user_for(higher)) == (None, root.user)


def test_a_group_taken_away_and_given_back_by_hand_is_no_longer_the_providers(root, owner):
    group = Group.objects.create(name="sales")
    owner.groups.add(group)
    owner.provider_groups.add(group)
    assert saved(root.save(owner)) and owner.provider_groups.exists()
    root.save(owner, groups=[])
    root.save(owner, groups=[group.pk])
    assert User.objects.get(groups=group) == owner and not owner.provider_groups.exists()


@pytest.mark.parametrize("page", ["socialaccount/socialaccount", "socialaccount/socialapp", "account/emailaddress"])
def test_no_admin_page_ties_an_identity_to_an_account(root, page):
    assert root.client.get(f"/admin/{page}/").status_code == 404
