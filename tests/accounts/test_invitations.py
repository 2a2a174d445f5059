import pytest
from django.contrib.admin.models import LogEntry
from django.test import Client
from django.utils import timezone

from chatproject.accounts import links
from chatproject.accounts.models import PasswordLink, User
from tests.accounts.steps import hidden_on, invite, is_in, link_in, log_in, use
from tests.support.waiting import eventually

PENDING = "/admin/accounts/user/invitations/"


def link_page(username="ada"):
    return f"/admin/accounts/user/{User.objects.get(username=username).pk}/link/"


def deactivate(user):
    user.is_active = False
    user.save()


def mail_after_forgetting(email):
    email.clear()
    Client().post("/password/forgot", {"email": "ada@example.com"})
    return eventually(lambda: email)[0].body


def test_inviting_twice_shows_one_link_that_works(clerk):
    key = hidden_on(clerk, "/admin/accounts/user/invite/")
    first, second = (link_in(invite(clerk, **key).text) for _ in range(2))
    assert first == second and LogEntry.objects.count() == 1 and is_in(use(second))
    assert "has since been used" in invite(clerk, **key).text


def test_inviting_twice_sends_one_mail(clerk, email):
    fields = hidden_on(clerk, "/admin/accounts/user/invite/") | {"email": "ada@example.com"}
    assert all("The link was sent" in invite(clerk, **fields).text for _ in range(2))
    assert len(email) == 1 and is_in(use(link_in(email[0].body)))


def test_a_second_click_while_the_mail_is_under_way_does_not_claim_that_it_was_sent(clerk, email, monkeypatch):
    fields, pages = hidden_on(clerk, "/admin/accounts/user/invite/") | {"email": "ada@example.com"}, []
    monkeypatch.setattr(links, "send_now", lambda *args: pages.append(invite(clerk, **fields).text))
    invite(clerk, **fields)
    assert len(pages) == 1 and "is being sent" in pages[0] and is_in(use(link_in(pages[0])))


def test_reloading_a_password_links_page_does_not_end_the_link(clerk, owner):
    key = hidden_on(clerk, link_page("owner"))
    first, second = (link_in(clerk.post(link_page("owner"), key).text) for _ in range(2))
    assert first == second and is_in(use(first))


@pytest.mark.parametrize("leave", [deactivate, User.delete])
def test_an_ordinary_invitation_outlasts_its_sender_and_no_other_link_does(clerk, owner, leave):
    ordinary, for_staff = (link_in(invite(clerk, username=name).text) for name in ("ada", "bob"))
    User.objects.filter(username="bob").update(is_staff=True)
    reset = link_in(clerk.post(link_page("owner")).text)
    leave(User.objects.get(username="staff"))
    assert [is_in(use(link)) for link in (ordinary, for_staff, reset)] == [True, False, False]


def test_pending_invitations_are_listed_and_an_expired_one_is_renewed(clerk, owner):
    old = link_in(invite(clerk, email="ada@example.com").text)
    clerk.post(link_page("owner"))
    page = clerk.get(PENDING).text
    assert "ada@example.com" in page and ">owner<" not in page and "No longer works" not in page
    PasswordLink.objects.update(expires_at=timezone.now())
    assert "No longer works" in clerk.get(PENDING).text
    new = link_in(clerk.post(link_page(), hidden_on(clerk, PENDING)).text)
    assert not is_in(use(old)) and is_in(use(new))
    assert "No invitation is pending" in clerk.get(PENDING).text


def test_only_staff_who_see_users_see_invitations_and_viewers_get_no_buttons(clerk, staff_with):
    invite(clerk)
    assert staff_with("_group$", "other").client.get(PENDING).status_code == 403
    page = staff_with("view_user", "viewer").client.get(PENDING).text
    assert ">ada<" in page and 'name="renew"' not in page


def test_an_invited_person_who_asks_for_a_reset_gets_a_link(clerk, email):
    invite(clerk, email="ada@example.com")
    PasswordLink.objects.update(expires_at=timezone.now())
    assert is_in(use(link_in(mail_after_forgetting(email))))


def test_a_withdrawn_invitation_ends_and_cannot_be_asked_for_again(clerk, email):
    invite(clerk, email="ada@example.com")
    link = link_in(email[0].body)
    clerk.post(link_page(), {"withdraw": ""})
    assert not is_in(use(link)) and "has no password to reset" in mail_after_forgetting(email)


def test_asking_for_a_reset_does_not_renew_an_invitation_that_outranks_its_sender(clerk, email):
    invite(clerk, email="ada@example.com")
    User.objects.filter(username="ada").update(is_superuser=True)
    assert "/password/set" not in mail_after_forgetting(email)


def test_an_address_that_has_an_account_is_not_invited_to_a_second(clerk, owner):
    User.objects.filter(pk=owner.pk).update(email="ada@example.com")
    assert "The account “owner” has that address" in invite(clerk, email="Ada@example.com").text
    assert is_in(log_in("ada@example.com")) and not User.objects.filter(username="ada").exists()
