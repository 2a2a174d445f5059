import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from agents.tools.names import offered_names
from agents.tools.schemas import MAX_CHARS, provider_schema

TEXT = {"type": "string"}
spellings = st.lists(st.sampled_from(["a", "b", "__", ".", "1", "天", "x" * 40]), min_size=1, max_size=4).map("".join)


@given(st.lists(st.tuples(spellings, spellings), unique=True))
def test_every_tool_gets_a_distinct_acceptable_name_whatever_the_order(tools):
    names = offered_names(tools)
    assert len(set(names.values())) == len(tools)
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name) for name in names.values())
    assert names == offered_names(tools[::-1])


def test_names_stay_as_plain_as_they_can():
    expected = {
        ("east", "get-time"): "get-time",
        ("east", "files.read"): "files_read",
        ("east", "add"): "east__add",
        ("West (EU)", "add"): "West_EU__add",
        ("east", "a_b"): "a_b",
        ("east", "a.b"): "east__a_b",
    }
    assert offered_names(list(expected)) == expected


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({"$ref": "#/$defs/a~1b", "description": "Who"}, TEXT | {"description": "Who"}),
        ({"$ref": "https://schemas.invalid/a"}, {}),
        ({"type": ["string", "null"]}, {"anyOf": [TEXT, {"type": "null"}]}),
        ({"type": "integer", "enum": [1, 2]}, {"type": "integer", "description": "(one of: [1, 2])"}),
        (TEXT | {"enum": ["a", ""], "properties": {}}, TEXT | {"description": '(one of: ["a", ""])'}),
        ({"const": "on"}, TEXT | {"enum": ["on"]}),
        (TEXT | {"format": "uri", "required": True, "x-mcp-header": "A"}, TEXT | {"description": "(format: uri)"}),
        ({"type": "array", "items": [TEXT]}, {"type": "array", "items": {"anyOf": [TEXT]}}),
    ],
)
def test_a_property_is_reduced_to_what_providers_take(declared, expected):
    schema = {"$defs": {"a/b": TEXT}, "properties": {"pattern": declared}, "required": ["pattern", "missing"]}
    assert provider_schema(schema) == {"type": "object", "properties": {"pattern": expected}, "required": ["pattern"]}


def test_combinations_at_the_top_become_one_object():
    schema = {
        "allOf": [{"properties": {"id": TEXT}, "required": ["id"]}],
        "oneOf": [{"properties": {"mode": {"const": mode}}, "required": ["mode"]} for mode in ("add", "drop")],
    }
    modes = {"anyOf": [TEXT | {"enum": ["add"]}, TEXT | {"enum": ["drop"]}]}
    assert provider_schema(schema) == {"type": "object", "properties": {"id": TEXT, "mode": modes}, "required": ["id"]}


@pytest.mark.parametrize("extra", [{}, {"description": "x" * 4000}, {"type": ["object", "array", "string"]}])
def test_references_that_recur_or_multiply_stay_small(extra):
    steps = {str(n): extra | {"properties": {key: {"$ref": f"#/$defs/{n + 1}"} for key in "abcd"}} for n in range(40)}
    schema = {"$defs": steps, "properties": {"self": {"$ref": "#"}, "wide": {"$ref": "#/$defs/0"}}}
    assert len(json.dumps(provider_schema(schema))) < 2 * MAX_CHARS


keywords = "type properties items required anyOf allOf $ref enum const minLength description additionalProperties a"
leaves = st.sampled_from([None, True, 1, -1, 0.5, "array", "object", "a", "#", "#/properties/a"])
values = st.recursive(
    leaves,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(keywords.split()), inner),
    max_leaves=8,
)


@given(st.dictionaries(st.sampled_from(keywords.split()), values))
def test_any_json_becomes_a_valid_schema_and_is_left_untouched(schema):
    before = json.dumps(schema)
    Draft202012Validator.check_schema(provider_schema({"properties": {"a": schema}} | schema))
    assert json.dumps(schema) == before
