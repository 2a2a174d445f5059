"""What keeps pages quick with many rows. benchmarks/everything.py times them."""

import json
from dataclasses import replace
from decimal import Decimal

import pytest
from django.contrib import admin
from django.db import connection
from django.http import QueryDict
from django.test import Client
from django.test.utils import CaptureQueriesContext

from agents.config.loader import load_config
from benchmarks import population
from chatproject.accounts import account_field
from chatproject.accounts.models import APIToken, User
from conversations.admin import base, dashboard
from conversations.admin.turns import TurnAdmin
from conversations.models import Budget, Trigger, Turn
from conversations.usage.near_limits import near_limits, people_under
from tests.admin.pages import Inputs, saved, url_of
from tests.usage.support import spend


def queries_of(work, *arguments):
    with CaptureQueriesContext(connection) as queries:
        work(*arguments)
    return len(queries)


def test_no_list_makes_a_query_for_each_row(transactional_db, root, tmp_path, monkeypatch):
    monkeypatch.setattr(population, "TOOLS_PER_SERVICE", 1)
    admin.autodiscover()
    lists = [url_of(model, "changelist") for model in admin.site._registry]
    first = population.Size("few", first_id=10**6, turns=120, users=4, agents=2, services=1, long_chat=0)
    counts = []
    for size in (first, replace(first, first_id=2 * 10**6, turns=300, users=9, agents=5, services=3)):
        (tmp_path / "config").write_text(json.dumps(population.config(size, "http://127.0.0.1:9/v1")))
        load_config(tmp_path / "config")
        population.Population(size).store()
        Budget.objects.exclude(name="everyone").delete()  # each budget has a sum of its own
        busy = Client()
        busy.force_login(User.objects.get(username=size.busy_name))
        pages = [(root.client, path) for path in ("/admin/", *lists)]
        pages += [(busy, path) for path in ("/", "/account", "/approvals/", "/schedules/")]
        counts.append({path: queries_of(assert_opens, client, path) for client, path in pages})
    assert {path: count for path, count in counts[1].items() if count > counts[0][path]} == {}


def assert_opens(client, path):
    assert client.get(path).status_code == 200


def test_loading_the_same_tools_again_makes_no_query_for_each(db, tmp_path):
    counts = []
    for number in (1, 10):
        tools = {f"tool{each}": "allow" for each in range(number)}
        service = {"name": "shop", "config": {"url": "http://127.0.0.1:9/"}, "tools": tools, "in_view": list(tools)}
        (tmp_path / "config").write_text(json.dumps({"mcp_services": [service]}))
        load_config(tmp_path / "config")
        counts.append(queries_of(load_config, tmp_path / "config"))
    assert counts[0] == counts[1]


@pytest.mark.parametrize("most_listed", [1, 500])
def test_an_account_is_chosen_by_its_name_and_listed_only_among_few(root, owner, stranger, monkeypatch, most_listed):
    monkeypatch.setattr(account_field, "MAX_LISTED_ACCOUNTS", most_listed)
    for model in (APIToken, Trigger, Budget):
        assert (f">{stranger.username}</option>" in root.open(model).text) == (most_listed > 1)
    assert "no active account of that name" in root.save(Budget, name="Own", max_tokens=5, user="nobody").text
    assert saved(root.save(Budget, name="Own", max_tokens=5, user=f"{owner.username} "))

    page = root.open(Budget.objects.get())
    assert Inputs(page).values["user"] in (owner.username, [owner.username])
    assert saved(root.save(Budget.objects.get(), user=stranger.username))
    assert saved(root.submit(page, max_tokens=6))  # opened before the other save, which it must not undo
    assert Budget.objects.values_list("user", "max_tokens").get() == (stranger.pk, 6)


@pytest.mark.parametrize("few_users", [0, 500])
def test_turns_are_searched_sorted_and_paged(root, owner, stranger, monkeypatch, few_users):
    monkeypatch.setattr(base, "FEW_USERS", few_users)
    monkeypatch.setattr(TurnAdmin, "list_per_page", 2)
    turns = [Turn.objects.create(user=owner, llm=llm, status="complete") for llm in "cadb"]
    Turn.objects.create(user=stranger, llm="a", status="complete")

    def listed(**query):
        return list(root.client.get(url_of(Turn, "changelist"), query).context["cl"].result_list)

    assert listed(q=owner.username.upper(), o=4) == [turns[1], turns[3]]
    assert listed(q=owner.username, o=-4, p=2) == [turns[3], turns[1]]
    assert listed(q=f"{owner.username} zebra") == []


def test_people_are_ranked_by_the_nearer_of_two_limits(db):
    budget = Budget.objects.create(name="Each", is_per_person=True, max_tokens=1000, max_cost=Decimal(1))
    for name, tokens, price in [("a", 799, 0), ("b", 800, 0), ("c", 90, 10_000), ("d", 1, 0), ("left", 999, 0)]:
        spend(User.objects.create_user(name, is_active=name != "left"), tokens=tokens, price=Decimal(price))
    people, others = people_under(budget, 3)
    assert [(each.name, each.balance.percent_used) for each in people] == [("c", 90), ("b", 80), ("a", 79)]
    assert others == 1
    assert [each.name for each in near_limits()] == ["c", "b"]


def test_those_below_the_heaviest_are_summed_exactly(db, monkeypatch):
    monkeypatch.setattr(dashboard, "TOP_ROWS", 1)
    for name, tokens in [("light", 7), ("heavy", 900), ("middling", 30)]:
        spend(User.objects.create_user(name), tokens=tokens)
    by_user = dashboard.dashboard(QueryDict())["breakdowns"][-1]
    others = {key: text for key, text, _width in by_user["others_cells"]}
    assert [label for label, _link, _cells in by_user["rows"]] == ["heavy"]
    assert (by_user["others"], others["replies"], others["tokens"]) == (2, "2", "37")
