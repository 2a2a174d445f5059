"""A document's schemas as plain JSON Schema for a request: no references, no `allOf`, nothing read-only."""

import math
from typing import Any

from agents.tools.loose_json import as_list, as_object
from agents.tools.openapi.plans import types_of
from agents.tools.openapi.reading.references import References
from agents.tools.openapi.reading.syntax import as_text
from chatproject.core.text import shortened

Schema = dict[str, Any]

MAX_DESCRIPTION_CHARS = 1000
MAX_CHOICES = 700  # room for all time zones; a longer enum is left to the API to check
MAX_INDIRECTIONS = 12  # references and combinations within one another, with no property between them

_NUMBERS = ("minimum", "maximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems")
_EXCLUSIVE = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}


class TooLarge(Exception):
    pass


class Inliner:
    """Writes schemas out down to `depth` levels of properties. Raises TooLarge once all of them exceed `chars`."""

    def __init__(self, references: References, depth: int, chars: int) -> None:
        self._references, self._depth, self._chars_left = references, depth, chars

    def inline(self, node: Any) -> Schema:
        return self._schema(node, self._depth, frozenset(), 0)

    def _spend(self, chars: int) -> None:
        self._chars_left -= chars
        if self._chars_left < 0:
            raise TooLarge

    def _schema(self, node: Any, depth: int, around: frozenset[int], indirections: int) -> Schema:
        """`around` holds the schemas that this one lies within. One that meets itself is not written out again."""
        self._spend(10)
        if not isinstance(node, dict) or indirections > MAX_INDIRECTIONS:
            return {}
        own = self._plain_keywords(node)
        if id(node) in around:
            return own | {"description": f"{own.get('description', '')} (Nested: the same shape as above.)".strip()}
        around |= {id(node)}

        schema: Schema = {}
        parts = as_list(node.get("allOf"))
        if isinstance(node.get("$ref"), str):
            parts = [self._references.target(node["$ref"]), *parts]
        for part in parts:
            schema = merged(schema, self._schema(part, depth, around, indirections + 1))
        for keyword in ("oneOf", "anyOf"):
            if options := as_list(node.get(keyword)):
                inlined = [self._schema(option, depth, around, indirections + 1) for option in options]
                schema = merged(schema, {"anyOf": _discriminated(inlined, options, node)})
        if "items" in node or "prefixItems" in node:
            own |= self._items(node, depth, around, indirections + 1)
        if depth > 0:
            own |= self._members(node, depth - 1, around)
        elif "properties" in node:
            own.setdefault("type", "object")
        schema = merged(schema, own)
        if node.get("nullable") is True or node.get("x-nullable") is True:
            return _nullable(schema)
        return schema

    def _items(self, node: Schema, depth: int, around: frozenset[int], indirections: int) -> Schema:
        if positional := as_list(node.get("prefixItems")) or as_list(node.get("items")):
            return {"prefixItems": [self._schema(item, depth, around, indirections) for item in positional]}
        return {"items": self._schema(node.get("items"), depth, around, indirections)}

    def _members(self, node: Schema, depth: int, around: frozenset[int]) -> Schema:
        members: Schema = {}
        if isinstance(properties := node.get("properties"), dict):
            self._spend(sum(map(len, properties)))
            members["properties"] = {name: self._schema(each, depth, around, 0) for name, each in properties.items()}
        if required := [as_text(name) for name in as_list(node.get("required"))]:
            members["required"] = self._copy(required)
        others = node.get("additionalProperties")
        if isinstance(others, bool):
            members["additionalProperties"] = others
        elif isinstance(others, dict):
            members["additionalProperties"] = self._schema(others, depth, around, 0) or True
        return members

    def _plain_keywords(self, node: Schema) -> Schema:
        kept: Schema = {key: node[key] for key in _NUMBERS if _is_number(node.get(key))}
        for key, bound in _EXCLUSIVE.items():
            if _is_number(node.get(key)):
                kept[key] = node[key]
            elif node.get(key) is True and bound in kept:  # as before OpenAPI 3.1
                kept[key] = kept.pop(bound)
        kept |= {key: node[key] for key in ("format", "pattern") if isinstance(node.get(key), str)}
        if node.get("type") == "file" or ("contentMediaType" in node and "contentEncoding" not in node):
            kept |= {"type": "string", "format": "binary"}
        elif isinstance(node.get("type"), str):
            kept["type"] = node["type"]
        elif types := as_list(node.get("type")):
            kept["type"] = [as_text(name) or "null" for name in types]
        if description := described(node):
            kept["description"] = description
        if node.get("readOnly") is True:
            kept["readOnly"] = True
        choices = [node["const"]] if "const" in node else as_list(node.get("enum"))
        if 0 < len(choices) <= MAX_CHOICES:
            kept["enum"] = [_as_declared(choice, kept) for choice in choices]
        if isinstance(node.get("default"), str | bool | list | dict) or _is_number(node.get("default")):
            kept["default"] = _as_declared(node["default"], kept)
        return self._copy(kept)

    def _copy(self, value: Any, levels: int = 8) -> Any:
        """Through YAML's aliases, even a default can be endless."""
        self._spend(4 + (len(value) if isinstance(value, str) else 0))
        if isinstance(value, dict) and levels:
            return {self._copy(key): self._copy(item, levels - 1) for key, item in value.items()}
        if isinstance(value, list) and levels:
            return [self._copy(item, levels - 1) for item in value]
        return value if isinstance(value, str | bool) or _is_number(value) else None


