import json

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Group, Permission
from django.utils import timezone

from agents.models import MCPService, OAuthRecord
from chatproject.accounts.models import APIToken, User
from conversations.models import Attachment, Budget, DailyUsage, Round, Source, Turn
from conversations.usage import ledger
from tests.accounts.steps import invite, is_in, link_in, log_in, signed_in_user, use
from tests.admin.pages import fresh
from tests.support.stored_chats import stored_chat


def join(client, kept, other, **fields):
    return client.post(f"/admin/accounts/user/{kept.pk}/join/", {"other": other.username} | fields, follow=True)


def exists(user):
    return User.objects.filter(pk=user.pk).exists()


def spend(user, agent, tokens):
    turn, now = stored_chat(user, agent).turns.get(), timezone.now()
    fields = {"number": 1, "llm": "main", "completion_tokens": 0, "is_estimated": False, "started_at": now}
    ledger.record(
        [Round(turn=turn, user_id=user.pk, agent_id=agent.pk, day=now.date(), prompt_tokens=tokens, **fields)]
    )


def test_the_kept_account_gets_all_that_the_other_had(issuer, clerk, owner, agent):
    sales, support = Group.objects.create(name="sales"), Group.objects.create(name="support")
    issuer.claims["groups"] = ["sales", "support"]
    other = signed_in_user()
    owner.groups.add(support)
    other.user_permissions.add(Permission.objects.get(codename="view_user"))
    token = APIToken.objects.issue(other)
    Attachment.objects.create(user=other, name="notes.txt")
    Budget.objects.create(name="hers", user=other, max_tokens=100)
    spend(owner, agent, 5)
    spend(other, agent, 7)

    preview = clerk.get(f"/admin/accounts/user/{owner.pk}/join/", {"other": other.username})
    assert "ada@example.com" in preview.text and exists(other)
    assert all("is joined to" in join(clerk, owner, other, repeat_key="k").text for _ in range(2))

    assert not exists(other) and LogEntry.objects.count() == 1
    assert (owner.chats.count(), owner.turns.count(), owner.attachments.count()) == (2, 2, 1)
    assert list(DailyUsage.objects.values_list("user_id", "tokens", "turns")) == [(owner.pk, 12, 2)]
    assert Round.objects.filter(user_id=owner.pk).count() == 2 and Budget.objects.get().user == owner
    assert set(owner.groups.all()) == {sales, support} and owner.provider_groups.get() == sales
    assert fresh(owner).has_perm("accounts.view_user") and fresh(owner).email == "ada@example.com"
    assert APIToken.objects.user_for(token) == signed_in_user() == owner and is_in(log_in())


def test_a_kept_account_without_a_password_takes_the_others(issuer, clerk, owner):
    kept = signed_in_user()
    join(clerk, kept, owner)
    assert log_in("ada").client.session["_auth_user_id"] == str(kept.pk)


def test_an_invitation_does_not_open_the_joined_account(issuer, clerk):
    link = link_in(invite(clerk, username="lovelace").text)
    join(clerk, User.objects.get(username="lovelace"), signed_in_user())
    assert signed_in_user().username == "lovelace" and not is_in(use(link))


def test_of_two_connections_to_a_service_the_one_that_works_stays(clerk, owner, stranger):
    now = timezone.now()
    for name, connected in {"both": (now, now), "lapsed": (None, now), "neither": (None, None)}.items():
        service = MCPService.objects.create(name=name, oauth=True, config={"url": "http://127.0.0.1:9/"})
        for user, at in zip((owner, stranger), connected, strict=True):
            value = json.dumps({"context": {}, "from": user.username})
            OAuthRecord.objects.create(service=service, user=user, key="tokens", value=value, connected_at=at)
    join(clerk, owner, stranger)
    held = {record.service.name: json.loads(record.value)["from"] for record in owner.oauth_records.all()}
    assert held == {"both": "owner", "lapsed": "stranger", "neither": "owner"}


@pytest.mark.parametrize("higher", ["superuser", "permission", "command line", "inactive"])
def test_staff_join_no_account_that_is_beyond_them_in_either_direction(clerk, owner, stranger, higher):
    User.objects.filter(pk=stranger.pk).update(is_superuser=higher == "superuser", is_active=higher != "inactive")
    if higher == "permission":
        stranger.user_permissions.add(Permission.objects.get(codename="change_llmconfig"))
    if higher == "command line":
        stranger = User.command_line()
    assert join(clerk, stranger, owner).status_code == 403
    assert "do not outrank yours" in join(clerk, owner, stranger).text
    assert exists(owner) and exists(stranger)


def test_joining_takes_the_permission_to_delete_users(staff_with, owner, stranger):
    assert join(staff_with("(add|change)_user").client, owner, stranger).status_code == 403


def test_neither_the_same_account_nor_ones_own_is_moved(root, owner):
    join(root.client, owner, owner)
    join(root.client, owner, root.user)
    assert exists(owner) and exists(root.user)


def test_a_join_waits_for_a_running_reply(clerk, owner, stranger):
    Turn.objects.create(user=stranger, source=Source.API)
    assert "A reply is being written" in join(clerk, owner, stranger).text and exists(stranger)
