import pytest

from tests.pages.conftest import visit, visitor
from tests.support.api import API

__all__ = ["visit", "visitor"]


@pytest.fixture
def reader(server, stranger):
    with API(server, stranger) as client:
        yield client
