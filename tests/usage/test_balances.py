import re
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from django.contrib.auth.models import Group
from django.urls import reverse
from django.utils import timezone

from agents.models import Agent
from conversations.models import Budget
from conversations.usage.near_limits import near_limits
from conversations.usage.personal import balances_of
from tests.support.stored_chats import stored_chat
from tests.usage.support import spend
from tests.usage.test_budgets import may_ask


@pytest.fixture
def team(owner, stranger):
    group = Group.objects.create(name="Support")
    group.user_set.add(owner, stranger)
    return group


@pytest.mark.parametrize("limit", [{"max_tokens": 1000}, {"max_cost": Decimal("0.01"), "max_tokens": 10**6}])
@pytest.mark.parametrize("is_per_person", [False, True])
def test_a_balance_is_used_up_exactly_when_a_turn_is_refused(
    owner, stranger, team, agent, priced, limit, is_per_person
):
    Budget.objects.create(name="Team", group=team, agent=agent, period="day", is_per_person=is_per_person, **limit)
    spend(owner, agent, 5000, days_ago=1)
    spend(owner, None, 5000)
    spend(stranger, agent, 300)
    spend(owner, agent, 999 if is_per_person else 699)
    for percent in (99, 100):
        (balance,), (spender,) = balances_of(owner), near_limits()
        assert (balance.percent_used, spender.balance) == (percent, balance)
        assert spender.name == ("owner" if is_per_person else "Support")
        assert balance.is_used_up == (percent == 100) != may_ask(owner, agent)
        spend(owner, agent, 1)


def test_the_account_page_shows_ones_own_usage_and_names_nobody_else(client, owner, stranger, team, agent, llm):
    closed = Agent.objects.create(slug="layoffs", name="Layoffs", llm=llm)
    Budget.objects.create(name="Pool", group=team, max_tokens=10_000)
    Budget.objects.create(name="Theirs", user=stranger, max_tokens=1)
    Budget.objects.create(name="Hushed", agent=closed, max_tokens=1)
    spend(owner, agent, 1234)
    spend(stranger, agent, 4321)
    client.force_login(owner)
    page = client.get("/account").text
    assert "Left: 4,445 of 10,000 tokens" in page and "Shared with others" in page and "<td>1,234</td>" in page
    assert not [word for word in ("stranger", "4,321", "Theirs", "Hushed", "Layoffs") if word in page]


@pytest.mark.django_db(transaction=True)
def test_every_page_names_the_time_that_the_refusal_does_in_whatever_zone_it_is_read(
    client, owner, agent, settings, monkeypatch
):
    settings.TIME_ZONE = "America/New_York"
    monkeypatch.setattr(timezone, "now", lambda: datetime(2030, 3, 6, 2, tzinfo=UTC))
    Budget.objects.create(name="Day", period="day", max_tokens=100)
    spend(owner, agent, 100)
    client.force_login(owner)
    client.cookies["timezone"] = "Asia/Tokyo"
    refused = client.post(reverse("chat_start"), {"agent": agent.slug, "content": "Hi"})
    assert refused.status_code == 429
    for page in (refused, client.get("/account"), client.get("/")):
        assert "2030-03-06 00:00 EST" in page.text and "JST" not in page.text


@pytest.mark.django_db(transaction=True)
def test_the_warning_is_that_of_the_budget_which_refuses_and_another_agents_is_on_its_card(
    client, owner, agent, llm, monkeypatch
):
    monkeypatch.setattr(timezone, "now", lambda: datetime(2030, 3, 6, tzinfo=UTC))
    other = Agent.objects.create(slug="other", name="Other", llm=llm, everyone=True)
    Budget.objects.create(name="Elsewhere", agent=other, max_tokens=0)
    for name, period, max_tokens in [("Mine", "day", 10), ("Ours", "day", 20), ("Month", "month", 100)]:
        Budget.objects.create(name=name, period=period, max_tokens=max_tokens)
    spend(owner, agent, 100)
    client.force_login(owner)
    above, _cards_title, cards = client.get("/").text.partition('id="agents-title"')
    chat = client.get(f"/chats/{stored_chat(owner, agent).pk}/").text
    assert [re.findall("“(.*?)” is used up", html) for html in (above, cards, chat)] == [
        ["Month"],
        ["Elsewhere"],
        ["Month"],
    ]


@pytest.mark.django_db(transaction=True)
def test_the_chat_warns_from_four_fifths_on_and_asks_nothing_without_a_budget(
    client, owner, stranger, agent, monkeypatch
):
    path = f"/chats/{stored_chat(owner, agent).pk}/"
    paths = ["/", path, f"{path}messages"]
    client.force_login(owner)
    Budget.objects.create(name="Theirs", user=stranger, max_tokens=0)
    spend(owner, agent, 79)
    with monkeypatch.context() as patch:
        patch.delattr("conversations.pages.views.reading.balances_of")  # which makes the queries
        assert all(client.get(each).status_code == 200 for each in paths)
    Budget.objects.create(name="Trial", user=owner, max_tokens=100)
    assert not any("Trial" in client.get(each).text for each in paths)
    spend(owner, agent, 1)
    assert all("Left: 20 of 100 tokens" in client.get(each).text for each in paths)


def test_staff_see_who_is_near_a_limit_by_name(client, staff_with, owner, stranger, agent):
    budget = Budget.objects.create(name="Each", is_per_person=True, max_tokens=100)
    spend(owner, agent, 85)
    spend(stranger, agent, 10)
    client.force_login(staff_with("view_turn", "other").user)
    assert "85 of 100" not in client.get("/admin/").text
    client.force_login(staff_with("view_budget").user)
    front = client.get("/admin/").text
    assert "owner" in front and "85 of 100 tokens" in front and "stranger" not in front
    page = client.get(f"/admin/conversations/budget/{budget.pk}/change/").text
    assert page.index("85 of 100") < page.index("stranger") < page.index("10 of 100")
    assert "85 of 100 tokens (owner)" in client.get("/admin/conversations/budget/").text


def test_a_limit_of_nothing_is_reached_by_everyone(owner):
    Budget.objects.create(name="Frozen", is_per_person=True, max_tokens=0)
    assert [(each.name, each.balance.is_used_up) for each in near_limits()] == [("Everyone", True)]


def test_a_cost_is_never_rounded_up_to_its_limit(owner, agent):
    Budget.objects.create(name="Small", max_cost=Decimal("0.125"))
    spend(owner, agent, 12_499)
    (balance,) = balances_of(owner)
    assert (balance.used, balance.left) == ("cost 0.1249 of 0.125", "cost 0.0001 of 0.125")
