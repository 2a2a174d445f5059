"""Input schemas, reduced to the part of JSON Schema that strict providers take.

One schema that a provider refuses fails the whole request. What is left out here only loosens a
schema, and the server still checks the arguments against its own.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

from agents.tools.loose_json import as_list

Schema = dict[str, Any]

MAX_DEPTH = 24
MAX_CHARS = 200_000  # references that each name the next one twice would expand without end

_RANGE = ("minimum", "maximum")
_LENGTHS = ("minLength", "maxLength", "minItems", "maxItems")
_TYPES = {  # each with the keywords that apply to it
    "object": ("properties", "required", "additionalProperties"),
    "array": ("items", "minItems", "maxItems"),
    "string": ("enum", "minLength", "maxLength"),
    "number": _RANGE,
    "integer": _RANGE,
    "boolean": (),
    "null": (),
}
_IMPLIED_TYPES = {"properties": "object", "items": "array", "enum": "string"}
# Providers differ in which formats and regular expressions they take, so the model reads these as text.
_DESCRIBED = ("format", "pattern", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")


def provider_schema(schema: Schema) -> Schema:
    """An object schema with `properties`, no references, and no alternatives at its top."""
    root = _Reducer(schema).reduce(schema, (), 0)
    alternatives = root.get("anyOf", [])
    properties = dict(root.get("properties", {}))
    for alternative in alternatives:
        for name, option in alternative.get("properties", {}).items():
            known = properties.setdefault(name, option)
            if known != option and name not in root.get("properties", {}):
                properties[name] = {"anyOf": [*known.get("anyOf", [known]), option]}
    kept: Schema = {key: root[key] for key in ("description", "required", "additionalProperties") if key in root}
    return {"type": "object", "properties": properties, **kept}


class _Reducer:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._chars_left = MAX_CHARS

    def reduce(self, node: Any, references: tuple[str, ...], depth: int) -> Schema:
        if not isinstance(node, dict) or depth > MAX_DEPTH or self._chars_left < 0:
            return {}
        plain = _plain_keywords(node)
        self._chars_left -= 20 + len(str(plain)) + _breadth(node)
        reduced: Schema = {}
        reference = node.get("$ref")
        if isinstance(reference, str) and reference not in references:
            reduced = self.reduce(resolve_reference(self._root, reference), (*references, reference), depth + 1)
        for part in as_list(node.get("allOf")):
            reduced = _merge(reduced, self.reduce(part, references, depth + 1))
        reduced = _merge(reduced, plain | self._nested_keywords(node, references, depth + 1))
        required = [name for name in as_list(node.get("required")) if isinstance(name, str)]
        if required := [name for name in required if name in reduced.get("properties", {})]:
            reduced = _merge(reduced, {"required": required})
        return _with_type(reduced, node.get("type"))

    def _nested_keywords(self, node: Schema, references: tuple[str, ...], depth: int) -> Schema:
        def reduce(child: Any) -> Schema:
            return self.reduce(child, references, depth)

        nested: Schema = {}
        if isinstance(properties := node.get("properties"), dict):
            nested["properties"] = {name: reduce(child) for name, child in properties.items() if child is not False}
        if positional := as_list(node.get("prefixItems")) or as_list(node.get("items")):
            nested["items"] = {"anyOf": [reduce(child) for child in positional]}
        elif "items" in node:
            nested["items"] = reduce(node["items"])
        if isinstance(values := node.get("additionalProperties"), dict) and values:
            nested["additionalProperties"] = reduce(values)
        if options := as_list(node.get("anyOf")) or as_list(node.get("oneOf")):
            nested["anyOf"] = [reduce(option) for option in options]
        return nested


def resolve_reference(root: Schema, reference: str) -> Any:
    """Only within the schema itself: nothing is fetched."""
    document, _, pointer = reference.partition("#")
    is_anchor = pointer and not unquote(pointer).startswith("/")
    node: Any = None if document or is_anchor else root
    for step in unquote(pointer).split("/")[1:]:
        children = {str(index): item for index, item in enumerate(node)} if isinstance(node, list) else node
        node = children.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(children, dict) else None
    return node


def parts_of(node: Schema, root: Schema, keywords: Sequence[str] = ("allOf",)) -> list[Any]:
    """The schemas that `node` lists under these keywords, and the one that it refers to."""
    parts = [part for keyword in keywords for part in as_list(node.get(keyword))]
    if isinstance(reference := node.get("$ref"), str):
        parts.append(resolve_reference(root, reference))
    return parts


def with_parts(node: Any, root: Schema, keywords: Sequence[str] = ("allOf",)) -> Iterator[Schema]:
    """A schema, its parts, and theirs in turn. Each comes once, so a circle of references ends."""
    waiting, seen = [node], set()
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict) and id(node) not in seen:
            seen.add(id(node))
            yield node
            waiting += parts_of(node, root, keywords)


def _breadth(node: Schema) -> int:
    """About how many characters it takes to name a node's children."""
    names = sum(len(key) + 4 for value in node.values() if isinstance(value, dict) for key in value)
    return names + sum(4 * len(value) for value in node.values() if isinstance(value, list))


def _plain_keywords(node: Schema) -> Schema:
    kept = {key: node[key] for key in _RANGE if type(node.get(key)) in (int, float)}
    kept |= {key: node[key] for key in _LENGTHS if type(node.get(key)) is int and node[key] >= 0}
    if node.get("default") is not None:
        kept["default"] = node["default"]
    notes = [f"({key}: {node[key]})" for key in _DESCRIBED if type(node.get(key)) in (str, int, float)]
    choices = [node["const"]] if "const" in node else [item for item in as_list(node.get("enum")) if item is not None]
    if not all(isinstance(choice, str) and choice for choice in choices):  # Gemini takes nothing else in an enum
        notes.append(f"(one of: {json.dumps(choices, ensure_ascii=False)})")
    elif choices:
        kept["enum"] = choices
    if words := [node["description"], *notes] if isinstance(node.get("description"), str) else notes:
        kept["description"] = " ".join(words)
    return kept


def _with_type(schema: Schema, declared: Any) -> Schema:
    types = [name for name in _TYPES if name in (as_list(declared) or [declared])]
    if not types and "type" in schema:  # from a reference
        types = [schema["type"]]
    types = types or [name for keyword, name in _IMPLIED_TYPES.items() if keyword in schema][:1]
    shared = {key: schema[key] for key in ("description", "default") if key in schema}
    if len(types) > 1:
        return {"anyOf": [_typed(schema, name) for name in types]} | shared
    if types:
        return _typed(schema, types[0]) | shared | ({"anyOf": schema["anyOf"]} if "anyOf" in schema else {})
    return schema


def _typed(schema: Schema, name: str) -> Schema:
    """Gemini refuses the keywords of another type, and OpenAI an array without `items`."""
    needed: Schema = {"items": {}} if name == "array" else {}
    return {"type": name} | needed | {key: schema[key] for key in _TYPES[name] if key in schema}


def _merge(base: Schema, extra: Schema) -> Schema:
    merged = base | extra
    if "properties" in merged:
        merged["properties"] = base.get("properties", {}) | extra.get("properties", {})
    if "required" in merged:
        merged["required"] = list(dict.fromkeys(base.get("required", []) + extra.get("required", [])))
    return merged
