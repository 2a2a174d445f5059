from decimal import Decimal

import pytest
from django.core.management import CommandError

from agents.models import LLMConfig
from conversations.models import Budget
from tests.support.provider import says
from tests.usage.support import rounds, spend
from tests.usage.test_prices import CONFIG

PRICES = {"input_price": 2, "output_price": 10, "cached_input_price": "0.2", "cache_write_price": "2.5"}
TIER = {"long_prompt_tokens": 1000, "long_input_price": 4, "long_output_price": 15}


def used(prompt, **more):
    return says("ok", {"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": 10, **more}})


def test_each_providers_count_of_cached_tokens_is_priced(chat, provider):
    LLMConfig.objects.update(**PRICES)
    provider.will(
        used(1000, prompt_tokens_details={"cached_tokens": 800, "cache_write_tokens": 100}),
        used(1000, cache_read_input_tokens=800, cache_creation_input_tokens=100, prompt_tokens_details=None),
        used(100, cache_read_input_tokens=800, cache_creation_input_tokens=100),
        used(100, cache_read_input_tokens=800, cache_creation_input_tokens=100, total_tokens=1010),
        used(1000, prompt_cache_hit_tokens=800, prompt_cache_miss_tokens=200),
        used(1000, cached_tokens=800),
    )
    for _ in range(6):
        chat.ask()
    found = rounds("prompt_tokens", "cached_tokens", "written_tokens", "cost")
    assert found == [(1000, 800, 100, Decimal("0.00071"))] * 4 + [(1000, 800, 0, Decimal("0.00066"))] * 2
    expected = {"cached_tokens": 800, "cache_write_tokens": 100, "cost": 0.00071}
    assert expected.items() <= chat.messages()[1]["meta"]["usage"].items()


def test_a_total_tells_that_a_small_cached_part_is_beside_the_prompt(chat, provider):
    provider.will(used(900, cache_read_input_tokens=100, total_tokens=1010))
    chat.ask()
    assert rounds("prompt_tokens", "cached_tokens", "completion_tokens") == [(1000, 100, 10)]


def test_without_prices_of_their_own_they_cost_the_input_price(chat, provider, priced):
    provider.will(used(1000, cached_tokens=800, cache_creation_input_tokens=100))
    chat.ask()
    assert rounds("cost") == [(Decimal("0.0026"),)]


def test_a_long_prompt_is_charged_whole_at_the_dearer_tier(chat, provider):
    LLMConfig.objects.update(**PRICES, **TIER)
    provider.will(used(1000), used(1001), used(2000, cached_tokens=1500))
    for _ in range(3):
        chat.ask()
    LLMConfig.objects.update(long_cached_input_price=0)
    chat.ask()
    assert [cost * 10**6 for (cost,) in rounds("cost")] == [2100, 4154, 2750, 2150]


def test_a_cost_budget_lasts_longer_with_a_cache(chat, provider):
    LLMConfig.objects.update(**PRICES)
    Budget.objects.create(name="All", max_cost=1)
    provider.will(used(1_000_000, cached_tokens=900_000), used(1_000_000))
    assert [chat.ask().ending, chat.ask().ending, chat.send().refusal[0]] == ["complete", "complete", 429]


def test_staff_see_the_cached_share_in_the_charts(staff_with, owner):
    spend(owner, tokens=1000, cached_tokens=750, written_tokens=50)
    client = staff_with("view_dailyusage").client
    page = client.get("/admin/").text
    assert "75.0%" in page and "750 read, 50 written" in page


def test_all_prices_go_through_a_config_file(load, dump):
    load(CONFIG + "".join(f"    {name}: {value}\n" for name, value in (PRICES | TIER).items()))
    dumped = dump()
    LLMConfig.objects.all().delete()
    load(dumped)
    assert LLMConfig.objects.filter(**PRICES, **TIER).exists()


@pytest.mark.parametrize(
    ("given", "missing"),
    [({"cached_input_price": 1}, "input_price"), (PRICES | {"long_input_price": 4}, "long_prompt_tokens")],
)
def test_half_a_set_of_prices_is_refused(load, given, missing):
    with pytest.raises(CommandError, match=missing):
        load(CONFIG + "".join(f"    {name}: {value}\n" for name, value in given.items()))
