"""Input schemas, reduced to the part of JSON Schema that strict providers take.

One schema that a provider refuses fails the whole request. What is left out here only loosens a
schema, and the server still checks the arguments against its own.
"""

from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

MAX_DEPTH = 24
MAX_NODES = 5000  # references that each name the next one twice would expand without end

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_BOUNDS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")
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
    kept = {key: root[key] for key in ("description", "required", "additionalProperties") if key in root}
    return {"type": "object", "properties": properties, **kept}


class _Reducer:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._nodes_left = MAX_NODES

    def reduce(self, node: Any, references: tuple[str, ...], depth: int) -> Schema:
        self._nodes_left -= 1
        if not isinstance(node, dict) or depth > MAX_DEPTH or self._nodes_left < 0:
            return {}
        reduced: Schema = {}
        reference = node.get("$ref")
        if isinstance(reference, str) and reference not in references:
            reduced = self.reduce(self._resolve(reference), (*references, reference), depth + 1)
        for part in _list(node.get("allOf")):
            reduced = _merge(reduced, self.reduce(part, references, depth + 1))
        reduced = _merge(reduced, _plain_keywords(node) | self._nested_keywords(node, references, depth + 1))
        required = [name for name in _list(node.get("required")) if isinstance(name, str)]
        if required := [name for name in required if name in reduced.get("properties", {})]:
            reduced = _merge(reduced, {"required": required})
        return _with_type(reduced, node.get("type"))

    def _nested_keywords(self, node: Schema, references: tuple[str, ...], depth: int) -> Schema:
        def reduce(child: Any) -> Schema:
            return self.reduce(child, references, depth)

        nested: Schema = {}
        if isinstance(properties := node.get("properties"), dict):
            nested["properties"] = {name: reduce(child) for name, child in properties.items() if child is not False}
        if positional := _list(node.get("prefixItems")) or _list(node.get("items")):
            nested["items"] = {"anyOf": [reduce(child) for child in positional]}
        elif "items" in node:
            nested["items"] = reduce(node["items"])
        if isinstance(values := node.get("additionalProperties"), dict) and values:
            nested["additionalProperties"] = reduce(values)
        if options := _list(node.get("anyOf")) or _list(node.get("oneOf")):
            nested["anyOf"] = [reduce(option) for option in options]
        return nested

    def _resolve(self, reference: str) -> Any:
        """Only within the schema itself: nothing is fetched."""
        document, _, pointer = reference.partition("#")
        node: Any = None if document else self._root
        for step in unquote(pointer).split("/")[1:]:
            children = {str(index): item for index, item in enumerate(node)} if isinstance(node, list) else node
            node = children.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(children, dict) else None
        return node


def _plain_keywords(node: Schema) -> Schema:
    kept = {key: node[key] for key in _BOUNDS if type(node.get(key)) in (int, float)}
    if choices := [node["const"]] if "const" in node else _list(node.get("enum")):
        kept["enum"] = choices
    if node.get("default") is not None:
        kept["default"] = node["default"]
    notes = [f"({key}: {node[key]})" for key in _DESCRIBED if type(node.get(key)) in (str, int, float)]
    if words := [node["description"], *notes] if isinstance(node.get("description"), str) else notes:
        kept["description"] = " ".join(words)
    return kept


def _with_type(schema: Schema, declared: Any) -> Schema:
    types = [name for name in _TYPES if name in (_list(declared) or [declared])]
    if len(types) > 1:
        shared = {key: schema.pop(key) for key in ("description", "default") if key in schema}
        return shared | {"anyOf": [_with_type({} if name == "null" else dict(schema), name) for name in types]}
    if types:
        schema["type"] = types[0]
    elif "properties" in schema or "items" in schema:
        schema.setdefault("type", "object" if "properties" in schema else "array")
    elif "enum" in schema and all(isinstance(choice, str) for choice in schema["enum"]):
        schema.setdefault("type", "string")
    if schema.get("type") == "array":
        schema.setdefault("items", {})
    return schema


def _merge(base: Schema, extra: Schema) -> Schema:
    merged = base | extra
    if "properties" in merged:
        merged["properties"] = base.get("properties", {}) | extra.get("properties", {})
    if "required" in merged:
        merged["required"] = list(dict.fromkeys(base.get("required", []) + extra.get("required", [])))
    return merged


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
