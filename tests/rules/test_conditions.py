import pytest

from agents.rules import conditions
from agents.rules.conditions import Condition, InvalidCondition
from agents.rules.verdicts import judge, unknown_names

YES, NO, DOUBT = "applies", "does not apply", "cannot be judged"
ITEMS = "items.exists(item, item.price > 100)"


def outcome(when, arguments, schema=None):
    verdict = judge(when, arguments, schema or {})
    assert verdict.applies or not verdict.doubt
    return DOUBT if verdict.doubt else YES if verdict.applies else NO


@pytest.mark.parametrize(
    ("when", "arguments", "expected"),
    [
        ("", {}, YES),
        ("a > 500", {"a": 501}, YES),
        ("a > 500", {"a": 500}, NO),
        ("a > 500", {"a": 500.01}, YES),
        ("a > 500.5", {"a": 500}, NO),
        ("a == 500", {"a": 500.0}, YES),
        ("a < -5", {"a": -6}, YES),
        ("-a > 5", {"a": -6}, YES),
        ("a in [1, 2]", {"a": 2.0}, YES),
        ("a * b > 500", {"a": 2, "b": 250.5}, YES),
        ("cents / 100 > 5", {"cents": 550}, YES),
        ("id == 9007199254740993", {"id": 9007199254740992}, NO),
        ("double(a) > 500", {"a": "500.5"}, YES),
        ("double(a) > 500", {"a": "12"}, NO),
        ('a > 5 && c == "EUR"', {"a": 9, "c": "USD"}, NO),
        ('a > 5 || c != "EUR"', {"a": 1, "c": "USD"}, YES),
        ('a > (c == "JPY" ? 5000 : 50)', {"a": 99, "c": "JPY"}, NO),
        ("!dry", {"dry": True}, NO),
        ('!to.lowerAscii().endsWith("@example.com")', {"to": "Ada@Example.COM"}, NO),
        ('sql.matches("(?i)drop")', {"sql": "x; DROP y"}, YES),
        ('path.startsWith("/etc") || path.contains("..")', {"path": "/tmp/../etc"}, YES),
        ('city == "Zürich" && size(city) == 6', {"city": "Zürich"}, YES),
        ("order.total > 5", {"order": {"total": 1}}, NO),
        ('day >= "2027-02-01"', {"day": "2027-01-31"}, NO),
        ('url.startsWith("https://")', {"url": "https://x"}, YES),
        ("a > 0500", {"a": 400}, NO),
        ("a[0] > 5", {"a": [9]}, YES),
        ('arguments["dry-run"] == false', {"dry-run": True, "arguments": {"dry-run": False}}, NO),
        ('arguments["金额"] > 5', {"金额": 9}, YES),
        ('"force" in arguments', {"a": 1}, NO),
        ("nullable && true_value", {"nullable": True, "true_value": True}, YES),
        ("index > 1 && size > 1", {"index": 2, "size": 2}, YES),
        (ITEMS, {"items": [{"price": 1}, {"price": 101}]}, YES),
        (ITEMS, {"items": []}, NO),
        ("items.all(item, item > 1)", {"items": [2, 1]}, NO),
        ("items.map(item, item.price).sum() > 100", {"items": [{"price": 60}, {"price": 40.5}]}, YES),
        ("has(a) && a > 5", {}, NO),
        ("has(o.a) && o.a > 5", {"o": {}}, NO),
        ("a != null && a > 5", {"a": None}, NO),
        ("a != null && a > 5", {"a": 9}, YES),
    ],
)
def test_a_condition_means_what_it_says(when, arguments, expected):
    assert outcome(when, arguments) == expected


@pytest.mark.parametrize("value", ["9000", "1", None, True, [1], {"x": 1}, float("nan"), -float("inf"), -(10**30)])
@pytest.mark.parametrize("when", ["a > 500", "a == 9000", "9000 == a", "a != 1", "a in [9000]", "a * 2 > 500"])
def test_what_is_no_ordinary_number_cannot_be_judged_as_one(when, value):
    assert outcome(when, {"a": value}) == DOUBT


