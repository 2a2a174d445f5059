from __future__ import annotations

import enum
import functools
import inspect
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Literal
from uuid import UUID

import pytest
from django.db import models
from django.utils import translation
from django.utils.translation import gettext_lazy
from pydantic import BaseModel, Field

from agents.tools import Caller, tool
from agents.tools.python.declarations import declaration_of
from agents.tools.python.docstrings import split_docstring
from agents.tools.python.functions import ToolFunction
from agents.tools.python.testing import call_tool
from agents.tools.redaction import Redactor
from chatproject.accounts.models import User

if TYPE_CHECKING:
    from collections.abc import Sized

ADA = User(pk=1, username="ada")


class Cabin(models.TextChoices):
    ECONOMY = "economy", gettext_lazy("Economy")
    FIRST = "first", gettext_lazy("First")


class Meal(models.TextChoices):
    VEGAN = "V"
    NOTHING = "N", gettext_lazy("None")


class Floor(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Traveller(BaseModel, strict=True):
    """Someone on the trip."""

    name: str = Field(description="As in the passport")
    born: date


@dataclass
class Stop:
    city: str
    nights: int = 1


@tool
def book(
    who: Caller,
    day: date,
    price: Annotated[Decimal, Field(gt=0, decimal_places=2)],
    travellers: list[Traveller],
    stop: Stop | None = None,
    cabin: Cabin = Cabin.ECONOMY,
    seats: int = Field(1, ge=1, description="How many"),
) -> Sized:
    """Books a trip.

    Args:
        who: Not for the model.
        day: When it
            begins.
    """
    return repr([who.user.username, day, price, travellers, stop, cabin, seats])


TRIP = {"day": "2027-03-01", "price": 19.99, "travellers": [{"name": "Ada", "born": "1990-12-10"}]}


def definition(function):
    return ToolFunction(function, declaration_of(function), Redactor()).definition


def test_the_schema_comes_from_annotations_and_the_docstring():
    properties = definition(book).parameters["properties"]
    assert definition(book).stored["description"] == "Books a trip."
    assert definition(book).parameters["required"] == ["day", "price", "travellers"]
    assert list(properties) == ["day", "price", "travellers", "cabin", "seats", "stop"]
    assert properties["day"] == {"type": "string", "description": "When it begins. (format: date)"}
    assert properties["cabin"] == {"type": "string", "enum": ["economy", "first"], "default": "economy"}
    assert properties["seats"] == {"type": "integer", "description": "How many", "default": 1, "minimum": 1}
    assert properties["travellers"]["items"]["properties"]["name"]["description"] == "As in the passport"


def test_an_upgrade_withholds_no_tool():
    """If this fails, an upgrade of pydantic or a change to schemas.py would make staff accept their tools again."""

    @tool(read_only=True)
    def others(at: datetime, wait: timedelta, key: UUID, tags: set[str], extra: dict, one: Literal["a"], floor: Floor):
        """Takes the rest."""

    assert [definition(each).digest[:12] for each in (book, others)] == ["3d92bd4c2409", "c19caf73ecf1"]


def test_arguments_arrive_as_their_types_and_defaults_fill_the_rest():
    traveller = Traveller(name="Ada", born=date(1990, 12, 10))
    expected = ["ada", date(2027, 3, 1), Decimal("19.99"), [traveller], Stop("Rome"), Cabin.ECONOMY, 1]
    assert call_tool(book, ADA, **TRIP, stop={"city": "Rome"}).text == repr(expected)


def test_the_model_is_told_every_mistake():
    result = call_tool(book, ADA, day="Friday", travellers=[{"name": "Ada"}], cabin="best", seats=0, who="bob")
    assert result.outcome == "skipped"
    for said in (
        "day: Input should be a valid date",
        "price: Field required",
        "travellers.0.born: Field required",
        "cabin: Input should be 'economy' or 'first'",
        "seats: Input should be greater than or equal to 1",
        "who: There is no such argument. The tool takes: day, price,",
    ):
        assert said in result.text


def test_not_a_number_cannot_slip_past_a_comparison():
    @tool
    def refund(amount: float):
        return "refused" if amount > 100 else "paid"

    assert call_tool(refund, ADA, amount="NaN").outcome == "skipped"


@pytest.mark.parametrize(
    "arguments", [{"at": 2027}, {"at": "20270301"}, {"lasts": 3}, {"days": {"off": ["2027-03-01", 0]}}]
)
def test_a_number_is_not_taken_for_seconds(arguments):
    @tool
    def plan(at: datetime | None = None, lasts: timedelta | None = None, days: dict[str, list[date]] | None = None):
        return "planned"

    assert "ISO 8601" in call_tool(plan, ADA, **arguments).text
    assert call_tool(plan, ADA, at="2027-03-01", lasts="P3D", days={"off": ["2027-03-01"]}).text == "planned"


def test_the_model_learns_what_choices_mean():
    @tool
    def order(meal: Meal, floor: Annotated[Floor, "Where to."]): ...

    with translation.override("zh-hans"):
        meal, floor = definition(order).parameters["properties"].values()
    assert meal == {"type": "string", "enum": ["V", "N"], "description": "(V: Vegan; N: None)"}
    assert floor == {"type": "integer", "description": "Where to. (1: LOW; 2: HIGH) (one of: [1, 2])"}


def test_any_name_and_kind_of_argument_works():
    @tool
    def odd(caller, schema: str, /, model_config: int, *, _hidden: bool = False, limit: float = float("inf")):
        return [caller.user.username, schema, model_config, _hidden]

    assert call_tool(odd, ADA, schema="s", model_config="2", _hidden=True).text == '["ada", "s", 2, true]'
    assert definition(odd).parameters["properties"]["limit"] == {"type": "number"}


def test_annotations_can_describe_rename_and_default():
    @tool
    def send(
        from_: Annotated[str, Field(alias="from", description=gettext_lazy("Name"))],
        copies: Annotated[int, Field(default=2), "How many"],
    ):
        return from_ * copies

    with translation.override("zh-hans"):
        properties = definition(send).parameters["properties"]
    assert {name: each["description"] for name, each in properties.items()} == {"from": "Name", "copies": "How many"}
    assert call_tool(send, ADA, **{"from": "a"}).text == "aa"


def test_decorators_run_above_and_below():
    def noting(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            passed.append(kwargs["day"])
            return function(*args, **kwargs)

        return wrapper

    @noting
    @tool
    @noting
    async def weekday(day: date):
        return day.isoweekday()

    passed = []
    assert call_tool(weekday, ADA, day="2027-03-01").text == "1"
    assert passed == [date(2027, 3, 1)] * 2


@pytest.mark.parametrize(
    "arguments",
    [
        "Args:\n    city (str): Where: a\n        name.\n\n    days:\n        How long.\n\n",
        ":param str city: Where: a\n    name.\n:param days: How long.\n:type days: int\n\n",
        "Parameters\n----------\ncity : str\n    Where: a\n    name.\ndays\n    How long.\n\n",
    ],
)
@pytest.mark.parametrize(
    "rest", ["", "Never call it twice.", "Returns:\n    days: Of sun.", "Notes\n-----\ndays\n    Few."]
)
def test_a_docstring_loses_only_its_arguments(arguments, rest):
    description, described = split_docstring(inspect.cleandoc(f"Forecasts.\n\n{arguments}{rest}"), ["city", "days"])
    assert described == {"city": "Where: a name.", "days": "How long."}
    assert description == f"Forecasts.\n\n{rest}".strip()
