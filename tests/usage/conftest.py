import pytest

from tests.admin.conftest import staff_with
from tests.config.conftest import dump, load
from tests.turns.conftest import age_heartbeats

__all__ = ["age_heartbeats", "dump", "load", "staff_with"]


@pytest.fixture
def priced(llm):
    llm.input_price, llm.output_price = "2.5", "10"
    llm.save()
    return llm
