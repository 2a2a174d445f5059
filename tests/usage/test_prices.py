from decimal import Decimal

import pytest
from django.core.management import CommandError

from agents.models import LLMConfig
from agents.versions.snapshots import llm_snapshot
from tests.admin.pages import saved

CONFIG = "llms:\n  - name: main\n    model: m\n    base_url: http://127.0.0.1:9/v1\n"


def prices():
    return LLMConfig.objects.values_list("input_price", "output_price").get()


@pytest.mark.parametrize("given", [("0.15", "0"), ("0.000001", "999999.999999")])
def test_prices_go_through_a_config_file_exactly(load, dump, given):
    load(CONFIG + "    input_price: {}\n    output_price: {}\n".format(*given))
    dumped = dump()
    LLMConfig.objects.all().delete()
    load(dumped)
    load(CONFIG)  # a file that leaves them out keeps them
    assert prices() == tuple(map(Decimal, given))


@pytest.mark.parametrize("price", ["-1", "$2", "NaN", "0.0000001", "1e30", "null"])
def test_a_bad_or_missing_price_is_named(load, price):
    with pytest.raises(CommandError, match="input_price"):
        load(CONFIG + f"    input_price: {price}\n    output_price: 1\n")


def test_staff_enter_prices_in_the_admin(staff_with, llm):
    assert saved(staff_with("llmconfig").save(llm, input_price="0.075", output_price="0.3"))
    assert prices() == (Decimal("0.075"), Decimal("0.3"))


def test_the_starter_model_is_free(db):
    assert llm_snapshot(LLMConfig(provider="local")).prices.input_price == 0
