"""Objects and lists that a model wrote as JSON strings, which many do below the top of their arguments."""

import json
from typing import Any

import regex

from agents.llm.values import plain_json
from agents.runtime.tools import may_be_json
from agents.tools.loose_json import as_list, as_object
from agents.tools.schemas import parts_of, with_parts

# The way down to a value: each object or list on it, with the name or index that leads on.
Path = tuple[tuple[Any, str | int], ...]
_TYPE_NAMES: dict[type, str] = {str: "string", dict: "object", list: "array"}
_PATTERN_SECONDS = 0.05  # a server's pattern on a model's text can take for ever


def with_json_decoded(arguments: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    """Decode each object or list that came as a JSON string, where `schema` allows it and not the string."""

    def decoded(value: Any, path: Path) -> Any:
        if isinstance(value, str) and may_be_json(value):
            value = _meant_by(value, path, schema)
        if isinstance(value, dict):
            return {name: decoded(item, (*path, (value, name))) for name, item in value.items()}
        if isinstance(value, list):
            return [decoded(item, (*path, (value, index))) for index, item in enumerate(value)]
        return value

    return decoded(arguments, ())


def is_allowed_at(schema: dict[str, Any], path: Path, text: str) -> bool:
    """Whether `schema` allows a text, and this one if it lists choices, at a place in the arguments."""
    return _Place(schema, path, text).is_allowed_by(schema)


def _meant_by(text: str, path: Path, schema: dict[str, Any]) -> Any:
    try:
        if is_allowed_at(schema, path, text):
            return text
        value = plain_json(json.loads(text, strict=False), depth=len(path))
        return value if _Place(schema, path, value).is_allowed_by(schema) else text
    except (ValueError, RecursionError, TimeoutError, regex.error):
        return text  # the tool will say what is wrong with it


class _Place:
    """Whether a value's type is allowed at one place in the arguments. Keywords that it does not know allow all."""

    def __init__(self, root: dict[str, Any], path: Path, value: Any) -> None:
        self._root, self._path = root, path
        self._values = [*(container for container, _key in path), value]
        self._known: dict[tuple[int, int], bool] = {}

    def is_allowed_by(self, node: Any, depth: int = 0) -> bool:
        if not isinstance(node, dict):
            return node is not False
        if node.get("not") == {}:  # how zod writes `undefined`, which no value is
            return False
        key = id(node), depth
        if key not in self._known:
            self._known[key] = True  # for a reference that leads back here
            self._known[key] = self._judge(node, depth)
        return self._known[key]

    def _judge(self, node: dict[str, Any], depth: int) -> bool:
        value = self._values[depth]
        types = node.get("type")
        if types and _TYPE_NAMES[type(value)] not in (as_list(types) or [types]):
            return False
        if depth == len(self._path):
            if not _is_among_choices(value, node):
                return False
        elif not all(self.is_allowed_by(child, depth + 1) for child in _children(node, self._path[depth][1])):
            return False
        for keyword in ("anyOf", "oneOf"):
            options = as_list(node.get(keyword))
            meant = [option for option in options if not self._is_another_variant(option, value)] or options
            if meant and not any(self.is_allowed_by(option, depth) for option in meant):
                return False
        return all(self.is_allowed_by(part, depth) for part in parts_of(node, self._root))

    def _is_another_variant(self, option: Any, value: Any) -> bool:
        """Whether an object's other fields, such as its `kind`, rule out this one of several alternatives."""
        if not isinstance(value, dict):
            return False
        for node in with_parts(option, self._root):
            if any(isinstance(name, str) and name not in value for name in as_list(node.get("required"))):
                return True
            for name, field in as_object(node.get("properties")).items():
                if name in value and not all(
                    _is_among_choices(value[name], each) for each in with_parts(field, self._root)
                ):
                    return True
        return False


def _is_among_choices(value: Any, node: dict[str, Any]) -> bool:
    if "const" in node:
        return value == node["const"]
    return value in (as_list(node.get("enum")) or [value])


def _children(node: dict[str, Any], key: str | int) -> list[Any]:
    """The schemas that `node` gives to one field of an object, or one item of a list."""
    if isinstance(key, int):
        first, rest = as_list(node.get("prefixItems")), node.get("items")
        if isinstance(rest, list):  # how drafts before 2020 write a tuple
            first, rest = rest, node.get("additionalItems")
        return [first[key] if key < len(first) else rest]
    patterns = as_object(node.get("patternProperties"))
    children = [child for pattern, child in patterns.items() if regex.search(pattern, key, timeout=_PATTERN_SECONDS)]
    if key in as_object(node.get("properties")):
        children.append(node["properties"][key])
    return children or [node.get("additionalProperties")]
