import re

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Group, Permission

from chatproject.accounts.models import APIToken, User
from tests.admin.pages import fresh, saved, url_of

PASSWORDS = {"password1": "a new pass phrase", "password2": "a new pass phrase", "usable_password": "true"}


@pytest.fixture
def clerk(staff_with):
    return staff_with("_(user|group|apitoken)$")


@pytest.fixture
def beyond(db):
    """A permission that the clerk lacks."""
    return Permission.objects.get(codename="change_llmconfig")


@pytest.fixture
def admins(beyond):
    group = Group.objects.create(name="admins")
    group.permissions.add(beyond)
    return group


@pytest.fixture(params=["superuser", "permission", "group", "inactive", "command line"])
def privileged(request, beyond, admins):
    if request.param == "command line":
        return User.command_line()
    kind = request.param
    user = User.objects.create_user("boss", is_superuser=kind == "superuser", is_active=kind != "inactive")
    user.user_permissions.set([beyond] if kind in ("permission", "inactive") else [])
    user.groups.set([admins] if kind == "group" else [])
    return user


def set_password(browser, user):
    return browser.client.post(f"/admin/accounts/user/{user.pk}/password/", PASSWORDS)


def test_a_new_token_is_shown_once_and_kept_nowhere(clerk, owner):
    page = clerk.save(APIToken, user=owner.username, name="laptop")
    token = re.search(r"ac_[\w-]{40,}", page.text)[0]
    assert APIToken.objects.user_for(token) == owner and "no-store" in page["Cache-Control"]
    assert "messages" not in page.cookies
    assert LogEntry.objects.get().get_edited_object() == APIToken.objects.get()
    assert token not in str(LogEntry.objects.values()) + clerk.open(APIToken.objects.get()).text


def test_a_token_cannot_be_moved_to_another_user(clerk, owner, root):
    APIToken.objects.issue(owner)
    clerk.save(APIToken.objects.get(), user=root.user.username)
    assert APIToken.objects.get().user == owner


def test_tokens_for_others_take_the_permission_to_change_users(staff_with, owner):
    browser = staff_with("_apitoken$")
    browser.save(APIToken, user=owner.username)
    browser.save(APIToken)
    assert APIToken.objects.get().user == browser.user


def test_staff_manage_ordinary_users(clerk, owner):
    assert saved(clerk.save(User, username="ada", **PASSWORDS))
    assert saved(clerk.save(owner, groups=Group.objects.create(name="finance").pk))
    set_password(clerk, owner)
    assert fresh(owner).check_password(PASSWORDS["password1"]) and owner.groups.get().name == "finance"


def test_staff_cannot_take_over_a_more_privileged_account(clerk, privileged):
    assert set_password(clerk, privileged).status_code == 403
    assert clerk.client.post(url_of(privileged), {"username": "mine"}).status_code == 403
    assert clerk.open(privileged, "delete").status_code == 403
    clerk.save(APIToken, user=privileged.username)
    assert not APIToken.objects.exists()


def test_staff_cannot_give_themselves_more(clerk, beyond, admins):
    own = Group.objects.create(name="clerks")
    clerk.user.groups.add(own)
    assert not saved(clerk.save(clerk.user, user_permissions=beyond.pk))
    assert not saved(clerk.save(clerk.user, groups=admins.pk))
    assert not saved(clerk.save(own, permissions=beyond.pk))
    assert clerk.save(admins, name="renamed").status_code == 403
    assert saved(clerk.save(clerk.user, is_superuser="on"))
    assert not fresh(clerk.user).has_perm("agents.change_llmconfig")


def test_a_superuser_can_grant_anything_but_a_login_for_the_command_line(root, owner, admins):
    assert saved(root.save(owner, is_superuser="on", groups=admins.pk))
    assert fresh(owner).is_superuser
    assert set_password(root, User.command_line()).status_code == 403