@pytest.mark.parametrize(
    ("when", "arguments"),
    [
        ("a > 500", {}),
        ('a > "500"', {"a": "1000"}),  # which comes first in a dictionary
        ("a > limit", {"a": "1,000", "limit": "500.00"}),
        ('type == "wire"', {}),  # in CEL, also the name of a function
        ("force == true", {"force": "true"}),
        ("force == true", {"force": 1}),
        ("force", {"force": 0}),
        ("!force", {"force": 1}),
        ("a + 1", {"a": -1}),
        ('c == "EUR"', {"c": None}),
        ('c == "EUR"', {"c": ["EUR"]}),
        ("a == b", {"a": 1, "b": None}),
        ("o.total > 5", {"o": {}}),
        ("o.total > 5", {"o": '{"total": 9}'}),
        ("has(o.total)", {"o": '{"total": 9}'}),
        ("a[3] > 5", {"a": [1]}),
        ("a / b > 5", {"a": 1, "b": 0}),
        ("a * a < 0", {"a": 2**62}),
        ("double(a) > 5", {"a": "nan"}),
        ("double(a) > 5", {"a": "9,000"}),
        ("a > 500 && b", {"a": "9000", "b": False}),  # CEL's own && and all() would swallow these errors
        ("items.all(item, item > 5)", {"items": ["9", 1]}),
        ("a > 500 || b", {"b": False}),
        ("a ? false : false", {"a": "x"}),
        (ITEMS, {"items": [{"price": "900"}, {"price": 1}]}),
        ('tags.exists(tag, tag == "vip")', {"tags": "vip"}),
        ('"vip" in tags', {"tags": "vip"}),
        ('a.matches("(")', {"a": "x"}),
        ("a > 500", {"a": 1, "A": 9000}),
        ("has(force)", {"Force": True}),
        ("o.total > 5", {"o": {"total": 1, "Total": 9}}),
        ('"dry-run" in arguments', {"Dry-Run": True}),
        ("a >", {"a": 1}),
    ],
)
def test_a_condition_that_cannot_be_judged_applies(when, arguments):
    assert outcome(when, arguments) == DOUBT


def test_a_text_that_the_tool_would_convert_cannot_be_judged():
    schema = {"properties": {"account": {"type": "integer"}, "currency": {"enum": ["EUR", "USD"]}}}
    assert outcome('account == "7"', {"account": "07"}, schema) == DOUBT
    assert outcome('currency == "EUR"', {"currency": "eur"}, schema) == DOUBT
    assert outcome('currency == "EUR"', {"currency": "USD", "account": "not read"}, schema) == NO


def test_a_default_of_the_tool_can_make_a_rule_apply_and_never_the_reverse():
    line = {"properties": {"count": {"default": 1000}}}
    lines = {"anyOf": [{"items": {"$ref": "#/$defs/Line"}}, {"type": "null"}]}
    schema = {"properties": {"high": {"default": 1000}, "low": {"default": 1}, "lines": lines}, "$defs": {"Line": line}}
    assert outcome("has(high) && high > 100", {}, schema) == YES
    assert outcome("high != null && high > 100", {"high": None}, schema) == YES
    assert outcome("lines.exists(line, has(line.count) && line.count > 5)", {"lines": [{}]}, schema) == YES
    assert outcome("has(low) && low > 100", {}, schema) == NO
    assert outcome("low > 100", {}, schema) == DOUBT


def test_a_tools_own_argument_named_arguments_is_the_one_that_is_read():
    when, schema = "arguments.amount > 500", {"properties": {"name": {}, "arguments": {}}}
    assert outcome(when, {"arguments": {"amount": 9000}, "amount": 1}, schema) == YES
    assert outcome(when, {"arguments": {"amount": 9}}, schema) == NO
    assert outcome(when, {"amount": 1}, schema) == DOUBT


def test_judging_is_cut_short(monkeypatch):
    monkeypatch.setattr(conditions, "MAX_CPU_SECONDS", 0.02)
    verdict = judge("a.exists(x, a.exists(y, a.exists(z, false)))", {"a": [1] * 1000}, {})
    assert verdict.applies and "too long" in verdict.doubt


@pytest.mark.parametrize(
    "when", ["a >", "a = 5", "a > 5 and b", "__import__('os')", "a.reduce(x, y, 0, x)", "a.exists(x > 1)", "A{b: 1}"]
)
def test_what_is_no_condition_is_refused(when):
    with pytest.raises(InvalidCondition):
        Condition(when)


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ("cents > 50000 // 100", "cannot hold //"),
        ("c == “EUR”", "character 6, “ .U.201C"),
        ("a > 5\nor b", "character 7, o[.]"),
        ("a\xa0> 5", "U.00A0"),
    ],
)
def test_a_refusal_points_at_the_mistake(when, cause):
    with pytest.raises(InvalidCondition, match=cause):
        Condition(when)


def test_a_misspelt_argument_is_found():
    schema = {"properties": {"items": {}, "amount": {}}}
    assert unknown_names(f"{ITEMS} || amuont > 5 || has(arguments.x)", schema) == ["amuont"]