def described(node: dict[str, Any]) -> str:
    text = shortened(as_text(node.get("description")).strip(), MAX_DESCRIPTION_CHARS)
    return f"Deprecated. {text}".strip() if node.get("deprecated") is True else text


def merged(base: Schema, extra: Schema) -> Schema:
    """A schema for what satisfies both. Where they differ on a plain keyword, `extra` holds."""
    both = base | extra
    if "properties" in base and "properties" in extra:
        refined = {name: merged(base["properties"].get(name, {}), each) for name, each in extra["properties"].items()}
        both["properties"] = base["properties"] | refined
    if "required" in base and "required" in extra:
        both["required"] = list(dict.fromkeys(base["required"] + extra["required"]))
    if "items" in base and "items" in extra:
        both["items"] = merged(base["items"], extra["items"])
    if "anyOf" in base and "anyOf" in extra:  # looser than both, where each pair of them would multiply
        both["anyOf"] = base["anyOf"] + extra["anyOf"]
    return both


def writable(schema: Schema) -> Schema:
    """Without the properties that only an answer has. This comes last, as any part of an `allOf` may mark one."""
    kept = {key: value for key, value in schema.items() if key != "readOnly"}
    if "properties" in kept:
        hidden = {name for name, each in kept["properties"].items() if each.get("readOnly")}
        kept["properties"] = {name: writable(each) for name, each in kept["properties"].items() if name not in hidden}
        if "required" in kept:
            kept["required"] = [name for name in kept["required"] if name not in hidden]
    for key in kept.keys() & {"items", "additionalProperties"}:
        if isinstance(kept[key], dict):
            kept[key] = writable(kept[key])
    for key in kept.keys() & {"anyOf", "prefixItems"}:
        kept[key] = [writable(each) for each in kept[key]]
    return kept


def _discriminated(inlined: list[Schema], options: list[Any], node: Schema) -> list[Schema]:
    """Only the discriminator says which value selects an alternative, so that value is written into each."""
    discriminator = as_object(node.get("discriminator"))
    name = as_text(discriminator.get("propertyName"))
    mapping = as_object(discriminator.get("mapping"))
    marked = []
    for schema, option in zip(inlined, options, strict=True):
        reference = as_text(as_object(option).get("$ref"))
        own_name = reference.rpartition("/")[2]
        if name and reference and "properties" in schema:
            values = [value for value, target in mapping.items() if target in (reference, own_name)]
            values = values or schema["properties"].get(name, {}).get("enum") or [own_name]
            schema = merged(schema, {"properties": {name: {"enum": values}}, "required": [name]})
        marked.append(schema)
    return marked


def _nullable(schema: Schema) -> Schema:
    if "type" in schema:
        return schema | {"type": list(dict.fromkeys([*types_of(schema), "null"]))}
    if "anyOf" in schema:
        return schema | {"anyOf": [*schema["anyOf"], {"type": "null"}]}
    return schema


def _as_declared(value: Any, schema: Schema) -> Any:
    """People leave out the quotes in `enum: [1, 2.10, true]` for a string."""
    is_text = set(types_of(schema)) - {"null"} == {"string"}
    return as_text(value) if is_text and isinstance(value, int | float) else value


def _is_number(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return type(value) is int
