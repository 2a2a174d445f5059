from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from chatproject.accounts.models import APIToken


def status_with(client, token):
    return client.get("/api/agent-chat-sessions", headers={"Authorization": f"Bearer {token}"}).status_code


def test_a_token_works_until_it_expires(transactional_db, client, owner):
    call_command("create_token", "owner", "--expires-days", "2", stdout=(printed := StringIO()))
    assert timedelta(days=1.9) < APIToken.objects.get().expires_at - timezone.now() < timedelta(days=2)
    assert status_with(client, printed.getvalue().strip()) == 200
    APIToken.objects.update(expires_at=timezone.now())
    assert status_with(client, printed.getvalue().strip()) == 401


def test_a_revoked_token_stops_at_once(transactional_db, client, owner):
    token = APIToken.objects.issue(owner)
    assert status_with(client, token) == 200
    APIToken.objects.get().revoke()
    assert status_with(client, token) == 401


@pytest.mark.parametrize("days", ["0", "-1", "99999999999"])
def test_an_impossible_lifetime_is_refused(owner, days):
    with pytest.raises(CommandError, match="from 1 to 3650"):
        call_command("create_token", "owner", f"--expires-days={days}")
    assert not APIToken.objects.exists()


def test_the_last_use_is_recorded_without_a_write_for_each_request(owner, django_assert_num_queries):
    token, earlier = APIToken.objects.issue(owner), timezone.now() - timedelta(minutes=6)
    APIToken.objects.update(last_used_at=earlier)
    APIToken.objects.user_for(token)
    assert APIToken.objects.get().last_used_at > earlier
    with django_assert_num_queries(1):
        assert APIToken.objects.user_for(token) == owner
